"""Memory descriptors and objects of sparse and grouped tensors."""

import ctypes
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import accumulate

from benchpy.model.errors import Unsupported
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Tensor
from benchpy.model.sparse import Sparse, index_name
from benchpy.native.api import Api
from benchpy.native.library import Library, Prototype, int64s

_PROTOTYPES = {
    "memory_desc_create_with_csr_encoding": Prototype("pipilii", since="3.9"),
    "memory_desc_create_with_coo_encoding": Prototype("pipili", since="3.9"),
    "memory_desc_create_with_packed_encoding": Prototype("pipil", since="3.9"),
    "memory_desc_create_with_grouped_encoding": Prototype("pipiili"),
}
_ALIGNMENT = 64


def require(library: Library, encoding: Sparse) -> None:
    """Raises `Unsupported` unless the library has the encoding."""
    library.declare(_PROTOTYPES)
    if encoding.kind == "grouped" and not library.has(_creator(encoding)):
        raise Unsupported("grouped matmul needs a build with ONEDNN_EXPERIMENTAL_GROUPED_MEMORY")
    library.function(_creator(encoding))


def descriptor(api: Api, owner: ExitStack, tensor: Tensor) -> int:
    encoding, s32 = tensor.encoding, api.enum("s32")
    shape = len(encoding.dims), int64s(encoding.dims), api.enum(tensor.dtype)
    rest = {
        "csr": (encoding.entries, s32, s32),
        "coo": (encoding.entries, s32),
        "packed": (encoding.entries,),
        "grouped": (encoding.axis, encoding.entries, s32),
    }[encoding.kind]
    return api.library.create(owner, "memory_desc_destroy", _creator(encoding), *shape, *rest)


def layout(library: Library, descriptor: int, tensor: Tensor) -> Layout:
    if tensor.encoding.kind == "packed":
        return Layout(tensor.dims, tensor.dtype, _packed_offsets(library, descriptor)[-1])
    return layout_of_tag(tensor.dims, tensor.dtype, "ba" if tensor.encoding.axis else "abx")


def memory(
    api: Api, owner: ExitStack, tensor: Tensor, descriptor: int, addresses: Mapping[str, int]
) -> int:
    start = addresses[tensor.name]
    if tensor.encoding.kind == "packed":
        buffers = [start + offset for offset in _packed_offsets(api.library, descriptor)[:-1]]
    else:
        indices = (index_name(tensor.name, buffer) for buffer in (1, 2))
        buffers = [start, *(addresses[name] for name in indices if name in addresses)]
    handles = (ctypes.c_void_p * len(buffers))(*buffers)
    arguments = descriptor, api.engine, len(buffers), handles
    return api.library.create(owner, "memory_destroy", "memory_create_v2", *arguments)


def _creator(encoding: Sparse) -> str:
    return f"memory_desc_create_with_{encoding.kind}_encoding"


def _packed_offsets(library: Library, descriptor: int) -> list[int]:
    """Where each of the three buffers starts within one allocation, and where the last ends."""
    sizes = (library.function("memory_desc_get_size_v2")(descriptor, i) for i in range(3))
    return [0, *accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes)]
