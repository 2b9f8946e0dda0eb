"""Where each element of a tensor lies in its buffer."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from benchpy.model.dtypes import DTYPES
from benchpy.model.shapes import Dims
from benchpy.model.tags import letter_tag, split_tag


class Layout(NamedTuple):
    """oneDNN's blocked format. Without `strides` it is opaque: only the library can read it."""

    dims: Dims
    dtype: str
    size: int  # bytes
    padded_dims: Dims = ()
    strides: Dims = ()  # in elements, between outer blocks
    blocks: tuple[tuple[int, int], ...] = ()  # (axis, size), slowest first
    offset: int = 0  # of a sub-memory: the elements before its first, which `size` leaves out

    @property
    def offset_bytes(self) -> int:
        return self.offset * DTYPES[self.dtype].bits // 8

    def at(self, offset: int) -> "Layout":
        """This layout as a sub-memory, whose size older libraries give as 0."""
        if not offset:
            return self
        return self._replace(offset=offset, size=self.size or self.element_bytes)

    def block(self, axis: int) -> int:
        return prod(size for blocked, size in self.blocks if blocked == axis)

    @property
    def element_bytes(self) -> int:
        """The bytes that elements, padding and gaps take. Any more hold compensation sums."""
        if 0 in self.dims:
            return 0
        outer = [size // self.block(axis) for axis, size in enumerate(self.padded_dims)]
        reach = [count * stride for count, stride in zip(outer, self.strides, strict=True)]
        inner = prod(size for _, size in self.blocks)
        return -(-max(inner, *reach) * DTYPES[self.dtype].bits // 8)

    @property
    def tag(self) -> str:
        if not self.strides:
            return "opaque"
        order = sorted(range(len(self.dims)), key=lambda axis: -self.strides[axis])
        outer = (chr(ord("A" if self.block(axis) > 1 else "a") + axis) for axis in order)
        return "".join((*outer, *(f"{size}{chr(ord('a') + axis)}" for axis, size in self.blocks)))


@lru_cache(maxsize=4096)
def layout_of_tag(dims: Dims, dtype: str, tag: str) -> Layout:
    outer, blocks = split_tag(letter_tag(tag, len(dims)))
    block = [prod(size for blocked, size in blocks if blocked == axis) for axis in range(len(dims))]
    padded = tuple(-(-size // step) * step for size, step in zip(dims, block, strict=True))
    strides = [0] * len(dims)
    stride = prod(block)
    for axis in reversed(outer):
        strides[axis] = stride
        stride *= max(1, padded[axis] // block[axis])
    size = -(-prod(padded) * DTYPES[dtype].bits // 8)
    return Layout(dims, dtype, size, padded, tuple(strides), tuple(blocks))


def layout_of_strides(dims: Dims, dtype: str, strides: Dims) -> Layout:
    """A plain layout, row-major without strides. The stride of an axis of size 1 is ignored."""
    if not strides:
        return layout_of_tag(dims, dtype, "abx")
    strides = tuple(stride if size > 1 else 1 for size, stride in zip(dims, strides, strict=True))
    layout = Layout(dims, dtype, 0, dims, strides)
    return layout._replace(size=layout.element_bytes)
