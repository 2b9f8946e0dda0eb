"""Judges an output against its reference."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Accuracy
from benchpy.ref.bounded import TINY, Bounded
from benchpy.ref.storage import Array, may_round_twice, round_to, stored_range

_SAMPLE = 2048
_S32_LIMIT_IN_F32 = 2**31 - 128  # where kernels that saturate in f32 stop


class Difference(NamedTuple):
    position: tuple[int, ...]
    expected: float
    got: float
    distance: float

    def __str__(self) -> str:
        return f"{list(self.position)}: expected {self.expected:.9g}, got {self.got:.9g}"


@dataclass
class AccuracyMeter:
    """Measures how far an output lies from the unrounded reference, where that is in range."""

    dtype: str
    max_ulp: float = 0
    squared_error: float = 0
    squared_size: float = 0

    def add(self, expected: Array, got: Array) -> None:
        info = DTYPES[self.dtype]
        inside = (info.lowest <= expected) & (expected <= info.highest) & np.isfinite(got)
        expected = expected[inside].astype(float)
        error = np.abs(got[inside] - expected)
        ulp: Array | float = 1.0
        if not info.is_integer:
            smallest = 4 / info.highest  # about where subnormal numbers begin
            ulp = np.ldexp(1.0, np.frexp(np.maximum(np.abs(expected), smallest))[1] - info.digits)
        self.max_ulp = max(self.max_ulp, float((error / ulp).max(initial=0)))
        self.squared_error += float(error @ error)
        self.squared_size += float(expected @ expected)

    def figures(self) -> Accuracy:
        relative = (self.squared_error / self.squared_size) ** 0.5 if self.squared_size else 0
        return Accuracy(float(f"{self.max_ulp:.3g}"), float(f"{relative:.3g}"))


@dataclass
class OutputCheck:
    """Gathers the differences of one output, slice by slice."""

    name: str
    dtype: str
    zeros_are_informative: bool = False
    measures_accuracy: bool = False
    count: int = 0
    wrong: int = 0
    nans: int = 0
    first: Difference | None = None
    worst: Difference | None = None
    sampled: int = 0
    informative: int = 0
    worst_share: float = 0  # the largest error as a share of its expected value

    def __post_init__(self) -> None:
        self.accuracy = AccuracyMeter(self.dtype) if self.measures_accuracy else None

    def add(self, expected: Bounded, got: Array, axis: int = 0, offset: int = 0) -> None:
        """An element is right if it lies between the roundings of the two ends of its bound."""
        if expected.shape != got.shape:
            raise ValueError(f"the reference's {self.name} is {expected.shape}, not {got.shape}")
        nearest = round_to(expected.value, self.dtype)
        self.count += got.size
        if self.accuracy:
            self.accuracy.add(expected.value, got)
        if self.sampled < _SAMPLE:
            self._sample(expected, nearest)
        right = got == nearest
        if right.all():
            return
        if not expected.exact and DTYPES[self.dtype].digits == 24:  # f32 seldom equals exactly
            right |= (np.abs(got - expected.value) <= expected.error) & np.isfinite(expected.value)
            if right.all():
                return
        rest = np.nonzero(~right)
        right[rest] = self._within_bound(
            expected.moved(lambda x: x[rest]), nearest[rest], got[rest]
        )
        if not right.all():
            self._record(~right, nearest, got, axis, offset)

    def _within_bound(self, expected: Bounded, nearest: Array, got: Array) -> Array:
        value, info = expected.value, DTYPES[self.dtype]
        # Converting a NaN to a type that has none is undefined.
        has_nan = not info.is_integer and info.bits > 4
        right: Array = np.isnan(nearest) & np.isnan(got) if has_nan else np.isnan(value)
        if self.dtype == "s32":
            right |= (value >= _S32_LIMIT_IN_F32) & (got >= _S32_LIMIT_IN_F32)
        if self.dtype == "bf16":  # the conversion instructions flush subnormal numbers
            right |= (np.abs(value) < TINY) & (got == 0)
        if expected.exact and not may_round_twice(self.dtype):
            return right
        finite = np.isfinite(value)
        error = np.where(finite, expected.error, 0)
        low, high = stored_range(value, error, self.dtype)
        if self.dtype == "f8_e4m3":  # it has no infinity, and overflows to NaN
            right |= np.isnan(got) & (np.isinf(low) | np.isinf(high))
        return right | ((low <= got) & (got <= high)) | (finite & ~np.isfinite(error))

    def _sample(self, expected: Bounded, nearest: Array) -> None:
        step = nearest.size // _SAMPLE | 1
        unsure: Array | bool = False
        if expected.exact:
            values = nearest.ravel("K")[::step]
        else:
            values = nearest.flat[::step]
            error = np.broadcast_to(expected.error, nearest.shape).flat[::step]
            sure_of_zero = 0.01 if self.zeros_are_informative else 2.0**-100
            unsure = ~(error <= np.maximum(np.abs(values) / 2, sure_of_zero))
        info = DTYPES[self.dtype]
        telling = (np.abs(values) < info.highest) & np.logical_not(unsure)
        if not self.zeros_are_informative:
            telling &= values != 0
        self.sampled += len(values)
        self.informative += int(np.count_nonzero(telling))

    def _record(self, wrong: Array, nearest: Array, got: Array, axis: int, offset: int) -> None:
        expected, actual = nearest[wrong].astype(float), got[wrong].astype(float)
        distances = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
        flat = np.flatnonzero(wrong)

        def difference(i: int) -> Difference:
            position = [int(n) for n in np.unravel_index(flat[i], wrong.shape)]
            position[axis] += offset
            return Difference(tuple(position), expected[i], actual[i], distances[i])

        first, worst = difference(0), difference(int(distances.argmax()))
        self.wrong += len(flat)
        self.worst_share = max(self.worst_share, float((distances / np.abs(expected)).max()))
        self.nans += int(np.isnan(actual).sum())
        self.first = min(self.first or first, first, key=lambda d: d.position)
        self.worst = max(self.worst or worst, worst, key=lambda d: d.distance)

    def fault(self, kind: FaultKind, evidence: str = "") -> Fault:
        detail = f"first at {self.first}; worst at {self.worst}"
        return Fault(kind, self.name, self.wrong, self.count, evidence=evidence, detail=detail)
