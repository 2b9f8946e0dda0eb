"""Pooling, on arrays of (batch, channels, *spatial)."""

from functools import reduce
from math import prod

import numpy as np

from benchpy.model.shapes import Slide, Window
from benchpy.ref.bounded import TINY, ULP, Bounded, rounding_of_sum
from benchpy.ref.storage import Array
from benchpy.ref.windows import channels_first, channels_last, taps


def slide_over(
    x: Array, axis: int, slide: Slide, combine: np.ufunc = np.add, back: bool = False
) -> Array:
    """Combines each window along one axis or, going `back`, all the windows that hold a point."""
    x = x.swapaxes(1, axis)
    shape = len(x), slide.source if back else slide.result, *x.shape[2:]
    out = np.full_like(x, -np.inf if combine is np.maximum else 0, shape=shape)
    for _, source, result in taps((slide,)):
        read, written = (result, source) if back else (source, result)
        combine(out[written], x[read], out=out[written])
    return out.swapaxes(1, axis)


def _over_window(x: Array, window: Window, combine: np.ufunc = np.add, back: bool = False) -> Array:
    """Combines each window axis by axis, with the channels last for numpy's longest loops."""
    x = np.ascontiguousarray(channels_last(x))
    for axis, slide in enumerate(window, 1):
        x = slide_over(x, axis, slide, combine, back)
    return channels_first(x)


def coverage(window: Window) -> Array:
    """For each result position, how many taps fall on the source."""
    per_axis = (slide_over(np.ones((1, slide.source)), 1, slide)[0] for slide in window)
    return reduce(np.multiply.outer, per_axis)


def _divisor(alg: str, window: Window) -> Array | int:
    return coverage(window) if alg == "avg_np" else prod(slide.kernel for slide in window)


def pool(alg: str, src: Array, window: Window, sums_exactly: bool = False) -> Bounded:
    if alg == "max":
        best, empty = _over_window(src, window, np.maximum), coverage(window) == 0
        if empty.any():  # the maximum of nothing is undefined
            return Bounded(np.where(empty, 0, best), np.where(empty, np.inf, 0))
        return Bounded(best)
    divisor, terms = _divisor(alg, window), prod(slide.kernel for slide in window)
    if sums_exactly:
        mean = _over_window(src, window).astype(np.float64) / divisor
        return Bounded(mean, np.abs(mean) * (2 * ULP) + TINY)
    mass = _over_window(np.abs(src), window) / divisor
    mean = _over_window(src.astype(np.float64), window) / divisor
    return Bounded(mean, rounding_of_sum(terms, mass, mean) + 2 * ULP * mass + TINY)


def overlap(window: Window) -> int:
    """The most windows that hold one point."""
    return prod(min(s.kernel, s.result, -(-s.span // s.stride)) for s in window)


def pool_gradient(
    alg: str, src: Array, diff_dst: Array, window: Window, ulp: float = ULP
) -> Bounded:
    """The source's gradient. `ulp` is that of the type in which overlapping windows add up."""
    if alg == "max":
        value, mass, terms = _to_first_maxima(src, diff_dst, window)
        if terms.max(initial=0) <= 1:
            return Bounded(value)
        return Bounded(value, rounding_of_sum(np.maximum(terms - 1, 0), mass, value, ulp))
    shares = diff_dst.astype(np.float64) / _divisor(alg, window)
    value, mass = (_over_window(x, window, back=True) for x in (shares, np.abs(shares)))
    additions: Array | int = overlap(window) - 1
    if additions and (ulp > ULP or not diff_dst.all()):  # adding 0 is exact
        additions = np.maximum(_over_window((diff_dst != 0).astype("f"), window, back=True) - 1, 0)
    return Bounded(value, rounding_of_sum(additions, mass, value, ulp) + 3 * ULP * mass + TINY)


def tied_maxima(src: Array, window: Window) -> Array:
    """A mask of the points that share the maximum of some window with another point."""
    best, x = channels_last(_over_window(src, window, np.maximum)), channels_last(src)
    winners, is_tied = np.zeros(best.shape, int), np.zeros(x.shape, bool)
    for _, source, result in taps(window):
        winners[result] += x[source] == best[result]
    for _, source, result in taps(window):
        is_tied[source] |= (x[source] == best[result]) & (winners[result] > 1)
    return channels_first(is_tied)


def _to_first_maxima(src: Array, diff_dst: Array, window: Window) -> tuple[Array, Array, Array]:
    """The sum of the gradients that reach each point, of their magnitudes, and their number."""
    best = channels_last(_over_window(src, window, np.maximum))
    x = np.ascontiguousarray(channels_last(src))
    # A window with a NaN has no maximum, so its gradient may go to any of its points.
    waiting = np.where(np.isnan(best), np.nan, channels_last(diff_dst))
    value, mass, terms = np.zeros(x.shape), np.zeros_like(x), np.zeros_like(x)
    for _, source, result in taps(window):
        taken = waiting[result] * (x[source] == best[result])
        waiting[result] -= taken
        value[source] += taken
        mass[source] += np.abs(taken)
        terms[source] += taken != 0
    return channels_first(value), channels_first(mass), channels_first(terms)
