"""Exact values, with a bound on how far a right f32 kernel may stray from them.

A reference written with `Bounded` reads like its formula, and its tolerance is derived as it
runs. An operation on exact operands whose result f32 can hold is exact. Any other is charged one
unit in the last place, twice what correct rounding costs, so that kernels are free to fuse or
regroup operations.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from benchpy.ref.storage import Array, may_round_twice, round_to, stored_range

ULP = 2.0**-23
TINY = 2.0**-126  # kernels may flush subnormal results to zero

Axes = int | tuple[int, ...]


class Bounded:
    """`error` is the float 0 for exact values, and else broadcasts against `value`.

    An infinite or NaN error beside a finite value says that any result is right.
    """

    __slots__ = ("error", "value")
    __array_ufunc__ = None  # makes numpy defer to the reflected operators below

    def __init__(self, value: Any, error: Array | float = 0.0):
        self.value: Array = np.asarray(value)
        self.error = error

    @property
    def exact(self) -> bool:
        return type(self.error) is float and self.error == 0

    @property
    def wide(self) -> Array:
        return self.value.astype(np.float64, copy=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error)

    def __add__(self, other: Any) -> "Bounded":
        other = bounded(other)
        return rounded(self.wide + other.value, self.error + other.error)

    def __sub__(self, other: Any) -> "Bounded":
        other = bounded(other)
        return rounded(self.wide - other.value, self.error + other.error)

    def __rsub__(self, other: Any) -> "Bounded":
        return bounded(other) - self

    def __mul__(self, other: Any) -> "Bounded":
        other = bounded(other)
        error: Array | float = 0.0
        if not self.exact:
            error = self.error * (np.abs(other.value) + other.error)
        if not other.exact:
            error = error + other.error * np.abs(self.value)
        return rounded(self.wide * other.value, error)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Bounded":
        """As a product with the reciprocal, which is how many kernels divide."""
        return self * bounded(other).reciprocal()

    def __rtruediv__(self, other: Any) -> "Bounded":
        return bounded(other) / self

    def reciprocal(self) -> "Bounded":
        if self.exact:
            return rounded(1 / self.wide)
        nearest = np.maximum(np.abs(self.wide) - self.error, 0)
        return rounded(1 / self.wide, 1 / nearest - 1 / np.abs(self.wide))

    def through(self, function: Callable[[Array], Array]) -> "Bounded":
        """`function` with no error of its own. It must be monotone within the present error."""
        value = function(self.wide)
        if self.exact:
            return Bounded(value)
        below, above = function(self.wide - self.error), function(self.wide + self.error)
        return Bounded(value, np.maximum(np.abs(below - value), np.abs(above - value)))

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """After a reshape, a transpose, an index or any other `move` that computes nothing."""
        if np.ndim(self.error) == 0:
            return Bounded(move(self.value), self.error)
        return Bounded(move(self.value), move(np.broadcast_to(self.error, self.shape)))

    def sum(self, axes: Axes) -> "Bounded":
        """A sum in any order, with the summed axes kept as size 1."""
        value = self.wide.sum(axes, keepdims=True)
        mass = np.abs(self.wide).sum(axes, keepdims=True)
        if self.exact and sums_exactly(mass, self.wide):
            return Bounded(value)
        terms = prod(self.shape[axis] for axis in np.atleast_1d(axes))
        carried = np.broadcast_to(self.error, self.shape).sum(axes, keepdims=True)
        return Bounded(value, carried + sum_error(terms) * mass + TINY)

    def stored_as(self, dtype: str) -> "Bounded":
        """After a stay in an intermediate buffer of that type."""
        value = round_to(self.wide, dtype).astype(np.float64)
        if self.exact and not may_round_twice(dtype):
            return Bounded(value)
        low, high = stored_range(self.wide, self.error, dtype)
        error = np.maximum(value - low, high - value)
        return Bounded(value, error if error.any() else 0.0)


def bounded(value: Any) -> Bounded:
    return value if type(value) is Bounded else Bounded(value)


def rounded(value: Array, error: Array | float = 0.0) -> Bounded:
    """The result of one f32 operation, whose operands brought `error`."""
    if type(error) is float and error == 0 and (value.astype(np.float32) == value).all():
        return Bounded(value)
    return Bounded(value, np.abs(value) * ULP + (error + TINY))


def where(condition: Array, chosen: Any, otherwise: Any) -> Bounded:
    a, b = bounded(chosen), bounded(otherwise)
    error = 0.0 if a.exact and b.exact else np.where(condition, a.error, b.error)
    return Bounded(np.where(condition, a.value, b.value), error)


def sum_error(terms: int, ulp: float = ULP) -> float:
    """The error of a sum, as a share of the sum of its terms' magnitudes.

    Each addition errs by at most half a `ulp` of that. The errors of a long sum have no common
    sign, so they grow as a square root (Higham and Mary, 2019); 4 sqrt(n) half-ulps are at least
    seven standard deviations.
    """
    return float(min(terms, 4 * terms**0.5)) * ulp / 2


def sums_exactly(mass: Array, *factors: Array) -> bool:
    """Whether f32 holds every partial sum of products of `factors`, in any order.

    So it does if all are multiples of one power of two, and below 2**24 of it. `mass` has the
    sums of the terms' magnitudes.
    """
    largest = float(mass.max(initial=0))
    if not 0 < largest < np.inf:
        return largest == 0
    return largest < 2.0**24 * prod(map(_lowest_bit, factors))


def _lowest_bit(values: Array) -> float:
    """The largest power of two that divides all `values`, or 0 if they span over 53 bits."""
    scale = 2.0 ** (53 - int(np.frexp(np.abs(values).max())[1]))
    steps = values * scale
    whole = steps.astype(np.int64)
    bits = int(np.bitwise_or.reduce(whole, axis=None)) if (whole == steps).all() else 0
    return (bits & -bits) / scale
