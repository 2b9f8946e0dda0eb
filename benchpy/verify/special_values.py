"""--fill=special: NaN, infinities, subnormal numbers and -0 in a few places of the usual data."""

from collections.abc import Iterator, Sequence
from math import inf, isfinite, nan, prod
from typing import NamedTuple

import numpy as np
import xxhash

from benchpy.model.dtypes import DTYPES
from benchpy.model.operation import Tensor
from benchpy.model.shapes import Dims
from benchpy.ref.storage import round_to, spacing
from benchpy.verify.case import Case
from benchpy.verify.expectation import InputData, expected_parts
from benchpy.verify.real_data import is_replaceable
from benchpy.verify.values import Values, with_spots


class _Spot(NamedTuple):
    tensor: str
    place: Dims
    value: float


def with_special_values(case: Case, data: InputData) -> InputData:
    """Adds as many NaNs and infinities as leave half of the output independent of them."""
    tensors = [case.plan.tensors[name] for name in data.values]
    spots = [spot for t in tensors if _can_hold_them(t) for spot in _spots(t, case.settings.seed)]
    if not spots:
        return data
    kept = [spot for spot in spots if isfinite(spot.value)]
    spreading = [spot for spot in spots if not isfinite(spot.value)]
    if _leaves_half(case, with_all := _placed(case, data, kept + spreading)):
        return with_all
    for spot in spreading:
        if _leaves_half(case, _placed(case, data, [*kept, spot])):
            kept.append(spot)
    return _placed(case, data, kept)


def _can_hold_them(tensor: Tensor) -> bool:
    info = DTYPES[tensor.fill_dtype or tensor.dtype]
    is_float = not info.is_integer and info.digits > 1
    return is_float and tensor.is_data and is_replaceable(tensor) and prod(tensor.dims) > 1


def _spots(tensor: Tensor, seed: int) -> Iterator[_Spot]:
    """A tensor's special values. NaNs and infinities lie where reading too far meets them."""
    dtype, dims = tensor.fill_dtype or tensor.dtype, tensor.dims
    rng = np.random.default_rng([seed, xxhash.xxh32_intdigest(tensor.name.encode())])
    long_axes = [axis for axis, size in enumerate(dims) if size > 1]
    wanted: list[tuple[Dims, float]] = []
    for axis in long_axes:  # the first element of a row, which follows the end of another
        row = int(rng.integers(1, dims[axis]))
        wanted.append((tuple(row if other == axis else 0 for other in range(len(dims))), nan))
    for axis, value in zip(long_axes, (inf, -inf), strict=False):  # the last element of a row
        row = int(rng.integers(0, dims[axis] - 1))
        wanted.append((tuple(row if a == axis else n - 1 for a, n in enumerate(dims)), value))
    least = float(spacing(np.zeros(()), dtype))
    largest = least * (2 ** (DTYPES[dtype].digits - 1) - 1)  # of the subnormal numbers
    for value in (-0.0, least, -largest, inf, -inf):
        wanted.append((tuple(rng.integers(0, dims).tolist()), value))
    taken = set()
    for place, value in wanted:
        stored = float(round_to(np.array([value]), dtype)[0])
        if place not in taken and isfinite(stored) == isfinite(value):
            taken.add(place)
            yield _Spot(tensor.name, place, stored)


def _placed(case: Case, data: InputData, spots: Sequence[_Spot]) -> InputData:
    def changed(as_nan: bool) -> dict[str, Values]:
        result = {}
        for name in dict.fromkeys(spot.tensor for spot in spots):
            places = np.array([spot.place for spot in spots if spot.tensor == name]).T
            values = np.array([spot.value for spot in spots if spot.tensor == name])
            if as_nan:
                values[np.isinf(values)] = nan
            result[name] = with_spots(data.values[name], places, values)
        return result

    tainted = {} if case.plan.defines_special_values else changed(as_nan=True)
    return InputData(data.values | changed(as_nan=False), is_own=False, tainted=tainted)


def _leaves_half(case: Case, data: InputData) -> bool:
    """Whether at least half of all output elements are still judged."""
    judged = total = 0
    for part in expected_parts(case, data):
        judged += int(np.isfinite(part.expected.value + part.expected.error).sum())
        total += part.expected.value.size
    return 2 * judged >= total
