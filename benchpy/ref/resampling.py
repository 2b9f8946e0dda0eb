"""Resampling, one spatial axis after another, on arrays of (batch, channels, *spatial)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from benchpy.model.shapes import Dims
from benchpy.ref.bounded import TINY, ULP, Bounded, drift, sum_error, sums_exactly
from benchpy.ref.storage import Array


def _neighbours(alg: str, source: int, result: int) -> tuple[list[Array], list[Array], Array]:
    """The source indices of each result position, their weights, and the weights' error.

    Pixel centres are aligned. Kernels work the position out in f32, and the weights inherit
    its error.
    """
    numerators = (2 * np.arange(result) + 1) * source
    if alg == "nearest":
        return [numerators // (2 * result)], [np.ones(result)], np.zeros(result)
    position = (numerators - result) / (2 * result)
    left = np.floor(position).astype(int)
    indices = [left.clip(0), (left + 1).clip(max=source - 1)]
    return indices, [1 - (position - left), position - left], ULP * (position + 2)


def _gather(axis: int, indices: Sequence[Array], x: Array, weights: Sequence[Array]) -> Array:
    left, right = (x.take(i, axis) * w for i, w in zip(indices, weights, strict=True))
    return np.asarray(left + right)


def _scatter(
    axis: int, indices: Sequence[Array], size: int, x: Array, weights: Sequence[Array]
) -> Array:
    out = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]))
    for index, weight in zip(indices, weights, strict=True):
        targets, starts = np.unique(index, return_index=True)  # the indices never fall
        sums = np.add.reduceat(x * weight, starts, axis)
        out.swapaxes(0, axis)[targets] += sums.swapaxes(0, axis)
    return out


def resample(alg: str, x: Array, sources: Dims, results: Dims, back: bool = False) -> Bounded:
    """Resamples from `sources` to `results`, or takes a gradient on its way `back`."""
    if alg == "nearest" and not back:
        for axis, sizes in enumerate(zip(sources, results, strict=True), 2):
            x = x.take(_neighbours(alg, *sizes)[0][0], axis)
        return Bounded(x)
    terms = 1
    for source, result in zip(sources, results, strict=True):
        if alg == "linear":
            terms *= 2
        if back:
            terms *= -(-result // source)
    # Kernels multiply the weights of all axes, and add the products in one sum.
    mass = np.abs(x)
    is_exact = alg == "nearest" and sums_exactly(mass.max(initial=0) * np.float64(terms), x)
    error = mass * (sum_error(terms) + len(sources) * ULP)
    for axis, (source, result) in reversed(list(enumerate(zip(sources, results, strict=True), 2))):
        indices, weights, slack = _neighbours(alg, source, result)
        along = (-1, *[1] * (x.ndim - 1 - axis))
        weights = [weight.reshape(along) for weight in weights]
        move = partial(_scatter, axis, indices, source) if back else partial(_gather, axis, indices)
        if not is_exact:
            error = move(error, weights)
        if alg == "linear":
            error += move(mass, [slack.reshape(along)] * 2)
            mass = move(mass, weights) if axis > 2 else mass
        x = move(x, weights)
    return Bounded(x) if is_exact else Bounded(x, error + drift(terms) * np.abs(x) + TINY)


def nearest_ties(sources: Dims, results: Dims, back: bool = False) -> Array:
    """A mask of the positions that depend on a point halfway between two sources."""
    mask = np.zeros((), bool)
    for source, result in zip(sources, results, strict=True):
        nearest, rest = np.divmod((2 * np.arange(result) + 1) * source, 2 * result)
        is_tie = rest == 0
        if back:
            is_tie = np.isin(np.arange(source), [nearest[is_tie] - 1, nearest[is_tie]])
        mask = np.logical_or.outer(mask, is_tie)
    return mask
