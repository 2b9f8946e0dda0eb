"""Figures of an output that add up slice by slice: its error, and how tight its check was."""

from dataclasses import dataclass, field
from itertools import count
from math import gcd, inf

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.outcome import Accuracy
from benchpy.ref.bounded import Bounded
from benchpy.ref.storage import Array, spacing

_TIGHTEST_SHARE = 0.002  # of an output's elements; what still fewer would show does not count
_SAMPLE, _ALL_SAMPLES = 1024, 1 << 14  # elements of each slice, and of all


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
        ulps = error / spacing(expected, self.dtype)
        self.max_ulp = max(self.max_ulp, float(ulps.max(initial=0)))
        self.squared_error += float(error @ error)
        self.squared_size += float(expected @ expected)

    def figures(self) -> Accuracy:
        relative = (self.squared_error / self.squared_size) ** 0.5 if self.squared_size else 0
        return Accuracy(float(f"{self.max_ulp:.3g}"), float(f"{relative:.3g}"))


@dataclass
class NormMeter:
    """Holds the norm of an output's error against that of its typical errors."""

    dtype: str
    squared_error: float = 0
    squared_size: float = 0
    squared_typical: float = 0
    fourth_typical: float = 0

    def add(self, expected: Array, typical: Array | float, got: Array) -> None:
        info, typical = DTYPES[self.dtype], np.broadcast_to(typical, got.shape)
        inside = (info.lowest <= expected) & (expected <= info.highest)
        inside &= np.isfinite(got) & np.isfinite(typical)
        expected, got = expected[inside].astype(float), got[inside]
        # The rounding to the output's type costs half a step, or a whole one if it is done twice.
        rounding = spacing(got, self.dtype) * (0.5 if info.is_integer or info.bits > 8 else 1)
        error = np.maximum(np.abs(got - expected) - rounding, 0)
        squares = np.square(typical[inside], dtype=float)
        self.squared_error += float(error @ error)
        self.squared_size += float(expected @ expected)
        self.squared_typical += float(squares.sum())
        self.fourth_typical += float(squares @ squares)

    @property
    def share(self) -> float:
        """The norm of the error, as a share of the result's."""
        return (self.squared_error / self.squared_size) ** 0.5 if self.squared_size else 0

    @property
    def allowed_share(self) -> float:
        if not (self.squared_size and self.fourth_typical):
            return inf
        # The fewer elements carry the norm, the further it may lie from its mean.
        carriers = self.squared_typical**2 / self.fourth_typical
        return (self.squared_typical / self.squared_size) ** 0.5 * (1 + 6 / carriers**0.5)

    @property
    def is_too_large(self) -> bool:
        return self.share > self.allowed_share


@dataclass
class TightnessMeter:
    """Samples what an output can tell: which elements say anything, and how wide bounds are."""

    dtype: str
    zeros_are_informative: bool
    attainable_share: float = 1  # the rarer such elements are, the larger the sample has to be
    sampled: int = 0
    informative: int = 0
    _exact: int = 0  # of the sampled elements that are neither zero, saturated nor unspecified
    _shares: list[Array] = field(default_factory=list)  # the bound over the value, of the others

    def add(self, expected: Bounded, nearest: Array) -> None:
        if self.sampled * self.attainable_share >= _ALL_SAMPLES:
            return
        # A step that divided a dimension would sample one column only.
        least_step = int(nearest.size * self.attainable_share) // _SAMPLE + 1
        step = next(n for n in count(least_step) if gcd(n, nearest.size) == 1)
        # Without bounds to match, the order in memory will do, which is quicker.
        sizes = np.abs(nearest.ravel("K")[::step] if expected.exact else nearest.flat[::step])
        is_informative = sizes < DTYPES[self.dtype].highest
        is_ordinary = is_informative & (sizes != 0)
        if not self.zeros_are_informative:
            is_informative = is_ordinary
        if expected.exact:
            self._exact += int(np.count_nonzero(is_ordinary))
        else:
            error = np.broadcast_to(expected.error, nearest.shape).flat[::step]
            self._shares.append((error / sizes)[is_ordinary & np.isfinite(error)])
            if expected.typical is not None:
                error = np.broadcast_to(expected.typical, nearest.shape).flat[::step]
            sure_of_zero = 0.01 if self.zeros_are_informative else 2.0**-99
            is_informative = is_informative & (error <= np.maximum(sizes / 2, sure_of_zero))
        self.sampled += len(sizes)
        self.informative += int(np.count_nonzero(is_informative))

    @property
    def tightness(self) -> float:
        """The share of their values that bounds are within, for enough elements to count."""
        if not self._shares:
            return 0
        shares = np.concatenate(self._shares)
        rank = int(_TIGHTEST_SHARE * (len(shares) + self._exact)) - self._exact
        return float(np.partition(shares, rank)[rank]) if 0 <= rank < len(shares) else 0
