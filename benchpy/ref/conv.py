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
_LEAST_POSITIONS = 128  # of an image that is worth a matrix product of its own


def convolve(src: Array, wei: Array, window: Window) -> Array:
    groups, outputs, inputs = wei.shape[:3]
    if inputs > 1 and _is_large_and_pointwise(window):
        return _convolve_pointwise(src, wei, window)
    dst = np.zeros((len(src), *(slide.result for slide in window), groups, outputs), src.dtype)
    # A depthwise convolution is too thin for a matrix product.
    if (inputs == 1 and groups > 1) or _patches_are_too_large(src, window):
        x, by_tap = _by_group(src, groups), wei.reshape(groups, outputs, inputs, -1)
        for tap, source, result in taps(window):
            dst[result] += _times(x[source], by_tap[..., tap].swapaxes(1, 2))
        _add_products_with_padding(dst, wei, 2)
    else:
        matrix = wei.transpose(0, *range(3, wei.ndim), 2, 1).reshape(groups, -1, outputs)
        for images, patches in _patches(src, groups, window):
            np.matmul(patches, matrix, out=dst[images].reshape(-1, groups, outputs).swapaxes(0, 1))
    return channels_first(dst.reshape(*dst.shape[:-2], groups * outputs))


def _is_large_and_pointwise(window: Window) -> bool:
    if prod(slide.result for slide in window) < _LEAST_POSITIONS:
        return False
    return all(
        slide.kernel == 1 and slide.padding == 0 and slide.end_padding <= 0 for slide in window
    )


def _convolve_pointwise(src: Array, wei: Array, window: Window) -> Array:
    """Multiplies each image as it lies in memory, which spares two transpositions."""
    groups, outputs, inputs = wei.shape[:3]
    _, taken, _ = next(taps(window))
    x = channels_first(channels_last(src)[taken])
    positions = x.shape[2:]
    dst = wei.reshape(groups, outputs, inputs) @ x.reshape(len(x), groups, inputs, prod(positions))
    return dst.reshape(len(x), groups * outputs, *positions)


def convolve_transposed(dst: Array, wei: Array, window: Window) -> Array:
    """The gradient by the source, which is also deconvolution."""
    groups, outputs, inputs = wei.shape[:3]
    y = _by_group(dst, groups)
    src = np.zeros((len(dst), *(slide.source for slide in window), groups, inputs), dst.dtype)
    by_tap = wei.reshape(groups, outputs, inputs, -1)
    for tap, source, result in taps(window):
        src[source] += _times(y[result], by_tap[..., tap])
    _add_products_with_padding(src, wei, 1)
    return channels_first(src.reshape(*src.shape[:-2], groups * inputs))


def correlate(src: Array, dst: Array, groups: int, window: Window) -> Array:
    """The gradient by the weights."""
    kernel = [slide.kernel for slide in window]
    outputs, inputs = dst.shape[1] // groups, src.shape[1] // groups
    if _patches_are_too_large(src, window):
        x, y = _by_group(src, groups), _by_group(dst, groups)
        by_tap = np.zeros((groups, outputs, inputs, prod(kernel)), src.dtype)
        for tap, source, result in taps(window):
            rows = y[result].reshape(-1, groups, outputs).transpose(1, 2, 0)
            by_tap[..., tap] = rows @ x[source].reshape(-1, groups, inputs).swapaxes(0, 1)
        return by_tap.reshape(groups, outputs, inputs, *kernel)
    wei = np.zeros((groups, outputs, prod(kernel) * inputs), src.dtype)
    for images, patches in _patches(src, groups, window):
        wei += (
            _by_group(dst[images], groups).reshape(-1, groups, outputs).transpose(1, 2, 0) @ patches
        )
    return np.moveaxis(wei.reshape(groups, outputs, *kernel, inputs), -1, 2)


def _times(x: Array, matrices: Array) -> Array:
    """(..., groups, rows) times a matrix for each group."""
    groups, rows, columns = matrices.shape
    if rows == 1:
        return x * matrices[:, 0]
    result = x.reshape(-1, groups, rows).swapaxes(0, 1) @ np.ascontiguousarray(matrices)
    return result.swapaxes(0, 1).reshape(*x.shape[:-1], columns)


def _add_products_with_padding(result: Array, wei: Array, summed_axis: int) -> None:
    """Adds the terms on padding. A loop over taps omits them, but with a NaN they are not 0."""
    if np.isnan(wei).any():
        result += 0 * wei.sum((summed_axis, *range(3, wei.ndim)))


def _patches_are_too_large(src: Array, window: Window) -> bool:
    """Whether the patches of one image, or that image with its padding, are too large."""
    return src.shape[1] * _patch_positions(window) > _PATCH_ELEMENTS


def _patch_positions(window: Window) -> int:
    padded = prod((slide.result - 1) * slide.stride + slide.span for slide in window)
    return max(padded, prod(slide.result * slide.kernel for slide in window))


def _by_group(x: Array, groups: int) -> Array:
    """Rearranges activations as (batch, *spatial, groups, channels of a group)."""
    x = np.ascontiguousarray(channels_last(x))
    return x.reshape(*x.shape[:-1], groups, x.shape[-1] // groups)


def _patches(src: Array, groups: int, window: Window) -> Iterator[tuple[slice, Array]]:
    """Yields a few images' patches at a time, as (groups, result positions, taps and channels)."""
    width = prod(slide.kernel for slide in window) * src.shape[1] // groups
    step = max(1, _PATCH_ELEMENTS // (_patch_positions(window) * src.shape[1]))
    for first in range(0, len(src), step):
        images = slice(first, first + step)
        view = windows(_by_group(src[images], groups), window)
        by_group = view.transpose(view.ndim - 2, *range(view.ndim - 2), view.ndim - 1)
        yield images, by_group.reshape(groups, -1, width)
