"""Sliding windows over arrays whose spatial axes follow the first: (batch, *spatial, ...)."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from benchpy.model.shapes import Window
from benchpy.ref.storage import Array

Index = tuple[slice, ...]


def windows(x: Array, window: Window, padding: float = 0) -> Array:
    """A view of `x` as (batch, *results, *taps, ...), with `padding` outside it."""
    rank = len(window)
    reach = [(slide.result - 1) * slide.stride + slide.span for slide in window]
    if any(slide.padding or slide.end_padding > 0 for slide in window):
        padded = np.full((len(x), *reach, *x.shape[1 + rank :]), padding, x.dtype)
        inside, kept = [slice(None)], [slice(None)]
        for slide, size in zip(window, reach, strict=True):
            first = min(max(slide.padding, 0), size)
            last = max(min(slide.padding + slide.source, size), first)
            inside.append(slice(first, last))
            kept.append(slice(first - slide.padding, last - slide.padding))
        padded[tuple(inside)] = x[tuple(kept)]
        x = padded
    steps = list(zip(window, x.strides[1:], strict=False))
    shape = len(x), *(s.result for s in window), *(s.kernel for s in window), *x.shape[1 + rank :]
    strides = (
        x.strides[0],
        # A step that is never taken may be too large for numpy.
        *(slide.stride * step if slide.result > 1 else 0 for slide, step in steps),
        *((slide.dilation + 1) * step if slide.kernel > 1 else 0 for slide, step in steps),
        *x.strides[1 + rank :],
    )
    return as_strided(x, shape, strides, writeable=False)


def taps(window: Window) -> Iterator[tuple[int, Index, Index]]:
    """The flat index of each tap that meets the source, and the positions that it joins."""
    per_axis = []
    for axis, slide in enumerate(window):
        joins, step = [], prod(later.kernel for later in window[axis + 1 :])
        for tap in range(slide.kernel):
            if at := slide.positions(tap):
                first = at.start * slide.stride + tap * (slide.dilation + 1) - slide.padding
                source = slice(first, first + (len(at) - 1) * slide.stride + 1, slide.stride)
                joins.append((tap * step, source, slice(at.start, at.stop)))
        per_axis.append(joins)
    for combination in product(*per_axis):
        offsets, sources, results = zip(*combination, strict=True)
        yield sum(offsets), (slice(None), *sources), (slice(None), *results)


def channels_last(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def channels_first(x: Array) -> Array:
    return x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1))
