"""Judges an output against its reference."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.shapes import Region
from benchpy.ref.allowances import S32_LIMIT_IN_F32
from benchpy.ref.bounded import TINY, Bounded
from benchpy.ref.storage import Array, may_round_twice, round_to, stored_range
from benchpy.verify.meters import AccuracyMeter, NormMeter, TightnessMeter


class Difference(NamedTuple):
    position: tuple[int, ...]
    expected: float
    got: float
    distance: float

    def __str__(self) -> str:
        return f"{list(self.position)}: expected {self.expected:.9g}, got {self.got:.9g}"


def wrong_elements(expected: Bounded, nearest: Array, got: Array, dtype: str) -> Array | None:
    """A mask of the elements outside their `accepted_range`, or None if all are right.

    Most are plainly inside it, and are spared its calculation.
    """
    right = got == nearest
    if right.all():
        return None
    if not expected.exact and DTYPES[dtype].digits == 24:  # f32 seldom equals exactly
        right |= (np.abs(got - expected.value) <= expected.error) & np.isfinite(expected.value)
        if right.all():
            return None
    rest = np.nonzero(~right)
    nearest, low, high = accepted_range(expected.moved(lambda x: x[rest]), dtype)
    got, may_be_nan = got[rest], np.isnan(nearest) | np.isnan(low) | np.isnan(high)
    right[rest] = np.where(np.isnan(got), may_be_nan, ~((got < low) | (got > high)))
    return None if right.all() else ~right


def accepted_range(expected: Bounded, dtype: str) -> tuple[Array, Array, Array]:
    """The one rule of acceptance: the nearest value, and the least and greatest that are right.

    An end that is NaN is open. A NaN is accepted where any of the three is one.
    """
    value, info = expected.value, DTYPES[dtype]
    nearest = round_to(value, dtype).astype(float)
    low, high = nearest, nearest
    finite = np.isfinite(value)
    error = np.where(finite, expected.error, 0)
    if not expected.exact or may_round_twice(dtype):
        least, greatest = stored_range(value, error, dtype)
        is_range = least <= greatest
        low = np.where(is_range, np.fmin(least, nearest), nearest)
        high = np.where(is_range, np.fmax(greatest, nearest), nearest)
    low, high = np.where(np.isnan(low), np.inf, low), np.where(np.isnan(high), -np.inf, high)
    if dtype == "s32":
        low = np.where(value >= S32_LIMIT_IN_F32, np.minimum(low, S32_LIMIT_IN_F32), low)
    if dtype == "bf16":  # the conversion instructions flush subnormal numbers
        is_subnormal = np.abs(value) < TINY
        low = np.where(is_subnormal, np.minimum(low, 0), low)
        high = np.where(is_subnormal, np.maximum(high, 0), high)
    if dtype == "f8_e4m3":  # it has no infinity, and overflows to NaN
        low, high = np.where(low == -np.inf, np.nan, low), np.where(high == np.inf, np.nan, high)
    is_open = ~np.isfinite(error)
    if info.is_integer or info.bits == 4:  # converting a NaN to a type that has none is undefined
        is_open |= np.isnan(value)
    return nearest, np.where(is_open, np.nan, low), np.where(is_open, np.nan, high)


@dataclass
class OutputCheck:
    """Gathers the differences of one output, slice by slice."""

    name: str
    dtype: str
    zeros_are_informative: bool = False
    measures_accuracy: bool = False
    attainable_share: float = 1
    count: int = 0
    wrong: int = 0
    nans: int = 0
    first: Difference | None = None
    worst: Difference | None = None
    worst_share: float = 0  # the largest error as a share of its expected value

    def __post_init__(self) -> None:
        self.accuracy = AccuracyMeter(self.dtype) if self.measures_accuracy else None
        self.norm = NormMeter(self.dtype)
        self.sample = TightnessMeter(self.dtype, self.zeros_are_informative, self.attainable_share)

    @property
    def fails(self) -> bool:
        return bool(self.wrong) or self.norm.is_too_large

    @property
    def tightness(self) -> float:
        """The least relative error that this check would see, were it in all elements."""
        return min(self.sample.tightness, self.norm.allowed_share)

    def add(self, expected: Bounded, got: Array, region: Region = ()) -> None:
        if expected.shape != got.shape:
            raise ValueError(f"the reference's {self.name} is {expected.shape}, not {got.shape}")
        nearest = round_to(expected.value, self.dtype)
        self.count += got.size
        if self.accuracy:
            self.accuracy.add(expected.value, got)
        self.sample.add(expected, nearest)
        if expected.typical is not None:
            self.norm.add(expected.value, expected.typical, got)
        if (wrong := wrong_elements(expected, nearest, got, self.dtype)) is not None:
            self._record(wrong, nearest, got, region)

    def _record(self, wrong: Array, nearest: Array, got: Array, region: Region) -> None:
        expected, actual = nearest[wrong].astype(float), got[wrong].astype(float)
        distances = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
        flat = np.flatnonzero(wrong)

        def difference(i: int) -> Difference:
            position = [int(n) for n in np.unravel_index(flat[i], wrong.shape)]
            for axis, part in enumerate(region):
                position[axis] += part.start
            return Difference(tuple(position), expected[i], actual[i], distances[i])

        first, worst = difference(0), difference(int(distances.argmax()))
        self.wrong += len(flat)
        self.worst_share = max(self.worst_share, float((distances / np.abs(expected)).max()))
        self.nans += int(np.isnan(actual).sum())
        self.first = min(self.first or first, first, key=lambda d: d.position)
        self.worst = max(self.worst or worst, worst, key=lambda d: d.distance)

    def fault(self, kind: FaultKind, evidence: str = "") -> Fault:
        if not self.wrong:
            norm = self.norm
            detail = f"{norm.share:.2g} of the result's, and may be {norm.allowed_share:.2g}"
            return Fault(FaultKind.ERROR_NORM, self.name, total=self.count, detail=detail)
        detail = f"first at {self.first}; worst at {self.worst}"
        return Fault(kind, self.name, self.wrong, self.count, evidence=evidence, detail=detail)
