"""The memory descriptor of oneDNN 1 and 2, which is a public struct."""

import ctypes
from ctypes import c_char, c_float, c_int, c_int64, c_uint64

from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Tensor
from benchpy.native.v2.enums2 import ENUMS

RUNTIME_DIM = -(2**63)
_Dims = c_int64 * 12


class Blocking(ctypes.Structure):
    _fields_ = (
        ("strides", _Dims),
        ("inner_nblks", c_int),
        ("inner_blks", _Dims),
        ("inner_idxs", _Dims),
    )


class Extra(ctypes.Structure):
    _fields_ = (
        ("flags", c_uint64),
        ("compensation_mask", c_int),
        ("scale_adjust", c_float),
        ("asymm_compensation_mask", c_int),  # reserved before 1.7
        ("reserved", c_char * 60),
    )


class MemoryDesc(ctypes.Structure):
    _fields_ = (
        ("ndims", c_int),
        ("dims", _Dims),
        ("data_type", c_int),
        ("padded_dims", _Dims),
        ("padded_offsets", _Dims),
        ("offset0", c_int64),
        ("format_kind", c_int),
        ("format_desc", Blocking),  # the largest member of a union
        ("extra", Extra),
    )


def describe(tensor: Tensor, data_type: int) -> MemoryDesc:
    """Fills in a tensor's descriptor. The library's own call knows only tags that have a name."""
    rank, unknown = len(tensor.dims), tensor.runtime_mask
    dims = [RUNTIME_DIM if unknown >> axis & 1 else n for axis, n in enumerate(tensor.dims)]
    result = MemoryDesc(rank, _Dims(*dims), data_type, _Dims(*dims))
    if tensor.tag == "any" and not tensor.strides:
        result.format_kind = ENUMS["format_kind_any"]
        return result
    result.format_kind, blocking = ENUMS["blocked"], result.format_desc
    if tensor.strides:
        blocking.strides[:rank] = tensor.strides
        return result
    layout = layout_of_tag(tensor.dims, tensor.dtype, tensor.tag)
    blocking.inner_nblks = len(layout.blocks)
    for i, block in enumerate(layout.blocks):
        blocking.inner_idxs[i], blocking.inner_blks[i] = block
    # Axes of size 1 tie, so the order comes from a tensor that has none.
    order = layout_of_tag((2**20,) * rank, tensor.dtype, tensor.tag).strides
    stride_is_known = True
    for axis in sorted(range(rank), key=order.__getitem__):
        blocking.strides[axis] = layout.strides[axis] if stride_is_known else RUNTIME_DIM
        if dims[axis] == RUNTIME_DIM:
            stride_is_known = False
        else:
            result.padded_dims[axis] = layout.padded_dims[axis]
    return result


def read(descriptor: MemoryDesc, dtype: str, size: int) -> Layout:
    rank, blocking = descriptor.ndims, descriptor.format_desc
    dims = tuple(descriptor.dims[:rank])
    if descriptor.format_kind != ENUMS["blocked"]:
        return Layout(dims, dtype, size)
    count = blocking.inner_nblks
    blocks = tuple(zip(blocking.inner_idxs[:count], blocking.inner_blks[:count], strict=True))
    padded, strides = tuple(descriptor.padded_dims[:rank]), tuple(blocking.strides[:rank])
    return Layout(dims, dtype, size, padded, strides, blocks).at(descriptor.offset0)
