"""Data for normalizations, whose sums may have millions of terms.

Each group is a mean plus deviations, whose signs follow from their places. In a long group these
are small integers in opposite pairs, so that its mean and variance add up exactly in any order.
Gradients lean the way that the deviations do, so that their sums do not cancel.
"""

from dataclasses import dataclass
from math import isqrt, log2, prod
from typing import NamedTuple

import numpy as np

from benchpy.drivers.common.feature_map import values_for
from benchpy.drivers.common.shaping import APART, opposite_signs, scattered, scattered_signs
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Integers, Patch, Reals, Shaped
from benchpy.model.shapes import Dims
from benchpy.ref.storage import Array

_SHORT = 128  # terms; the rounding errors of so few hide nothing
_BUDGET = 2**23  # half of f32's range of integers
_FINE_PAIRS = 4  # in each long group of f32, to expose a kernel that drops digits
_GRADIENTS = 4096  # the most in one sum that are not 0


class Groups(NamedTuple):
    """Which elements share their statistics."""

    dims: Dims
    channel_axis: int
    per_sample: int | None  # None: each channel is a group, which spans the samples too

    @property
    def length(self) -> int:
        channels = self.dims[self.channel_axis]
        if self.per_sample is None:
            return self.per_channel
        return channels // self.per_sample * prod(self.dims[self.channel_axis + 1 :])

    @property
    def other_axes(self) -> list[int]:
        return [axis for axis in range(len(self.dims)) if axis != self.channel_axis]

    @property
    def per_channel(self) -> int:
        return prod(self.dims[axis] for axis in self.other_axes)

    def locate(self, patch: Patch) -> tuple[Array, Array]:
        """The number of each element's group, and its place in that."""
        axis = self.channel_axis
        channels = patch.flat([axis])
        if self.per_sample is None:
            return channels, patch.flat(self.other_axes)
        groups, within = np.divmod(channels, self.dims[axis] // self.per_sample)
        positions = patch.flat(range(axis + 1, len(self.dims)))
        places = within * prod(self.dims[axis + 1 :]) + positions
        samples = patch.flat(range(axis))
        return samples * self.per_sample + groups if self.per_sample > 1 else samples, places

    def is_inner(self, places: Array) -> Array:
        """Whether each place belongs to one of the pairs between the two ends."""
        return (places > 0) & (places <= (self.length - 2) // 2 * 2)

    def signs(self, places: Array) -> Array:
        """The signs of the deviations, but for their group's own. The two ends make a pair too."""
        unpaired = np.where(places == max(self.length - 1, 1), np.float32(-1), np.float32(1))
        return np.where(self.is_inner(places), opposite_signs(places - 1), unpaired)


class SourceData(NamedTuple):
    fill: Shaped
    inexact_terms: int | None  # in a sum for the statistics; None if any may be


def source_data(groups: Groups, dtype: str, centred: bool, has_sums: bool) -> SourceData:
    info = DTYPES[dtype]
    if has_sums and groups.length > _SHORT and (paired := _paired(groups, dtype, centred)):
        return SourceData(Shaped(Integers(1, paired.size), paired), paired.inexact_terms)
    size = values_for(dtype).high / 2
    if info.lowest >= 0:
        size = min(size, info.highest / 4)
    lift = 1.25 * size if info.lowest >= 0 else 0
    return SourceData(Shaped(Reals(size / 8, 1.5 * size), _Unpaired(groups, size, lift)), None)


def gradient_data(groups: Groups, *dtypes: str) -> Shaped:
    size = values_for(*dtypes).high / 2
    density = min(1, _GRADIENTS / max(groups.length, groups.per_channel, 1))
    return Shaped(Reals(size / 4, 1.25 * size, density=density), _Leaning(groups, size))


@dataclass(frozen=True)
class _Unpaired:
    groups: Groups
    size: float
    lift: float  # for a type without a sign

    def __call__(self, patch: Patch) -> Array:
        groups, places = self.groups.locate(patch)
        means = self.size * (0.25 + scattered(groups * APART) / 2)
        means = means + self.lift if self.lift else means * scattered_signs(groups + APART)
        return means + scattered_signs(groups) * self.groups.signs(places) * patch.values


@dataclass(frozen=True)
class _Paired:
    """Deviations in opposite pairs around a mean. All its sizes are in whole units."""

    groups: Groups
    size: int  # of the largest usual deviation
    end: int  # the first and the last deviation, large enough to show in the variance
    means: int  # the largest usual mean
    far_mean: int  # of one group in eight, where mean(x^2) - mean^2 would cancel; or 0
    lift: int  # for a type without a sign
    spacing: int  # of the pairs that are not 0
    unit: float
    has_fine_pairs: bool

    @property
    def inexact_terms(self) -> int:
        return 2 * (_FINE_PAIRS + 1) if self.has_fine_pairs else 0

    def __call__(self, patch: Patch) -> Array:
        groups, places = self.groups.locate(patch)
        length, pairs = self.groups.length, (places - 1) >> 1
        signs = self.groups.signs(places)
        is_inner = self.groups.is_inner(places)
        is_end = (places == 0) | (places == length - 1)
        # One pair in 64 lies further out, where a narrow result shows a small error best.
        turn, rest = np.divmod(pairs, 64 * self.spacing)
        further = (rest == 3) * (turn % (1 + min(4 * self.size, self.end - self.size)))
        # An odd length leaves one element without a partner, which the first makes up for.
        fixed = np.where(is_inner, further, 1.0 - is_end) - (places == 0) * (length % 2)
        if self.has_fine_pairs:
            fixed += (is_inner & (pairs % (length // 2 // _FINE_PAIRS) == 1)) / 3
        values = patch.drawn(pairs, groups * APART)
        values *= is_inner & (pairs % self.spacing == 0)
        values += fixed.astype(np.float32)
        values *= signs
        # Their ends give the groups different variances.
        ends = self.end - np.floor(scattered(groups + 1) * (self.end - self.size) / 2)
        np.add(values, ends * signs, out=values, where=is_end)
        values *= scattered_signs(groups)
        means = np.ceil(scattered(groups * APART) * self.means / 2 + self.means / 2)
        if self.far_mean:
            means[groups % 8 == 5] = self.far_mean
        means = means + self.lift if self.lift else means * scattered_signs(groups + APART)
        return (values + means) * np.float32(self.unit)


def _paired(groups: Groups, dtype: str, centred: bool) -> _Paired | None:
    """Paired data for these groups, or None where no such data fits the type."""
    info, length = DTYPES[dtype], groups.length
    room = int(min(2**info.digits, info.highest)) // (2 if info.lowest >= 0 else 1)
    share = _BUDGET // length  # of each term in the sums
    # Without centring, the squares of the mean are summed too.
    size = max(1, min(isqrt(share if centred else share // 4), room // 4))
    means = min(size, share if centred else share // 4)
    end = max(2, size, min(isqrt(length) * size // 8, 1500, room - means - 1))
    lift = 0
    if info.lowest >= 0:
        if not centred:
            return None
        lift = end = min(end, share - means)
    if end < max(2, size) or end + means > room:
        return None
    is_f32 = info.digits >= 24 and not info.is_integer
    return _Paired(
        groups,
        size,
        end,
        means,
        far_mean=min(48 * size, share) if is_f32 and centred else 0,
        lift=lift,
        spacing=-(-length // _BUDGET),
        unit=1 if info.is_integer else 2.0 ** (1 - round(log2(size))),
        has_fine_pairs=is_f32,
    )


@dataclass(frozen=True)
class _Leaning:
    groups: Groups
    size: float

    def __call__(self, patch: Patch) -> Array:
        groups, places = self.groups.locate(patch)
        # Both ends of the sums over a group, and of those over a channel, are never 0.
        in_channel = patch.flat(self.groups.other_axes)
        is_end = np.isin(places, (0, self.groups.length - 1))
        is_end = is_end | np.isin(in_channel, (0, self.groups.per_channel - 1))
        sizes = np.where(is_end & (patch.values == 0), np.float32(self.size), patch.values)
        return sizes * (scattered_signs(groups) * self.groups.signs(places) + np.float32(0.5))
