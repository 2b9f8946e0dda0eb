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

from benchpy.model.dtypes import DTYPES
from benchpy.ref.storage import LEAST_EXPONENTS, Array, may_round_twice, round_to, stored_range

ULP = 2.0**-23
TINY = 2.0**-126  # kernels may flush subnormal results to zero
_WITHOUT_DRIFT = 16  # terms, up to which `sum_error` is the worst case
_SHORT_SUM = 64  # terms; the bound of so few is tight whatever they are

Axes = int | tuple[int, ...]


class Bounded:
    """Values, each with a bound on its error.

    `error` is the float 0 for exact values, and else broadcasts against `value`.

    An infinite or NaN error beside a finite value says that any result is right. Where the bound
    has to be far wider than errors usually are, `typical` is the most that they may be in the root
    mean square. Only `then` carries that on.
    """

    __slots__ = ("error", "typical", "value")
    __array_ufunc__ = None  # makes numpy defer to the reflected operators below

    def __init__(
        self, value: Any, error: Array | float = 0.0, typical: Array | float | None = None
    ):
        self.value: Array = np.asarray(value)
        self.error, self.typical = error, typical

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
        if other.value.size < self.value.size:  # scales, of which some may be powers of two
            return rounded(self.wide * other.value, error, other._is_no_power_of_two())
        return rounded(self.wide * other.value, error)

    __radd__, __rmul__ = __add__, __mul__

    def _is_no_power_of_two(self) -> Array:
        return (np.abs(np.frexp(self.wide)[0]) != 0.5) | (self.error > TINY)

    def __truediv__(self, other: Any) -> "Bounded":
        """Divides as many kernels do: by a product with the reciprocal."""
        return self * bounded(other).reciprocal()

    def __rtruediv__(self, other: Any) -> "Bounded":
        return bounded(other) / self

    def reciprocal(self) -> "Bounded":
        if self.exact:
            result = rounded(1 / self.wide, 0.0, self._is_no_power_of_two())
            # That of a subnormal number may overflow, where a true division would not.
            is_subnormal = (self.value != 0) & (np.abs(self.wide) < TINY)
            if is_subnormal.any():
                return where(is_subnormal, Bounded(1.0, np.nan), result)
            return result
        nearest = np.maximum(np.abs(self.wide) - self.error, 0)
        return rounded(1 / self.wide, 1 / nearest - 1 / np.abs(self.wide))

    def through(self, function: Callable[[Array], Array]) -> "Bounded":
        """Applies a `function` that adds no error. It must be monotone within the present error."""
        value = function(self.wide)
        if self.exact:
            return Bounded(value)
        below, above = function(self.wide - self.error), function(self.wide + self.error)
        return Bounded(value, np.maximum(np.abs(below - value), np.abs(above - value)))

    def then(self, steps: Callable[["Bounded"], "Bounded"]) -> "Bounded":
        """The result of `steps`, with the typical error that they leave."""
        result = steps(Bounded(self.value, self.error))
        if self.typical is not None:
            result.typical = steps(Bounded(self.value, self.typical)).error
        return result

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """Applies a reshape, a transpose, an index or any other `move` that computes nothing."""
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
        if terms <= _SHORT_SUM:
            return Bounded(value, carried + rounding_of_sum(terms, mass, value) + TINY)
        # Adding 0 is exact.
        nonzero = np.count_nonzero(np.abs(self.wide) + self.error, axes, keepdims=True)
        # Terms that are multiples of the sum's last place cause no rounding, and the others no
        # more than twice their distance from such a multiple.
        place = np.ldexp(ULP / 2, np.frexp((mass + carried) * 1.01)[1])
        steps = self.wide / place
        off_grid = np.abs(steps - np.rint(steps)).sum(axes, keepdims=True) * place + carried
        rounding = np.minimum(rounding_of_sum(nonzero, mass, value), 2 * off_grid)
        return Bounded(value, carried + rounding + TINY)

    def stored_as(self, dtype: str) -> "Bounded":
        """The values after a stay in an intermediate buffer of that type."""
        value = np.where(np.isnan(self.value), np.nan, round_to(self.wide, dtype).astype(float))
        if self.exact and not may_round_twice(dtype):
            return Bounded(value)
        low, high = stored_range(self.wide, self.error, dtype)
        error = np.where(np.isnan(self.error), np.nan, np.maximum(value - low, high - value))
        return Bounded(value, error if error.any() else 0.0)


def bounded(value: Any) -> Bounded:
    return value if type(value) is Bounded else Bounded(value)


def rounded(value: Array, error: Array | float = 0.0, may_round: Array | bool = True) -> Bounded:
    """The result of one f32 operation, whose operands brought `error`."""
    if type(error) is float and error == 0 and (value.astype(np.float32) == value).all():
        return Bounded(value)
    return Bounded(value, np.abs(value) * (ULP * may_round) + (error + TINY))


def perhaps_rounded(x: Bounded, digits: int, least_exponent: int | None = None) -> Bounded:
    """`x`, which a kernel may or may not have rounded to that many digits.

    Below 2**least_exponent the type has a fixed spacing. Without it, 11 digits are taken as f16's.
    """
    if digits >= 24:
        return x
    if least_exponent is None:
        least_exponent = LEAST_EXPONENTS["f16"] if digits == DTYPES["f16"].digits else -126
    size, least = np.abs(x.value), 2.0**least_exponent
    if not x.exact:
        return Bounded(x.value, x.error + (size + x.error + least) * 2.0**-digits)
    lost_digits = size.astype(np.float32).view(np.uint32) & np.uint32(2 ** (24 - digits) - 1)
    rounds = (lost_digits != 0) | ((size < least) & (size != 0))
    if not rounds.any():
        return x
    return Bounded(x.value, np.where(rounds, (size.astype(float) + least) * 2.0**-digits, 0))


def where(condition: Array, chosen: Any, otherwise: Any) -> Bounded:
    a, b = bounded(chosen), bounded(otherwise)
    error = 0.0 if a.exact and b.exact else np.where(condition, a.error, b.error)
    return Bounded(np.where(condition, a.value, b.value), error)


def sum_error(terms: Any, ulp: float = ULP) -> Any:
    """The error of a sum whose roundings have no common sign, as a share of its terms' magnitudes.

    Each addition errs by at most half a `ulp` of their sum. Such errors grow as a square root
    (Higham and Mary, 2019); 4 sqrt(n) half-ulps are at least seven standard deviations.
    """
    if isinstance(terms, np.ndarray):
        return np.minimum(terms, 4 * np.sqrt(terms)) * (ulp / 2)
    return float(min(terms, 4 * terms**0.5)) * ulp / 2


def drift(terms: Any, ulp: float = ULP) -> Any:
    """What a sum may err by besides `sum_error`, as a share of its value.

    Once a sum that grows one way dwarfs its terms, equal terms round alike and small ones are
    lost. Then the errors add up, each half an ulp of a partial sum, which is half the value.
    """
    return terms * (terms > _WITHOUT_DRIFT) * (ulp / 4)


def rounding_of_sum(terms: Any, mass: Array, value: Array, ulp: float = ULP) -> Array:
    """The error of a sum of any terms. `mass` is the sum of their magnitudes."""
    return sum_error(terms, ulp) * mass + drift(terms, ulp) * np.abs(value)


def sums_exactly(mass: Array, *factors: Array) -> bool:
    """Whether f32 holds every partial sum of products of `factors`, in any order.

    So it does if all are multiples of one power of two, and below 2**24 of it. `mass` has the
    sums of the terms' magnitudes.
    """
    largest = float(mass.max(initial=0))
    if not 0 < largest < np.inf:
        return largest == 0
    return largest < 2.0**24 * prod(map(lowest_bit, factors))


def lowest_bit(values: Array) -> float:
    """The largest power of two that divides all `values`, or 0 if they span over 53 bits."""
    if not (largest := float(np.abs(values).max(initial=0))):
        return np.inf
    if not np.isfinite(largest):
        return 0
    if values.dtype == np.float32 and 2.0**-90 < largest < 2.0**90:  # most span far fewer bits
        scale = 2.0 ** (24 - int(np.frexp(largest)[1]))
        if bits := _bits_of(values * np.float32(scale), np.int32):
            return (bits & -bits) / scale
    scale = 2.0 ** (53 - max(int(np.frexp(largest)[1]), -900))
    bits = _bits_of(values.astype(np.float64, copy=False) * scale, np.int64)
    return (bits & -bits) / scale


def _bits_of(steps: Array, integer: type[np.signedinteger[Any]]) -> int:
    """All the bits that are set in any of the numbers, or 0 unless they are whole."""
    whole = np.asarray(steps).astype(integer)
    is_whole = (whole.astype(steps.dtype) == steps).all()
    return int(np.bitwise_or.reduce(whole, axis=None)) if is_whole else 0
