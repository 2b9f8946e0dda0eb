"""Input data: a pure function of the seed and the tensor's name, dimensions, type and recipe."""

from functools import lru_cache
from math import ceil, floor, prod

import numpy as np
import xxhash

from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Computed, Fill, Integers, OneOf, Random, Reals, Wide
from benchpy.model.operation import Tensor
from benchpy.model.shapes import Dims
from benchpy.ref.storage import Array, round_to, working_type

SMALL = 1 << 16  # elements; such tensors recur across a sweep, and are kept
# Larger tensors repeat this many values. It is a prime, so no stride of a kernel matches it.
_PERIOD = 262_139


def generate(tensor: Tensor, fill: Fill | None, seed: int) -> Array:
    """Read-only values that the tensor's type holds exactly, in any compact numpy type."""
    assert fill is not None and not isinstance(fill, Computed)
    make = _kept if prod(tensor.dims) <= SMALL else _generate
    return make(tensor.name, tensor.dims, tensor.fill_dtype or tensor.dtype, fill, seed)


def _generate(name: str, dims: Dims, dtype: str, fill: Fill, seed: int) -> Array:
    rng = np.random.default_rng([seed, xxhash.xxh32_intdigest(f"{name}{dims}".encode())])
    size = prod(dims)
    count = min(size, _PERIOD)
    values: Array
    match fill:
        case Integers():
            values = _integers(rng, count, dtype, fill)
        case OneOf():
            values = np.resize(rng.permutation(fill.values), count)
            rng.shuffle(values)
        case Reals():
            values = rng.uniform(fill.low, fill.high, count)
            spots = rng.choice(count, min(count // 2, 4 * len(fill.specials)), replace=False)
            values[spots] = np.resize(rng.permutation(fill.specials), len(spots))
        case Random():
            values = _random(rng, count, dtype, fill)
    values = values.astype(np.int64) if dtype == "s64" else round_to(values, dtype)
    wide = fill.wide if isinstance(fill, Integers) else None
    if size > SMALL and isinstance(fill, Integers) and fill.step >= 1:
        reach = abs(fill.center) + fill.step * max(
            -fill.low, fill.high, wide.magnitude if wide else 0
        )
        values = values.astype(np.min_scalar_type(-int(reach) - 1))
    values = (np.resize(values, size) if size > count else values).reshape(dims)
    if wide and size:
        assert isinstance(fill, Integers)
        _place_wide(rng, values, dtype, fill, wide)
    values.flags.writeable = False
    return values


_kept = lru_cache(maxsize=512, typed=True)(_generate)


def _integers(rng: np.random.Generator, count: int, dtype: str, fill: Integers) -> Array:
    info = DTYPES[dtype]
    step = max(fill.step, 1) if info.is_integer else fill.step
    low = ceil(max(fill.low, (info.lowest - fill.center) / step))
    high = floor(min(fill.high, (info.highest - fill.center) / step))
    values = rng.integers(low, high, count, endpoint=True).astype(working_type(dtype))
    if fill.density < 1:
        values[rng.random(count) >= fill.density] = 0
    return values * step + fill.center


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


def _place_wide(
    rng: np.random.Generator, values: Array, dtype: str, fill: Integers, wide: Wide
) -> None:
    extents = [values.shape[axis] for axis in wide.axes]
    if not (places := len(range(wide.parity, prod(extents), 2))):
        return
    index = [rng.integers(0, size, wide.spots) for size in values.shape]
    if wide.axes:
        flat = rng.integers(0, places, wide.spots) * 2 + wide.parity
        for axis, positions in zip(wide.axes, np.unravel_index(flat, extents), strict=True):
            index[axis] = positions
    signs = rng.choice((-1, 1), wide.spots) if DTYPES[dtype].lowest < 0 else 1
    values[tuple(index)] = fill.center + fill.step * wide.magnitude * signs
