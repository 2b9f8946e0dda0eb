"""Recipes for input data. `verify/fills.py` follows them, and rounds to the tensor's type."""

from enum import Enum
from typing import NamedTuple


class Wide(NamedTuple):
    """A few values that need all of a type's digits, to expose a kernel that drops some.

    They stand only where the flat index over `axes` has the given parity. The two operands of a
    product take opposite parities, so wide values never meet and sums stay exact.
    """

    spots: int
    magnitude: int
    axes: tuple[int, ...] = ()
    parity: int = 0


class Integers(NamedTuple):
    """`center + step * n`, for n uniform in `low..high` with chance `density`, and else 0."""

    low: int
    high: int
    step: float = 1
    density: float = 1
    center: int = 0
    wide: Wide | None = None


class OneOf(NamedTuple):
    """Uniform over `values`; each occurs where there is room."""

    values: tuple[float, ...]


class Reals(NamedTuple):
    """Uniform in `low..high` with full precision, and a few of `specials` scattered among them."""

    low: float
    high: float
    specials: tuple[float, ...] = ()


class Random(NamedTuple):
    """What --fill puts in place of a driver's recipe."""

    distribution: str
    even: bool = False


class Computed(Enum):
    BY_DRIVER = "by driver"  # from other inputs, by `Plan.derive`
    BY_FORWARD_PASS = "by forward pass"  # the output of that name in `Plan.forward`


Fill = Integers | OneOf | Reals | Random | Computed
