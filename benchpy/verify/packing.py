"""Moves values between logical arrays and a layout's bytes, with numpy alone."""

from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.layout import Layout
from benchpy.model.shapes import Dims
from benchpy.ref.storage import Array, decode, encode, numpy_type

POISON = 0xFF  # a NaN in every floating-point type that has one
_SLAB = 1 << 18  # elements moved at a time, to stay in cache


class Geometry(NamedTuple):
    shape: Dims  # each axis split into its outer part and its blocks
    strides: Dims  # of that shape, in elements
    outer_axes: Dims  # where each logical axis starts in that shape
    is_plain: bool  # numpy can place the elements: no compensation sums, and not opaque
    has_padding: bool
    has_gaps: bool


@lru_cache(maxsize=4096)
def geometry(layout: Layout) -> Geometry:
    if not layout.strides:
        return Geometry((), (), (), False, False, False)
    sizes = [size for _, size in layout.blocks]
    inner = [(axis, size, prod(sizes[i + 1 :])) for i, (axis, size) in enumerate(layout.blocks)]
    parts: list[tuple[int, int]] = []
    outer_axes = []
    for axis, size in enumerate(layout.padded_dims):
        outer_axes.append(len(parts))
        parts.append((size // layout.block(axis), layout.strides[axis]))
        parts += [(size, stride) for blocked, size, stride in inner if blocked == axis]
    shape, strides = zip(*parts, strict=True)
    dense_bytes = -(-prod(layout.padded_dims) * DTYPES[layout.dtype].bits // 8)
    is_plain = layout.size <= layout.element_bytes
    has_gaps = is_plain and layout.size > dense_bytes
    has_padding = layout.padded_dims != layout.dims
    return Geometry(shape, strides, tuple(outer_axes), is_plain, has_padding, has_gaps)


def _cells(raw: Array, layout: Layout) -> Array:
    """The buffer with whole bytes for each element: a copy only for 4-bit types."""
    if DTYPES[layout.dtype].bits > 4:
        return raw
    return np.stack((raw & 15, raw >> 4), axis=1).reshape(-1)


def _view(cells: Array, layout: Layout, dtype: np.dtype[Any]) -> Array:
    form = geometry(layout)
    strides = [stride * dtype.itemsize for stride in form.strides]
    return np.ndarray(form.shape, dtype, cells.data, 0, strides)


def _slabs(layout: Layout) -> Iterator[tuple[slice, slice]]:
    """Runs of the first axis, in outer blocks and in elements."""
    block, count = layout.block(0), geometry(layout).shape[0]
    step = max(1, _SLAB // (block * prod(layout.padded_dims[1:])))
    for first in range(0, count, step):
        yield slice(first, first + step), slice(first * block, (first + step) * block)


def pack(raw: Array, layout: Layout, values: Array) -> None:
    """Stores `values`, which the type must hold exactly. Padding is zero and gaps are poison."""
    if not values.size:
        return
    form, dtype = geometry(layout), numpy_type(layout.dtype)
    is_nibbles = DTYPES[layout.dtype].bits == 4
    cells = np.zeros(2 * len(raw), np.uint8) if is_nibbles else raw
    if form.has_gaps:
        cells.fill(POISON)
    view = _view(cells, layout, dtype)
    for blocks, rows in _slabs(layout):
        target, part = view[blocks], values[rows]
        if form.has_padding:
            padded = np.zeros((len(target) * layout.block(0), *layout.padded_dims[1:]), part.dtype)
            padded[tuple(map(slice, part.shape))] = part
            part = padded
        if layout.dtype == "f4_e3m0":
            part = encode(part, layout.dtype)
        target[...] = part.astype(dtype, copy=False).reshape(target.shape)
    if is_nibbles:
        raw[:] = cells[0::2] & 15 | cells[1::2] << 4


class Unpacker:
    """Reads a buffer's values."""

    def __init__(self, raw: Array, layout: Layout):
        self.layout = layout
        self._view = _view(_cells(raw, layout), layout, numpy_type(layout.dtype))

    def stored(self, axis: int = 0, first: int = 0, last: int | None = None) -> Array:
        """The elements `first:last` along `axis`, in the type that they are stored in."""
        layout, block = self.layout, self.layout.block(axis)
        last = layout.dims[axis] if last is None else min(last, layout.dims[axis])
        before = (slice(None),) * geometry(layout).outer_axes[axis]
        part = self._view[(*before, slice(first // block, -(-last // block)))]
        if not layout.blocks and layout.dims == layout.padded_dims:
            return part
        shape = *layout.padded_dims[:axis], -1, *layout.padded_dims[axis + 1 :]
        index = list(map(slice, layout.dims))
        index[axis] = slice(first % block, first % block + last - first)
        return part.reshape(shape)[tuple(index)]

    def values(self, axis: int = 0, first: int = 0, last: int | None = None) -> Array:
        return decode(self.stored(axis, first, last), self.layout.dtype)

    def dirty_padding(self) -> tuple[int, Dims]:
        """How many padding elements are not zero, and the index of one."""
        layout, count, example = self.layout, 0, ()
        for axis, (size, padded_size) in enumerate(
            zip(layout.dims, layout.padded_dims, strict=True)
        ):
            if size == padded_size:
                continue
            block, before = layout.block(axis), (slice(None),) * geometry(layout).outer_axes[axis]
            shape = *layout.padded_dims[:axis], -1, *layout.padded_dims[axis + 1 :]
            tail = self._view[(*before, slice(size // block, None))].reshape(shape)
            tail = tail[(*map(slice, layout.dims[:axis]), slice(size % block, None))]
            # e8m0 has no zero: its padding is judged by its bits.
            dirty = tail.view(np.uint8) if layout.dtype == "e8m0" else decode(tail, layout.dtype)
            if found := int(np.count_nonzero(dirty)):
                index = np.argwhere(dirty)[0]
                index[axis] += size
                count, example = count + found, example or tuple(index.tolist())
        return count, example


@lru_cache(maxsize=8)
def gap_bytes(layout: Layout) -> Array:
    """A mask of the bytes that belong to no element, not even a padding one."""
    width = numpy_type(layout.dtype).itemsize
    mask = np.ones(len(_cells(np.empty(layout.size, np.uint8), layout)), np.uint8)
    _view(mask, layout, np.dtype(f"u{width}"))[...] = 0
    gaps = mask != 0
    return gaps[0::2] & gaps[1::2] if len(mask) > layout.size else gaps
