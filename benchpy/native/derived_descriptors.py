"""Memory descriptors that the library derives from others: sub-memories, reshapes, permutations."""

import ctypes
from collections.abc import Callable
from math import prod
from typing import Any

from benchpy.model.errors import Refused, Unsupported
from benchpy.model.operation import Tensor
from benchpy.model.sub_memory import axes_in_memory, parent_of
from benchpy.native.library import int64s

# Calls submemory, reshape or permute_axes on a descriptor, and gives the new one.
Derive = Callable[..., int]


def derived(tensor: Tensor, describe: Callable[[Tensor], int], derive: Derive) -> int:
    """The descriptor of a tensor with an offset or a view. `describe` makes one without."""
    plain = tensor._replace(view=None)
    try:
        descriptor = _sub_memory(plain, describe, derive) if tensor.offset else describe(plain)
        if not tensor.view:
            return descriptor
        if tensor.view.permutation:
            return derive("permute_axes", descriptor, _ints(tensor.view.permutation))
        return derive("reshape", descriptor, len(tensor.view.dims), int64s(tensor.view.dims))
    except Refused as refusal:  # the API allows that for some layouts
        raise Unsupported(f"for the layout of {tensor.name}, {refusal}") from None


def _sub_memory(tensor: Tensor, describe: Callable[[Tensor], int], derive: Derive) -> int:
    if parent := parent_of(tensor):
        ends = int64s(tensor.dims), int64s(parent.corner)
        return derive("submemory", describe(parent.tensor), *ends)
    # A part of a vector, folded into the tensor's axes in the order that they have in memory.
    size, order = prod(tensor.dims), axes_in_memory(tensor)
    vector = tensor._replace(dims=(tensor.offset + size,), tag="a", strides=(), offset=0)
    part = derive("submemory", describe(vector), int64s((size,)), int64s((tensor.offset,)))
    folded = derive("reshape", part, len(order), int64s(tuple(tensor.dims[a] for a in order)))
    return derive("permute_axes", folded, _ints(tuple(order)))


def _ints(values: tuple[int, ...]) -> Any:
    return (ctypes.c_int * len(values))(*values)
