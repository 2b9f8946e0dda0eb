"""Pooling, on arrays of (batch, channels, *spatial)."""

from functools import reduce
from math import prod

import numpy as np

from benchpy.model.shapes import Slide, Window
from benchpy.ref.bounded import TINY, ULP, Bounded, sum_error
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
    """Sums and maxima separate by axis. With the channels last, numpy's inner loops are long."""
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


def pool(alg: str, src: Array, window: Window) -> Bounded:
    if alg == "max":
        best, empty = _over_window(src, window, np.maximum), coverage(window) == 0
        if empty.any():  # the maximum of nothing is undefined
            return Bounded(np.where(empty, 0, best), np.where(empty, np.inf, 0))
        return Bounded(best)
    divisor, terms = _divisor(alg, window), prod(slide.kernel for slide in window)
    mass = _over_window(np.abs(src), window) / divisor
    mean = _over_window(src.astype(np.float64), window) / divisor
    return Bounded(mean, mass * (sum_error(terms) + 2 * ULP) + TINY)


def pool_gradient(
    alg: str, src: Array, diff_dst: Array, window: Window, ulp: float = ULP
) -> Bounded:
    """`ulp` is that of the type in which overlapping windows add up."""
    overlap = prod(min(s.kernel, s.result, -(-s.span // s.stride)) for s in window)
    share = sum_error(overlap - 1, ulp)
    if alg == "max":
        value, mass = _to_first_maxima(src, diff_dst, window)
        return Bounded(value, mass * share if share else 0.0)
    shares = diff_dst.astype(np.float64) / _divisor(alg, window)
    mass = _over_window(np.abs(shares), window, back=True)
    error = mass * (share + 3 * ULP) + TINY
    return Bounded(_over_window(shares, window, back=True), error)


def _to_first_maxima(src: Array, diff_dst: Array, window: Window) -> tuple[Array, Array]:
    """The sum of the gradients that reach each point, and of their magnitudes."""
    best = channels_last(_over_window(src, window, np.maximum))
    x = np.ascontiguousarray(channels_last(src))
    waiting = channels_last(diff_dst).copy()
    value, mass = np.zeros(x.shape), np.zeros_like(x)
    for _, source, result in taps(window):
        taken = waiting[result] * (x[source] == best[result])
        waiting[result] -= taken
        value[source] += taken
        mass[source] += np.abs(taken)
    return channels_first(value), channels_first(mass)
