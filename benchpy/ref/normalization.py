"""Batch, group, layer and RMS normalization: one formula over different axes.

The bounds are written out, not run through `Bounded`'s operators. That takes a third of the
passes over memory, and lets kernels fold the mean into the shift, where errors are a share of
|src| + |mean| and not of their difference.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from benchpy.ref.bounded import TINY, ULP, Bounded, drift, sum_error
from benchpy.ref.storage import Array

# A root, a reciprocal, a difference, two products and a sum.
_STEPS = 6 * ULP
_SHORT_SUM = 4096


class Normalization(NamedTuple):
    """The formula. All its arrays have one rank, and broadcast against the source."""

    axes: tuple[int, ...]  # those that the statistics are taken over
    eps: float
    centred: bool = True  # RMS normalization takes the mean as zero
    of_integers: bool = False  # accepted for older callers; the bounds hold for any terms
    # Where the data is built so that all but this many terms of a statistic add up exactly.
    inexact_terms: int | None = None
    may_drift: bool = True  # false where the roundings of the gradients' sums have no common sign

    def statistics(self, src: Array) -> tuple[Bounded, Bounded]:
        """The mean and the variance."""
        terms = prod(src.shape[axis] for axis in self.axes)
        share, one_way = sum_error(terms), drift(terms)
        if self.inexact_terms is not None:
            share, one_way = self.inexact_terms * ULP, 0
        mean = Bounded(np.zeros((1,) * src.ndim))
        if self.centred:
            mass = np.abs(src).mean(self.axes, np.float64, keepdims=True)
            value = src.mean(self.axes, np.float64, keepdims=True)
            mean = Bounded(value, (share + 2 * ULP) * mass + one_way * np.abs(value) + TINY)
        deviations = src - mean.value
        variance = np.square(deviations, out=deviations).mean(self.axes, keepdims=True)
        rounding = (sum_error(terms) + drift(terms)) * variance
        if self.inexact_terms is not None:
            # A mean that is off moves each square off the grid on which they add up exactly.
            rounding = np.minimum(rounding, share * variance + 4 * mean.error * np.sqrt(variance))
        return mean, Bounded(variance, rounding + 5 * ULP * variance + mean.error**2 + TINY)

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
        slices: float = 1,
    ) -> tuple[Bounded, ...]:
        """The gradient of the source; with the axes that they serve, of the scale and shift too.

        Those two are shares of sums over so many `slices` like this one.
        """
        mean, inverse = statistics[0], (statistics[1].astype(np.float64) + self.eps) ** -0.5
        normal = (src - mean.astype(np.float64)) * inverse
        reach = (np.abs(src) + np.abs(mean)) * inverse.astype(src.dtype)
        size = np.abs(diff_dst.value)

        def count(axes: tuple[int, ...]) -> Any:
            """The terms of each sum over `axes`. In a long one, those that are 0 are left out."""
            terms = prod(src.shape[axis] for axis in axes)
            if terms * slices <= _SHORT_SUM:
                return terms
            return np.count_nonzero(size + diff_dst.error, axes, keepdims=True)

        def slack(terms: Any) -> Array:
            """What each term of a sum adds to its error."""
            return size * np.asarray(sum_error(terms) + 2 * _STEPS, size.dtype) + diff_dst.error

        def drifted(terms: Any, value: Array) -> Array | float:
            return drift(terms) * np.abs(value) if self.may_drift else 0.0

        def average(x: Array) -> Array:
            return np.asarray(x.mean(self.axes, np.float64, keepdims=True)).astype(x.dtype)

        terms = 1 if constant_statistics else count(self.axes)
        scaled, scaled_slack = diff_dst.wide * scale, slack(terms) * np.abs(scale)
        value, error = scaled, scaled_slack
        if not constant_statistics:
            along = average(scaled * normal)
            value = scaled - normal * along
            error = scaled_slack + reach * (average(scaled_slack * reach) + drifted(terms, along))
            if self.centred:
                level = average(scaled)
                value -= level
                error += average(scaled_slack) + drifted(terms, level)
        diff_src = Bounded(value * inverse, error * inverse + TINY)
        if parameter_axes is None:
            return (diff_src,)
        terms = count(parameter_axes) * slices
        error = slack(terms)

        def total(x: Array, errors: Array) -> Bounded:
            sums, bounds = (y.sum(parameter_axes, np.float64, keepdims=True) for y in (x, errors))
            bounds = bounds + drifted(terms, sums) + TINY
            return Bounded(sums.squeeze(parameter_axes), bounds.squeeze(parameter_axes))

        return diff_src, total(diff_dst.value * normal, error * reach), total(diff_dst.value, error)


def through_relu(diff_dst: Array, before: Bounded) -> Bounded:
    """The gradient that a ReLU lets through. Within the error of zero it may go either way."""
    doubtful = np.abs(before.value) <= before.error
    passed = np.where(np.isnan(before.value), np.nan, diff_dst * (before.value > 0))
    return Bounded(passed, np.abs(diff_dst) * doubtful)
