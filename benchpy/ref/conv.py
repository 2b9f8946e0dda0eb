"""Convolution and its two gradients, as matrix products.

Activations are (batch, channels, *spatial) and weights (groups, out, in, *kernel).
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from benchpy.model.shapes import Window
from benchpy.ref.storage import Array
from benchpy.ref.windows import channels_first, channels_last, taps, windows

_PATCH_ELEMENTS = 1 << 22


def convolve(src: Array, wei: Array, window: Window) -> Array:
    groups, outputs, inputs = wei.shape[:3]
    dst = np.zeros((len(src), *(slide.result for slide in window), groups, outputs), src.dtype)
    if inputs == 1 and groups > 1:  # depthwise: too thin for a matrix product
        x = np.ascontiguousarray(channels_last(src))[..., None]
        by_tap = wei.reshape(groups, outputs, -1)
        for tap, source, result in taps(window):
            dst[result] += x[source] * by_tap[..., tap]
    else:
        matrix = wei.transpose(0, *range(3, wei.ndim), 2, 1).reshape(groups, -1, outputs)
        for images, patches in _patches(src, groups, window):
            np.matmul(patches, matrix, out=dst[images].reshape(-1, groups, outputs).swapaxes(0, 1))
    return channels_first(dst.reshape(*dst.shape[:-2], groups * outputs))


def convolve_transposed(dst: Array, wei: Array, window: Window) -> Array:
    """The gradient by the source, which is also deconvolution."""
    groups, outputs, inputs = wei.shape[:3]
    y = _by_group(dst, groups)
    src = np.zeros((len(dst), *(slide.source for slide in window), groups, inputs), dst.dtype)
    by_tap = wei.reshape(groups, outputs, inputs, -1)
    for tap, source, result in taps(window):
        part, matrix = y[result], np.ascontiguousarray(by_tap[..., tap])
        if outputs == 1:
            src[source] += part * matrix[:, 0]
        else:
            rows = part.reshape(-1, groups, outputs).swapaxes(0, 1) @ matrix
            src[source] += rows.swapaxes(0, 1).reshape(*part.shape[:-1], inputs)
    return channels_first(src.reshape(*src.shape[:-2], groups * inputs))


def correlate(src: Array, dst: Array, groups: int, window: Window) -> Array:
    """The gradient by the weights."""
    kernel = [slide.kernel for slide in window]
    outputs, inputs = dst.shape[1] // groups, src.shape[1] // groups
    wei = np.zeros((groups, outputs, prod(kernel) * inputs), src.dtype)
    for images, patches in _patches(src, groups, window):
        wei += (
            _by_group(dst[images], groups).reshape(-1, groups, outputs).transpose(1, 2, 0) @ patches
        )
    return np.moveaxis(wei.reshape(groups, outputs, *kernel, inputs), -1, 2)


def _by_group(x: Array, groups: int) -> Array:
    """(batch, *spatial, groups, channels of a group)"""
    x = np.ascontiguousarray(channels_last(x))
    return x.reshape(*x.shape[:-1], groups, x.shape[-1] // groups)


def _patches(src: Array, groups: int, window: Window) -> Iterator[tuple[slice, Array]]:
    """For a few images at a time: (groups, result positions, taps and channels)."""
    width = prod(slide.kernel for slide in window) * src.shape[1] // groups
    step = max(1, _PATCH_ELEMENTS // (prod(slide.result for slide in window) * width * groups))
    for first in range(0, len(src), step):
        images = slice(first, first + step)
        view = windows(_by_group(src[images], groups), window)
        by_group = view.transpose(view.ndim - 2, *range(view.ndim - 2), view.ndim - 1)
        yield images, by_group.reshape(groups, -1, width)
