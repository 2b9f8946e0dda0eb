"""A driver's whole answer for one problem: what to run, and what must come out."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from benchpy.model.habits import Habits
from benchpy.model.layout import Layout
from benchpy.model.operation import Operation, Role, Tensor


class Inputs(dict[str, Any]):
    """The input arrays by tensor name, as f32 (f64 for wider types), and how they came about."""

    exact: bool = False  # the fills make every sum exact in f32, in any order
    impl: str = ""
    habits: Habits = frozenset()  # of the library
    layouts: Mapping[str, Layout]


class Split(NamedTuple):
    """Lets the reference run on slices, which keeps it in cache and its memory flat.

    `axes` names an axis for every output, and for each input that is cut along with them.
    """

    axes: Mapping[str, int]
    granule: int = 1  # slices start at multiples of this


class Expected(Protocol):
    """What a reference gives for an output: a `Bounded`, or an array that is exact."""

    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class Plan:
    operation: Operation
    _: KW_ONLY
    # Returns each output's value before the rounding to the output's type.
    reference: Callable[[Inputs], Mapping[str, Expected]]
    operations: int | None = None  # floating-point or integer operations, where defined
    exact: bool = False  # see `Inputs.exact`; holds only for the declared fills
    split: Split | None = None
    # The hint of a backward operation. It also runs first if it has a workspace or outputs to give.
    forward: Operation | None = None
    derive: Callable[[Inputs], Mapping[str, Any]] | None = None
    zeros_are_informative: bool = False  # as in the results of a comparison
    traffic: tuple[int, int] | None = None  # bytes read and written, if not whole tensors
    # The share of the output that any data could keep from 0 or saturation, as in an int8 softmax.
    telling_share: float = 1

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """Of both operations. Where one has an input and the other an output, the input."""
        both = (*(self.forward.tensors if self.forward else ()), *self.operation.tensors)
        return {t.name: t for t in sorted(both, key=lambda t: t.role is not Role.OUT)}
