"""Recipes for input data. `verify/fills.py` follows them, and rounds to the tensor's type."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple, Protocol

from benchpy.model.shapes import Dims


class Wide(NamedTuple):
    """A few values that need all of a type's digits, to expose a kernel that drops some.

    They stand only where the flat index over `axes` has the given parity. The two operands of a
    product take opposite parities, so wide values never meet and sums stay exact.
    """

    spots: int
    magnitude: int
    axes: tuple[int, ...] = ()
    parity: int = 0


class Ends(NamedTuple):
    """The first and the last term of each sum over `axes` are at least `least` steps from 0.

    Kernels lose terms at the ends of their loops, and a term that is 0 would not be missed.
    """

    axes: tuple[int, ...]
    least: int = 1
    are_negative: bool = False  # all of them, and not only some


class Integers(NamedTuple):
    """`center + step * n`, for n uniform in `low..high` with chance `density`, and else 0."""

    low: int
    high: int
    step: float = 1
    density: float = 1
    center: int = 0
    wide: Wide | None = None
    ends: Ends | None = None
    avoids_zero: bool = False  # n is 0 only by `density`


class OneOf(NamedTuple):
    """Uniform over `values`. Each occurs where there is room, and those of `first` before them."""

    values: tuple[float, ...]
    first: tuple[float, ...] = ()


class Reals(NamedTuple):
    """Uniform in `low..high`, with a few of `specials` scattered among them."""

    low: float
    high: float
    specials: tuple[float, ...] = ()
    step: float = 0  # they are multiples of this, or without it have full precision
    density: float = 1  # the chance of not being 0


class Random(NamedTuple):
    """What --fill puts in place of a driver's recipe."""

    distribution: str
    even: bool = False


class Patch(Protocol):
    """The part of a tensor that is being filled. All its arrays broadcast against each other."""

    dims: Dims  # of the whole tensor

    @property
    def values(self) -> Any:
        """The values as they were drawn."""

    def flat(self, axes: Iterable[int]) -> Any:
        """Each element's row-major index over these axes of the whole tensor."""

    def drawn(self, *places: Any) -> Any:
        """The values that were drawn for any flat places, which are the sums of these."""


class Shaped(NamedTuple):
    """Drawn values, changed by their places: a peak in each row, say.

    `shape` must be hashable, and give an element the same value in whichever patch it lies.
    """

    base: Integers | OneOf | Reals
    shape: Callable[[Patch], Any]


class Computed(Enum):
    BY_DRIVER = "by driver"  # from other inputs, by `Plan.derive`
    BY_FORWARD_PASS = "by forward pass"  # the output of that name in `Plan.forward`


Fill = Integers | OneOf | Reals | Random | Shaped | Computed
