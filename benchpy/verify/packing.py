"""Moves values between logical arrays and a layout's bytes, with numpy alone.

All of it goes slab by slab, which stays in cache and needs no second copy of a large tensor.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.layout import Layout
from benchpy.model.shapes import Dims, Region, extents, whole_region
from benchpy.ref.storage import Array, decode, encode, numpy_type
from benchpy.verify.parallel import map_on_cores
from benchpy.verify.values import Values

POISON = 0xFF  # a NaN in every floating-point type that has one
_SLAB = 1 << 18  # elements, with the gaps between them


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
        return Geometry((), (), (), is_plain=False, has_padding=False, has_gaps=False)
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


class _Blocks(NamedTuple):
    """The whole blocks that hold a region, as a strided array of cells. A cell is an element."""

    region: Region  # theirs, in padded coordinates
    first: int  # the first cell
    shape: Dims
    strides: Dims

    @property
    def span(self) -> int:
        return 1 + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))

    def view(self, cells: Array, dtype: np.dtype[Any], first: int) -> Array:
        strides = [stride * dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, dtype, cells.data, first * dtype.itemsize, strides)


@lru_cache(maxsize=4096)
def _all_blocks(layout: Layout) -> _Blocks:
    form = geometry(layout)
    return _Blocks(whole_region(layout.padded_dims), 0, form.shape, form.strides)


def _blocks(layout: Layout, region: Region) -> _Blocks:
    form = geometry(layout)
    shape, first, covered = list(form.shape), 0, []
    for axis, part in enumerate(region):
        block = layout.block(axis)
        start, stop = part.start // block, -(-part.stop // block)
        shape[form.outer_axes[axis]] = stop - start
        first += start * layout.strides[axis]
        covered.append(slice(start * block, stop * block))
    return _Blocks(tuple(covered), first, tuple(shape), form.strides)


def _slabs(layout: Layout) -> Iterable[_Blocks]:
    """All blocks, a few at a time, in the order in which they lie in memory."""
    if layout.size <= _SLAB:
        return [_all_blocks(layout)] if 0 not in layout.dims else []
    order = sorted(range(len(layout.dims)), key=lambda axis: -layout.strides[axis])
    runs = []
    for axis in order:
        size = layout.padded_dims[axis]
        step = max(1, _SLAB // max(layout.strides[axis], 1)) * layout.block(axis)
        runs.append([slice(first, min(first + step, size)) for first in range(0, size, step)])
    places = [order.index(axis) for axis in range(len(order))]
    return (_blocks(layout, tuple(parts[i] for i in places)) for parts in product(*runs))


def _clipped(region: Region, dims: Dims) -> Region:
    pairs = zip(region, dims, strict=True)
    return tuple(slice(min(part.start, size), min(part.stop, size)) for part, size in pairs)


def regions_of(layout: Layout) -> Iterator[Region]:
    """Small regions that together hold each element once."""
    return (_clipped(slab.region, layout.dims) for slab in _slabs(layout))


def pack(raw: Array, layout: Layout, values: Values, cores: int = 1) -> None:
    """Stores `values`, which the type must hold exactly. Padding is zero and gaps are poison."""
    form, dtype = geometry(layout), numpy_type(layout.dtype)
    is_nibbles = DTYPES[layout.dtype].bits == 4
    if form.has_gaps or is_nibbles:
        raw.fill(POISON if form.has_gaps else 0)

    def store(slab: _Blocks) -> None:
        if form.has_padding:
            inside = values[_clipped(slab.region, layout.dims)]
            part = np.zeros(extents(slab.region), inside.dtype)
            part[whole_region(inside.shape)] = inside
        else:
            part = values[slab.region]
        if layout.dtype == "f4_e3m0":
            part = encode(part, layout.dtype)
        part = part.astype(dtype, copy=False).reshape(slab.shape)
        if not is_nibbles:
            slab.view(raw, dtype, slab.first)[...] = part
            return
        held = raw[slab.first // 2 : (slab.first + slab.span + 1) // 2]
        cells = np.stack((held & 15, held >> 4), axis=1).reshape(-1)
        slab.view(cells, dtype, slab.first % 2)[...] = part
        held[:] = cells[0::2] & 15 | cells[1::2] << 4

    # Two slabs of a 4-bit type may share a byte.
    for _ in map_on_cores(store, _slabs(layout), 1 if is_nibbles else cores):
        pass


class Unpacker:
    """Reads a buffer's values."""

    def __init__(self, raw: Array, layout: Layout):
        self.layout, self._raw = layout, raw

    def stored(self, region: Region = ()) -> Array:
        """The elements of a region, or all, in the type that they are stored in."""
        layout, dtype = self.layout, numpy_type(self.layout.dtype)
        whole = whole_region(layout.dims)
        region = region or whole
        blocks = _all_blocks(layout) if region == whole else _blocks(layout, region)
        if 0 in blocks.shape:
            return np.zeros(extents(region), dtype)
        if DTYPES[layout.dtype].bits > 4:
            part = blocks.view(self._raw, dtype, blocks.first)
        else:
            steps = zip(np.indices(blocks.shape, sparse=True), blocks.strides, strict=True)
            cells = np.asarray(blocks.first + sum(index * stride for index, stride in steps))
            halves = (cells & 1).astype(np.uint8) * np.uint8(4)
            part = (self._raw[cells >> 1] >> halves & 15).view(dtype)
        if not layout.blocks and blocks.region == region:
            return part
        pairs = zip(region, blocks.region, strict=True)
        inside = tuple(slice(own.start - held.start, own.stop - held.start) for own, held in pairs)
        return part.reshape(extents(blocks.region))[inside]

    def values(self, region: Region = ()) -> Array:
        return decode(self.stored(region), self.layout.dtype)

    def dirty_padding(self, may_be_nan: bool = False) -> tuple[int, Dims]:
        """How many padding elements are not zero, and the index of one."""
        layout, count, example = self.layout, 0, ()
        for slab in _slabs(layout):
            inside = _clipped(slab.region, layout.dims)
            for axis, part in enumerate(slab.region):
                if part.stop <= layout.dims[axis]:
                    continue
                beyond = slice(max(part.start, layout.dims[axis]), part.stop)
                region = (*inside[:axis], beyond, *slab.region[axis + 1 :])
                tail = self.stored(region)
                # e8m0 has no zero: its padding is judged by its bits.
                is_e8m0 = layout.dtype == "e8m0"
                dirty = tail.view(np.uint8) if is_e8m0 else decode(tail, layout.dtype)
                if may_be_nan:
                    dirty = np.where(np.isnan(dirty), 0, dirty)
                if found := int(np.count_nonzero(dirty)):
                    index = np.argwhere(dirty)[0] + [each.start for each in region]
                    count, example = count + found, example or tuple(index.tolist())
        return count, example


def gaps(layout: Layout) -> Iterator[tuple[slice, Array]]:
    """Runs of the buffer's bytes, each with a mask of those that belong to no element."""
    bits, done = DTYPES[layout.dtype].bits, 0
    for slab in _slabs(layout):
        first = slab.first * bits // 8
        yield from _unused(done, first)
        mask = _gap_mask(slab.shape, slab.strides, slab.span, bits, slab.first % 2)
        done = first + len(mask)
        yield slice(first, done), mask
    yield from _unused(done, layout.size)


def _unused(first: int, last: int) -> Iterator[tuple[slice, Array]]:
    for start in range(first, last, 4 * _SLAB):
        count = min(4 * _SLAB, last - start)
        yield slice(start, start + count), np.ones(count, bool)


@lru_cache(maxsize=8)
def _gap_mask(shape: Dims, strides: Dims, span: int, bits: int, half: int) -> Array:
    blocks = _Blocks((), 0, shape, strides)
    if bits > 4:
        mask = np.ones(span * bits // 8, np.uint8)
        blocks.view(mask, np.dtype(f"u{bits // 8}"), 0)[...] = 0
        return mask != 0
    mask = np.ones((half + span + 1) // 2 * 2, np.uint8)
    blocks.view(mask, mask.dtype, half)[...] = 0
    return (mask[0::2] & mask[1::2]) != 0
