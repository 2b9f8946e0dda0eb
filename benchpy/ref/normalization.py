"""Batch, group, layer and RMS normalization: one formula over different axes.

The bounds are written out, not run through `Bounded`'s operators. That takes a third of the
passes over memory, and lets kernels fold the mean into the shift, where errors are a share of
|src| + |mean| and not of their difference.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from benchpy.ref.bounded import TINY, ULP, Bounded, sum_error
from benchpy.ref.storage import Array

# A root, a reciprocal, a difference, two products and a sum.
_STEPS = 6 * ULP


class Normalization(NamedTuple):
    """All arrays have one rank, and broadcast against the source."""

    axes: tuple[int, ...]  # those that the statistics are taken over
    eps: float
    centred: bool = True  # RMS normalization takes the mean as zero
    of_integers: bool = False

    def statistics(self, src: Array) -> tuple[Bounded, Bounded]:
        """The mean and the variance."""
        terms = prod(src.shape[axis] for axis in self.axes)
        # These sums grow one way. Once they dwarf their terms, equal terms round alike, and the
        # errors add up linearly: by n/2 half-ulps at worst, and by a tenth of that for a hundred
        # distinct terms. They get a quarter.
        share = max(sum_error(terms), terms * ULP / 16) + 2 * ULP
        mean = Bounded(np.zeros((1,) * src.ndim))
        if self.centred:
            mass = np.abs(src).mean(self.axes, np.float64, keepdims=True)
            mean = Bounded(src.mean(self.axes, np.float64, keepdims=True), share * mass + TINY)
        deviations = src - mean.value
        variance = np.square(deviations, out=deviations).mean(self.axes, keepdims=True)
        if self.of_integers:  # around a mean such as 100.5, all their squares end alike
            share = max(share, terms * ULP / 4)
        return mean, Bounded(variance, (share + 3 * ULP) * variance + mean.error**2 + TINY)

    def forward(
        self, src: Array, mean: Bounded, variance: Bounded, scale: Array, shift: Array
    ) -> Bounded:
        inverse = variance.through(lambda v: (np.maximum(v, 0) + self.eps) ** -0.5)
        dst = np.subtract(src, mean.wide)
        dst *= inverse.value
        dst *= scale
        dst += shift
        slope = inverse.error + _STEPS * inverse.value
        floor = slope * np.abs(mean.value) + mean.error * (inverse.value + inverse.error)
        error = np.abs(src) * slope.astype(src.dtype)
        error += floor.astype(src.dtype)
        error *= np.abs(scale)
        error += 2 * ULP * np.abs(shift) + TINY
        return Bounded(dst, error)

    def backward(
        self,
        src: Array,
        diff_dst: Bounded,
        statistics: tuple[Array, Array],
        scale: Array,
        constant_statistics: bool,
        parameter_axes: tuple[int, ...] | None = None,
    ) -> tuple[Bounded, ...]:
        """The gradient of the source; with the axes that they serve, of the scale and shift too."""
        mean, inverse = statistics[0], (statistics[1].astype(np.float64) + self.eps) ** -0.5
        normal = (src - mean.astype(np.float64)) * inverse
        reach = (np.abs(src) + np.abs(mean)) * inverse.astype(src.dtype)

        def slack(axes: tuple[int, ...]) -> Array:
            """What each term of a sum over `axes` adds to its error."""
            share = sum_error(prod(src.shape[axis] for axis in axes)) + 2 * _STEPS
            return np.asarray(np.abs(diff_dst.value) * share + diff_dst.error)

        def average(x: Array) -> Array:
            return np.asarray(x.mean(self.axes, np.float64, keepdims=True)).astype(x.dtype)

        scaled = diff_dst.wide * scale
        scaled_slack = slack(() if constant_statistics else self.axes) * np.abs(scale)
        value, error = scaled, scaled_slack
        if not constant_statistics:
            value = scaled - normal * average(scaled * normal)
            error = scaled_slack + reach * average(scaled_slack * reach)
            if self.centred:
                value -= average(scaled)
                error += average(scaled_slack)
        diff_src = Bounded(value * inverse, error * inverse + TINY)
        if parameter_axes is None:
            return (diff_src,)

        def total(x: Array) -> Array:
            return np.asarray(x.sum(parameter_axes, np.float64))

        error = slack(parameter_axes)
        diff_scale = Bounded(total(diff_dst.value * normal), total(error * reach) + TINY)
        return diff_src, diff_scale, Bounded(total(diff_dst.value), total(error) + TINY)


def through_relu(diff_dst: Array, before: Bounded) -> Bounded:
    """The gradient that a ReLU lets through. Within the error of zero it may go either way."""
    doubtful = np.abs(before.value) <= before.error
    return Bounded(diff_dst * (before.value > 0), np.abs(diff_dst) * doubtful)
