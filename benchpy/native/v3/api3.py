"""The oneDNN 3 API: opaque memory descriptors and `*_primitive_desc_create`."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from benchpy.model.compensation import Compensation
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Skipped
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Operation, Passing, Tensor
from benchpy.model.sparse import Sparse
from benchpy.model.status import SkipCause
from benchpy.model.tags import letter_tag
from benchpy.native import enums, signatures
from benchpy.native.api import Api, creator_prototype
from benchpy.native.constants import Constant
from benchpy.native.derived_descriptors import derived
from benchpy.native.library import LAST_IMPL_REACHED, Library, Prototype, int64s
from benchpy.native.signatures import ARGUMENT_TYPES, SIGNATURES, creator
from benchpy.native.v3 import attributes3, compensation, sparse

RUNTIME_DIM = -(2**63)
_MOST_KEPT = 4096
_ENUMS = {
    **{name: Constant(value, f"dnnl_{name}") for name, value in enums.ENUMS.items()},
    **{name: Constant(n, f"{n} /* {name} */") for name, n in enums.INTERNAL_ENUMS.items()},
    "undef": Constant(0, "dnnl_data_type_undef"),
}
_DTYPE_NAMES = {enums.ENUMS[name]: name for name in DTYPES}

PROTOTYPES = {
    "memory_desc_create_with_tag": Prototype("pipii"),
    "memory_desc_create_with_string_tag": Prototype("pipis", is_in_header=False),
    "memory_desc_create_with_strides": Prototype("pipip"),
    "memory_desc_create_host_scalar": Prototype("pi", since="3.10"),
    "memory_desc_create_submemory": Prototype("pppp"),
    "memory_desc_reshape": Prototype("ppip"),
    "memory_desc_permute_axes": Prototype("ppp"),
    "memory_desc_destroy": Prototype("p"),
    "memory_desc_query": Prototype("pip"),
    "memory_desc_get_size": Prototype("p", "z"),
    "memory_desc_get_size_v2": Prototype("pi", "z", since="3.9"),
    "memory_create_v2": Prototype("pppip", since="3.9"),
    "memory_create_host_scalar": Prototype("ppp", since="3.10"),
    "primitive_desc_next_impl": Prototype("p"),
    **{
        creator(kind): creator_prototype((*names, "attributes"), signatures.SINCE.get(kind, ""))
        for kind, names in SIGNATURES.items()
    },
}


class Api3(Api):
    def __init__(self, library: Library):
        library.declare(PROTOTYPES | attributes3.PROTOTYPES)
        super().__init__(library)
        self._number, self._offset = ctypes.c_int(), ctypes.c_int64()
        self._kept: dict[tuple[object, ...], int] = {}
        self._array = ctypes.POINTER(ctypes.c_int64)()

    def enum(self, name: str) -> int:
        if name in enums.SINCE:
            self.library.require(enums.SINCE[name], name)
        return _ENUMS[name]

    def descriptor(self, owner: ExitStack, tensor: Tensor) -> int:
        """A memory descriptor. Plain ones recur across a sweep, so a few thousand are kept."""
        if tensor.offset or tensor.view or tensor.encoding or tensor.runtime_mask:
            return self._descriptor(owner, tensor)
        key = tensor.dims, tensor.dtype, tensor.tag, tensor.strides, tensor.passing
        if key not in self._kept:
            if len(self._kept) >= _MOST_KEPT:
                return self._descriptor(owner, tensor)
            self._kept[key] = self._descriptor(self._owner, tensor)
        return self._kept[key]

    def _descriptor(self, owner: ExitStack, tensor: Tensor) -> int:
        def create(how: str, *arguments: Any) -> int:
            name = f"memory_desc_create_{how}"
            return self.library.create(owner, "memory_desc_destroy", name, *arguments)

        if tensor.offset or tensor.view:
            return derived(tensor, partial(self.descriptor, owner), partial(self._derive, owner))
        if isinstance(tensor.encoding, Sparse):
            return sparse.descriptor(self, owner, tensor)
        if isinstance(tensor.encoding, Compensation):
            plain = self.descriptor(owner, tensor._replace(encoding=None))
            return self._with_compensation(owner, plain, tensor.encoding)
        dtype, dims = self.enum(tensor.dtype), tensor.dims
        if tensor.passing is Passing.HOST_SCALAR:
            return create("host_scalar", dtype)
        if mask := tensor.runtime_mask:
            dims = tuple(RUNTIME_DIM if mask >> axis & 1 else n for axis, n in enumerate(dims))
        shape = len(dims), int64s(dims), dtype
        if tensor.strides:
            return create("with_strides", *shape, int64s(tensor.strides))
        if tensor.tag == "any":
            return create("with_tag", *shape, self.enum("format_tag_any"))
        if not (mask or self.library.has("memory_desc_create_with_string_tag")):
            layout = layout_of_tag(dims, tensor.dtype, tensor.tag)
            if not layout.blocks:
                return create("with_strides", *shape, int64s(layout.strides))
        letters = letter_tag(tensor.tag, len(dims))
        if enumerator := self._format_tag(letters, dims, dtype):
            return create("with_tag", *shape, enumerator)
        return create("with_string_tag", *shape, letters.encode())

    def _format_tag(self, letters: str, dims: tuple[int, ...], dtype: int) -> int | None:
        """The enumerator of a tag. Their numbers change between versions, so benchpy uses none."""
        return None

    def _with_compensation(self, owner: ExitStack, plain: int, request: Compensation) -> int:
        return compensation.descriptor(self.library, owner, plain, request)

    def _derive(self, owner: ExitStack, how: str, *arguments: Any) -> int:
        name = "memory_desc_create_submemory" if how == "submemory" else f"memory_desc_{how}"
        return self.library.create(owner, "memory_desc_destroy", name, *arguments)

    def layout(self, descriptor: int) -> Layout | None:
        rank = self._query_number(descriptor, "query_ndims_s32") if descriptor else 0
        if not rank:
            return None
        dims = self._query_array(descriptor, "query_dims", rank)
        dtype = _DTYPE_NAMES[self._query_number(descriptor, "query_data_type")]
        size = self.library.function("memory_desc_get_size")(descriptor)
        if self._query_number(descriptor, "query_format_kind") != _ENUMS["blocked"]:
            return Layout(dims, dtype, size)
        padded = self._query_array(descriptor, "query_padded_dims", rank)
        strides = self._query_array(descriptor, "query_strides", rank)
        what, result = _ENUMS["query_submemory_offset_s64"], ctypes.byref(self._offset)
        self.library.call("memory_desc_query", descriptor, what, result)
        if not (count := self._query_number(descriptor, "query_inner_nblks_s32")):
            return Layout(dims, dtype, size, padded, strides).at(self._offset.value)
        axes = self._query_array(descriptor, "query_inner_idxs", count)
        sizes = self._query_array(descriptor, "query_inner_blks", count)
        blocks = tuple(zip(axes, sizes, strict=True))
        return Layout(dims, dtype, size, padded, strides, blocks).at(self._offset.value)

    def _query_number(self, descriptor: int, what: str) -> int:
        result = ctypes.byref(self._number)
        self.library.call("memory_desc_query", descriptor, _ENUMS[what], result)
        return self._number.value

    def _query_array(self, descriptor: int, what: str, length: int) -> tuple[int, ...]:
        result = ctypes.byref(self._array)
        self.library.call("memory_desc_query", descriptor, _ENUMS[what], result)
        return tuple(self._array[:length])

    @property
    def lists_implementations(self) -> bool:
        return self.library.has("primitive_desc_next_impl")

    def candidates(self, owner: ExitStack, operation: Operation, hint: int | None) -> Iterator[int]:
        name = creator(operation.kind)
        self.library.function(name)  # a missing primitive is the best reason to give
        arguments = [
            hint if argument == "hint" else self._argument(owner, operation, argument)
            for argument in SIGNATURES[operation.kind]
        ]
        attributes = attributes3.create(self, owner, operation)
        handle = self.library.create(owner, "primitive_desc_destroy", name, *arguments, attributes)
        yield handle
        if operation.kind in ("reorder", "concat", "sum"):  # these have no list to walk
            return
        if not self.lists_implementations:
            reason = "this build of oneDNN can give only its first implementation"
            raise Skipped(f"{reason}, which the filter passed over", SkipCause.FILTER)
        advance = self.library.function("primitive_desc_next_impl")
        while (status := advance(handle)) != LAST_IMPL_REACHED:
            self.library.check(status, "primitive_desc_next_impl")
            yield handle

    def _argument(self, owner: ExitStack, operation: Operation, name: str) -> Any:
        if name == "sources":
            descriptors = [self.descriptor(owner, t) for t in operation.arguments[name]]
            return (ctypes.c_void_p * len(descriptors))(*descriptors)
        if name in ARGUMENT_TYPES:
            return self.c_argument(name, operation.arguments)
        tensor = operation.arguments.get(name) or operation.by_name.get(name)
        return self.descriptor(owner, tensor) if tensor and tensor.tag != "undef" else None

    def memory(
        self, owner: ExitStack, tensor: Tensor, descriptor: int, addresses: Mapping[str, int]
    ) -> int:
        if tensor.passing is Passing.HOST_SCALAR:
            name, address = "memory_create_host_scalar", addresses[tensor.name]
            return self.library.create(owner, "memory_destroy", name, descriptor, address)
        if isinstance(tensor.encoding, Sparse):
            return sparse.memory(self, owner, tensor, descriptor, addresses)
        return super().memory(owner, tensor, descriptor, addresses)
