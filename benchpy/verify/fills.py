"""Input data: a pure function of the seed and the tensor's name, dimensions, type and recipe."""

from collections.abc import Iterable
from functools import cached_property
from math import ceil, floor, prod

import numpy as np
import xxhash
from numpy.lib.stride_tricks import sliding_window_view

from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Computed, Fill, Integers, OneOf, Random, Reals, Shaped, Wide
from benchpy.model.operation import Tensor
from benchpy.model.shapes import Dims, Region, extents
from benchpy.ref.array_cache import RECENT
from benchpy.ref.storage import Array, round_to, working_type
from benchpy.verify.values import Spots, Unheld, Values, values_from

# Larger tensors repeat this many values. It is a prime, so no stride of a kernel matches it.
_PERIOD = 262_139


def generate(tensor: Tensor, fill: Fill | None, seed: int) -> Values:
    """Read-only values that the tensor's type holds exactly."""
    assert fill is not None and not isinstance(fill, Computed)
    recipe = tensor.name, tensor.dims, tensor.fill_dtype or tensor.dtype, fill, seed
    key = type(fill), recipe  # recipes are tuples, which are equal whatever their classes
    values: Values | None = RECENT.get(key)
    if values is None:
        values = _generate(*recipe)
        if RECENT.is_worth_keeping(key, values.nbytes):
            RECENT.keep(key, values, values.nbytes)
    return values


def _generate(name: str, dims: Dims, dtype: str, fill: Fill, seed: int) -> Values:
    rng = np.random.default_rng([seed, xxhash.xxh32_intdigest(f"{name}{dims}".encode())])
    base = fill.base if isinstance(fill, Shaped) else fill
    table = _draw(rng, min(prod(dims), _PERIOD), dtype, base)
    if not table.size:
        return table.reshape(dims)
    repeated, spots = _Repeated(table), None
    if isinstance(base, Integers) and base.wide and base.wide.spots:
        spots = _wide_spots(rng, dims, dtype, base, base.wide)

    def make(region: Region) -> Array:
        patch = _Patch(dims, region, repeated)
        if isinstance(base, Integers) and base.ends:
            _raise_ends(patch, dtype, base)
        if not isinstance(fill, Shaped):
            return spots.put_into(patch.values, region) if spots else patch.values
        shaped = round_to(np.broadcast_to(fill.shape(patch), extents(region)), dtype)
        return spots.put_into(shaped.copy(), region) if spots else shaped

    values = values_from(dims, make, nbytes=3 * table.nbytes)
    if not isinstance(values, Unheld):
        values.flags.writeable = False
    return values


class _Repeated:
    """A table of values, over and over."""

    def __init__(self, table: Array):
        self.table = table

    @cached_property
    def _twice(self) -> Array:
        return np.concatenate((self.table, self.table))

    def run(self, start: int, length: int) -> Array:
        """A new array of so many values, from a place on."""
        head = self.table[start % len(self.table) :][:length]
        periods, rest = divmod(length - len(head), len(self.table))
        return np.concatenate((head, *[self.table] * periods, self.table[:rest]))

    def runs(self, starts: Array, length: int) -> Array:
        """A new array with a row for each start."""
        if len(starts) == 1:
            return self.run(starts[0], length)[None]
        if length > len(self.table):
            return np.stack([self.run(start, length) for start in starts])
        return sliding_window_view(self._twice, length)[starts % len(self.table)]


class _Patch:
    """A region of a tensor that is filled in row-major order."""

    def __init__(self, dims: Dims, region: Region, source: _Repeated):
        self.dims, self.region, self._source = dims, region, source

    @cached_property
    def values(self) -> Array:
        shape = extents(self.region)
        if shape == self.dims:
            return self._source.run(0, prod(shape)).reshape(shape)
        # From the last axis that is cut onward, the region consists of unbroken runs.
        cut = max(axis for axis, size in enumerate(shape) if size < self.dims[axis])
        inner = prod(self.dims[cut + 1 :])
        starts = (self.flat(range(cut)) * self.dims[cut] + self.region[cut].start) * inner
        return self._source.runs(starts.ravel(), shape[cut] * inner).reshape(shape)

    def flat(self, axes: Iterable[int]) -> Array:
        rank = len(self.dims)
        index = np.zeros((1,) * rank, np.int64)
        for axis in axes:
            along = np.arange(self.region[axis].start, self.region[axis].stop)
            index = index * self.dims[axis] + along.reshape(-1, *[1] * (rank - 1 - axis))
        return index

    def drawn(self, *places: Array) -> Array:
        table = self._source.table
        return table.take(sum(place % len(table) for place in places), mode="wrap")


def _draw(rng: np.random.Generator, count: int, dtype: str, fill: Fill) -> Array:
    values: Array
    match fill:
        case Integers():
            values = _integers(rng, count, dtype, fill)
        case OneOf():
            values = rng.permutation(fill.values)
            values = np.resize(np.append(fill.first, values) if fill.first else values, count)
            rng.shuffle(values)
        case Reals():
            values = rng.uniform(fill.low, fill.high, count)
            if fill.step:
                values = np.rint(values / fill.step) * fill.step
            if fill.density < 1:
                values[rng.random(count, np.float32) >= fill.density] = 0
            spots = rng.choice(count, min(count // 2, 4 * len(fill.specials)), replace=False)
            values[spots] = np.resize(rng.permutation(fill.specials), len(spots))
        case Random():
            values = _random(rng, count, dtype, fill)
    return values.astype(np.int64) if dtype == "s64" else round_to(values, dtype)


def _step(dtype: str, fill: Integers) -> float:
    return max(fill.step, 1) if DTYPES[dtype].is_integer else fill.step


def _limits(dtype: str, fill: Integers) -> tuple[int, int]:
    """The least and the greatest number of steps that the recipe and the type both allow."""
    info, step = DTYPES[dtype], _step(dtype, fill)
    low = ceil(max(fill.low, (info.lowest - fill.center) / step))
    return low, floor(min(fill.high, (info.highest - fill.center) / step))


def _integers(rng: np.random.Generator, count: int, dtype: str, fill: Integers) -> Array:
    low, high = _limits(dtype, fill)
    if fill.avoids_zero and low <= 0 < high:
        steps = rng.integers(low, high, count)
        steps += steps >= 0
    else:
        steps = rng.integers(low, high, count, endpoint=True)
    values = steps.astype(working_type(dtype))
    if fill.density < 1:
        values[rng.random(count, np.float32) >= fill.density] = 0
    return values * _step(dtype, fill) + fill.center


def _raise_ends(patch: _Patch, dtype: str, fill: Integers) -> None:
    """Moves the first and the last term of each sum away from 0, as `Ends` asks."""
    assert fill.ends
    axes, least, are_negative = fill.ends
    distance, (low, high) = least * _step(dtype, fill), _limits(dtype, fill)
    others = [axis for axis in range(len(patch.dims)) if axis not in axes]
    # The signs come from the places alone, by a multiplicative hash.
    mixed = patch.flat(others) * 0x9E3779B1
    for bit, end in ((20, [0] * len(patch.dims)), (27, [size - 1 for size in patch.dims])):
        region = patch.region
        if not all(region[axis].start <= end[axis] < region[axis].stop for axis in axes):
            continue
        index = [slice(None)] * len(patch.dims)
        for axis in axes:
            at = end[axis] - patch.region[axis].start
            index[axis] = slice(at, at + 1)
        terms = patch.values[tuple(index)]
        if are_negative and low < 0:
            lowered = fill.center - np.maximum(np.abs(terms - fill.center), distance)
            terms[...] = round_to(lowered, dtype)
            continue
        is_negative = mixed >> bit & 1 if min(-low, high) >= least else int(-low > high)
        raised = round_to(np.asarray(fill.center + distance * (1.0 - 2 * is_negative)), dtype)
        np.copyto(terms, raised, where=np.abs(terms - fill.center) < distance)


def _random(rng: np.random.Generator, count: int, dtype: str, fill: Random) -> Array:
    info = DTYPES[dtype]
    if fill.distribution == "normal" and info.is_integer:
        # Below 64, two int8 products fit the 16 bits that kernels without VNNI sum them in.
        limit = min(info.highest, 63 if info.lowest else 255)
        values = (rng.standard_normal(count) * limit / 3).clip(-limit, limit)
        values = values if info.lowest else np.abs(values)
    elif fill.distribution == "normal":
        return rng.standard_normal(count)
    elif info.is_integer:
        values = rng.integers(int(info.lowest), int(info.highest), count, endpoint=True)
    else:  # as wide as leaves f32 room for squares and their sums
        exponent = min(np.log2(info.highest), 24)
        return rng.choice((-1, 1), count) * 2 ** rng.uniform(-exponent, exponent, count)
    return np.trunc(values / 2) * 2 if fill.even else values


def _wide_spots(
    rng: np.random.Generator, dims: Dims, dtype: str, fill: Integers, wide: Wide
) -> Spots | None:
    sizes = [dims[axis] for axis in wide.axes]
    if not (places := len(range(wide.parity, prod(sizes), 2))):
        return None
    index = rng.integers(0, dims, (wide.spots, len(dims))).T
    if wide.axes:
        flat = rng.integers(0, places, wide.spots) * 2 + wide.parity
        index[list(wide.axes)] = np.unravel_index(flat, sizes)
    signs = rng.choice((-1, 1), wide.spots) if DTYPES[dtype].lowest < 0 else np.ones(wide.spots)
    wide_values = fill.center + _step(dtype, fill) * wide.magnitude * signs
    return Spots(index, round_to(wide_values, dtype))
