"""A driver's whole answer for one problem: what to run, and what must come out."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from benchpy.model.layout import Layout
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.quirks import Quirks
from benchpy.model.shapes import Dims, Region, Slide


class Inputs(dict[str, Any]):
    """The input arrays by tensor name, as f32 (f64 for wider types), and how they came about."""

    is_own: bool = False  # they are the driver's fills, whose rounding errors have no common sign
    exact: bool = False  # the fills make every sum exact in f32, in any order
    quirks: Quirks = frozenset()  # of the library
    is_slice: bool = False  # and not all of the problem
    # Where the arrays, and the outputs that are wanted, lie in their tensors.
    regions: Mapping[str, Region] = MappingProxyType({})
    # Outputs that the library has some freedom in, and that other outputs follow from.
    chosen: Mapping[str, Any] = MappingProxyType({})
    # Whether `impl` or `layouts` was read. If not, the result holds for other kernels too.
    depends_on_kernel: bool = False
    _impl: str = ""
    _layouts: Mapping[str, Layout]

    @property
    def impl(self) -> str:
        self.depends_on_kernel = True
        return self._impl

    @impl.setter
    def impl(self, impl: str) -> None:
        self._impl = impl

    @property
    def layouts(self) -> Mapping[str, Layout]:
        self.depends_on_kernel = True
        return self._layouts

    @layouts.setter
    def layouts(self, layouts: Mapping[str, Layout]) -> None:
        self._layouts = layouts


class Halo(NamedTuple):
    """Inputs that a kernel slides over, so that neighbouring slices share some of them."""

    names: tuple[str, ...]
    slide: Slide
    are_results: bool = False  # of the slide, so that the slices cut its source

    def reach(self, cut: slice) -> slice:
        return self.slide.results_of(cut) if self.are_results else self.slide.sources_of(cut)

    def longest(self, step: int) -> int:
        """The most that a cut of `step` positions reaches."""
        stride, span = self.slide.stride, self.slide.span
        return (step + span) // stride + 1 if self.are_results else step * stride + span


class Split(NamedTuple):
    """An axis along which the reference can run on slices.

    `axes` names it for each tensor that is cut. An output that it leaves out is the sum of what
    the slices give.
    """

    axes: Mapping[str, int]
    granule: int = 1  # slices start at multiples of this
    halo: Halo | None = None
    aims_at_cache: bool = False  # as the first split always does


class Unpromised(NamedTuple):
    """A choice that the reference makes as oneDNN's kernels do, but that its guide leaves open."""

    what: str
    elements: Callable[[Inputs], Any]  # a mask of the output's elements that depend on it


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
    splits: tuple[Split, ...] = ()  # each cuts further what the earlier ones leave too large
    # The hint of a backward operation. It also runs first if it has a workspace or outputs to give.
    forward: Operation | None = None
    derive: Callable[[Inputs], Mapping[str, Any]] | None = None
    derives_by_slice: bool = False  # `derive` can run on the slices of `splits`
    unpromised: Unpromised | None = None
    follows: tuple[str, ...] = ()  # outputs for `Inputs.chosen`, besides dynamic scales
    # The shapes of the reference's own arrays, where they can be larger than any tensor.
    intermediates: Mapping[str, Dims] = field(default_factory=dict)
    defines_special_values: bool = False  # also what depends on a NaN or an infinity is judged
    zeros_are_informative: bool = False  # as in the results of a comparison
    needs_each_output: bool = False  # any output that tells nothing makes the result mistrusted
    traffic: tuple[int, int] | None = None  # bytes read and written, if not whole tensors
    # The share of the output that any data could keep from 0 or saturation, as in an int8 softmax.
    attainable_share: float = 1

    @cached_property
    def shapes(self) -> dict[str, Dims]:
        """The shapes of all that `splits` can cut."""
        return {**self.intermediates, **{name: t.dims for name, t in self.tensors.items()}}

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """The tensors of both operations. Where one is an input and an output, the input."""
        both = (*(self.forward.tensors if self.forward else ()), *self.operation.tensors)
        return {t.name: t for t in sorted(both, key=lambda t: t.role is not Role.OUT)}
