"""Fills for a graph's inputs, of a wanted size and as far as their types and scales allow."""

from dataclasses import dataclass
from math import inf, isqrt, log2, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Ends, Fill, Integers, OneOf, Patch, Shaped
from benchpy.model.shapes import Dims

# Within this, two int8 products fit the 16 bits that kernels without VNNI sum them in.
_MOST_INT8_STEPS = 60
_MOST_DIGITS = 12  # more than f16 and tf32 have, and few enough that a product of two is exact
_SCALE_FACTORS = (0.75, 1.0, 1.25, 1.5)


class ValuesWanted(NamedTuple):
    """The values that an op would like to get."""

    size: float = inf  # their root mean square, were none zero; inf for any
    levels: int = 2**_MOST_DIGITS  # the most magnitudes that there may be
    density: float = 1
    summed: Dims = ()  # the axes along which they are terms, of which the ends must count
    signs_by: Dims | None = None  # the axes that alone decide the sign; () for positive values
    alternates: Dims = ()  # the axes along which the signs alternate, in place of `signs_by`
    is_lopsided: bool = False  # so that their mean is not 0
    doubles_ends_of: Dims = ()  # as keys, so that the first and the last get attention
    opens_ends_of: int | None = None  # as a gate, so that its first and last unit let values pass
    is_even: bool = False  # kernels without VNNI halve the weights of an s8 source

    @property
    def places_signs(self) -> bool:
        return bool(self.signs_by or self.alternates) or self.opens_ends_of is not None


class Drawn(NamedTuple):
    fill: Fill
    size: float  # the root mean square of its values that are not zero


@dataclass(frozen=True)
class ZeroPoints:
    """Zero points that differ from group to group, and that the data can be centred on."""

    values: tuple[int, ...]
    groups: Dims  # the elements of the data that share one, on each axis; 0 for all

    def at(self, patch: Patch) -> Any:
        table = np.array(self.values, np.float32)
        steps = [(patch.flat([a]) // size) for a, size in enumerate(self.groups) if size]
        if len(steps) < 2:
            return table[sum(steps) % len(table)]
        # Sums of small numbers are much quicker to make than an index for each element.
        places = sum(
            (step * (2 * a + 1) % len(table)).astype(np.uint8) for a, step in enumerate(steps)
        )
        return table.take(places, mode="wrap")


@dataclass(frozen=True)
class _Placed:
    """What a request asks of an element by its place."""

    center: int
    request: ValuesWanted
    zero_points: ZeroPoints | None

    def __call__(self, patch: Patch) -> Any:
        values = patch.values - self.center if self.center else patch.values
        request = self.request
        if request.alternates:
            steps = sum(patch.flat([axis]) for axis in request.alternates)
            values = np.abs(values) * np.where(steps % 2, np.float32(-1), np.float32(1))
        elif request.signs_by:
            values = np.abs(values) * _signs(patch, request.signs_by)
        if request.doubles_ends_of:
            values = values * (1 + _is_end(patch, request.doubles_ends_of)).astype(np.float32)
        if (axis := request.opens_ends_of) is not None:
            # sqrt(K) terms with the source's signs come to about the usual size, but positive.
            step = isqrt(prod(patch.dims[each] for each in request.summed))
            signs = _signs(patch, request.summed) * (patch.flat(request.summed) % step == 0)
            ends = (slice(None),) * axis + (np.flatnonzero(_is_end(patch, (axis,))),)
            values[ends] = np.abs(values[ends]) * signs
        if self.zero_points:
            return values + self.zero_points.at(patch)
        return values + self.center if self.center else values


def _signs(patch: Patch, axes: Dims) -> Any:
    """Signs that depend on the places alone, so that two tensors can have the same."""
    is_negative = patch.flat(axes) * 0x9E3779B1 >> 23 & 1
    return (1 - 2 * is_negative).astype(np.float32)


def _is_end(patch: Patch, axes: Dims) -> Any:
    return np.isin(patch.flat(axes), (0, prod(patch.dims[axis] for axis in axes) - 1))


@dataclass(frozen=True)
class _OnlyZeroPoints:
    zero_points: ZeroPoints

    def __call__(self, patch: Patch) -> Any:
        return self.zero_points.at(patch)


def power_of_two(size: float) -> float:
    return float(2.0 ** min(max(round(log2(max(size, 1e-30))), -40), 40))


def _size_of_levels(levels: int) -> float:
    """The root mean square of 1 to `levels`."""
    return sqrt((levels + 1) * (2 * levels + 1) / 6)


def reals(request: ValuesWanted, dtype: str) -> Drawn:
    """Multiples of one power of two, which the type holds exactly."""
    info, size = DTYPES[dtype], 1.0 if request.size == inf else request.size
    levels = min(request.levels, 2 ** min(info.digits, _MOST_DIGITS) - 1)
    step = power_of_two(size / _size_of_levels(levels))
    if info.highest < 1e6:  # these types have few exponents
        least = 2.0 ** (-6 if dtype == "f8_e4m3" else -14)
        step = min(max(step, least), power_of_two(info.highest / 4 / levels))
    low = -(levels // 2) if request.is_lopsided else -levels
    if request.signs_by == ():
        low = 1
    base = _integers(request, low, levels, step, center=0)
    return Drawn(_placed(base, request, None), step * _size_of_levels(levels))


def integers(request: ValuesWanted, dtype: str, zero_points: ZeroPoints | None) -> Drawn:
    """Integers around their zero points. The request's size is in steps of the type."""
    info, centers = DTYPES[dtype], zero_points.values if zero_points else (0,)
    step = 2 if request.is_even and info.bits == 8 else 1
    levels = min(request.levels, _MOST_INT8_STEPS // step)
    levels = max(round(min(request.size * sqrt(3) / step, levels)), 1)
    below = min(levels, max(int(min(centers) - info.lowest), 0) // step)
    above = min(levels, max(int(info.highest - max(centers)), 0) // step)
    request = request._replace(doubles_ends_of=())
    if request.signs_by == () and above:
        below = 0
    elif request.places_signs:
        if min(below, above):
            below = above = min(below, above)
        else:
            request = request._replace(signs_by=None, alternates=(), opens_ends_of=None)
    center = int(min(max(min(centers), info.lowest), info.highest))
    base = _integers(request, -below, above, step, center)
    varying = zero_points if len(set(centers)) > 1 else None
    levels = max(below, above, 1)
    return Drawn(_placed(base, request, varying), step * _size_of_levels(levels))


def _integers(request: ValuesWanted, low: int, high: int, step: float, center: int) -> Integers:
    ends = Ends(request.summed, max(max(high, -low) // 2, 1)) if request.summed else None
    return Integers(
        low, high, step, density=min(request.density, 1), center=center, ends=ends, avoids_zero=True
    )


def _placed(base: Integers, request: ValuesWanted, zero_points: ZeroPoints | None) -> Fill:
    if request.places_signs or request.doubles_ends_of or zero_points:
        return Shaped(base, _Placed(base.center, request, zero_points))
    return base


def scalar(value: float) -> Fill:
    """One value as two choices, so that it does not count as stated and --data can replace it."""
    return OneOf((value, value))


def scales(size: float) -> Drawn:
    """Scales of about that size, whose products with small integers are exact."""
    unit = power_of_two(size)
    return Drawn(OneOf(tuple(unit * factor for factor in _SCALE_FACTORS)), unit * 1.15)


def factors(size: float, is_positive: bool) -> Drawn:
    """Numbers that keep a long chain of products near its size."""
    unit = power_of_two(size)
    sizes = tuple(unit * factor for factor in (0.625, 0.75, 1.25, 1.5))
    return Drawn(OneOf(sizes if is_positive else (*sizes, *(-x for x in sizes))), unit)


@dataclass(frozen=True)
class _TimesScales:
    scales: tuple[float, ...]
    run: int  # of neighbouring elements that share one

    def __call__(self, patch: Patch) -> Any:
        channels = patch.flat(range(len(patch.dims))) // self.run
        return patch.values * np.array(self.scales).take(channels, mode="wrap")


def even_steps(scales: tuple[float, ...], run: int) -> Fill:
    """Numbers that these scales quantize to even integers."""
    return Shaped(Integers(-20, 20, 2, avoids_zero=True), _TimesScales(scales, run))


def varied_zero_points(dtypes: tuple[str, str], groups: Dims) -> ZeroPoints:
    """Zero points near the middle of the range that the data's type and their own share."""
    lowest = max(DTYPES[dtype].lowest for dtype in dtypes)
    highest = min(DTYPES[dtype].highest for dtype in dtypes)
    middle = int(lowest + highest + 1) // 2
    # Those of 8 bits are even, so that even steps from them are too.
    step = 1 if highest < 16 else 2
    offsets = (1, -2, 0, 2, -1) if any(groups) else (1,)
    return ZeroPoints(tuple(middle + step * offset for offset in offsets), groups)


def fill_of_zero_points(zero_points: ZeroPoints, dims: Dims) -> Fill:
    """The fill of the zero points' own tensor, which has one element for each group."""
    if len(zero_points.values) == 1:
        return Integers(0, 0, center=zero_points.values[0])
    is_vector = len(dims) != len(zero_points.groups)
    groups = (1,) * len(dims) if is_vector else tuple(min(size, 1) for size in zero_points.groups)
    return Shaped(Integers(0, 1), _OnlyZeroPoints(ZeroPoints(zero_points.values, groups)))


@dataclass(frozen=True)
class Mask:
    """Hides a quarter of the keys but never the first, and perhaps all of the second query's."""

    hidden: float
    shown: float | None  # None keeps what was drawn
    hides_a_row: bool

    def __call__(self, patch: Patch) -> Any:
        rank = len(patch.dims)
        key, row = patch.flat([rank - 1]), patch.flat(range(rank - 1))
        is_hidden = ((key * 0x9E3779B1 + row * 0x85EBCA77) >> 21 & 3) == 0
        is_hidden = ((is_hidden & (key != patch.dims[-1] - 1)) | (key == 1)) & (key != 0)
        if self.hides_a_row and rank > 1 and patch.dims[-2] > 2:
            is_hidden = is_hidden | (patch.flat([rank - 2]) == 1)
        shown = patch.values if self.shown is None else np.float32(self.shown)
        return np.where(is_hidden, np.float32(self.hidden), shown)
