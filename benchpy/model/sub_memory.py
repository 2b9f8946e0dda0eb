"""How a tensor that starts some elements into a buffer is described as part of a larger one."""

from itertools import pairwise
from math import prod
from typing import NamedTuple

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Skipped
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Tensor
from benchpy.model.shapes import Dims
from benchpy.model.tags import letter_tag, split_tag


class Parent(NamedTuple):
    tensor: Tensor
    corner: Dims  # of the sub-memory in it


def axes_in_memory(tensor: Tensor) -> list[int]:
    """The axes in the order in which they lie in memory, the slowest first."""
    if tensor.strides:
        return sorted(range(len(tensor.dims)), key=lambda axis: -tensor.strides[axis])
    return split_tag(letter_tag(tensor.tag, len(tensor.dims)))[0]


def parent_of(tensor: Tensor) -> Parent | None:
    """A larger tensor with the same strides, or None where only a flat one will do.

    Raises `Skipped` for an offset that oneDNN's API cannot give to that layout.
    """
    name, dims, offset = tensor.name, tensor.dims, tensor.offset
    if offset * DTYPES[tensor.dtype].bits % 8:
        raise Skipped(f"{name} is {tensor.dtype}, so its offset must be even")
    if 0 in dims or tensor.runtime_mask or tensor.encoding:
        raise Skipped(
            f"only a dense tensor of known, nonzero size has an offset, and {name} is none"
        )
    layout, order = layout_of_tag(dims, tensor.dtype, tensor.tag), axes_in_memory(tensor)
    strides = tensor.strides or layout.strides
    corner, rest = [0] * len(dims), offset
    moving = [axis for axis in order if dims[axis] > layout.block(axis)] or order[:1]
    shifted = moving[:1] if layout.blocks else moving
    for axis in shifted:
        steps, rest = divmod(rest, max(strides[axis], 1))
        corner[axis] = steps * layout.block(axis)
    larger = tuple(size + more for size, more in zip(dims, corner, strict=True))
    neighbours = pairwise(moving)
    overlaps = any(larger[inner] * strides[inner] > strides[outer] for outer, inner in neighbours)
    if not rest and (layout.blocks or not overlaps):
        return Parent(tensor._replace(dims=larger, offset=0), tuple(corner))
    is_dense = sum((dims[axis] - 1) * strides[axis] for axis in moving) + 1 == prod(dims)
    if layout.blocks or not is_dense:
        step = strides[moving[0]]
        raise Skipped(f"the layout of {name} has no offset of {offset}; try a multiple of {step}")
    return None
