"""The API of oneDNN 1.5 to 2.7: public memory descriptors, `*_desc_init` and an iterator."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from benchpy.model.compensation import Compensation
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Refused, Unsupported
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Operation, Passing, Tensor
from benchpy.native import enums
from benchpy.native.api import Api, creator_prototype
from benchpy.native.derived_descriptors import derived
from benchpy.native.library import LAST_IMPL_REACHED, Library, Prototype, address_for
from benchpy.native.signatures import ARGUMENT_TYPES
from benchpy.native.v2 import attributes2, descriptor2, enums2, scales2, signatures2
from benchpy.native.v2.descriptor2 import MemoryDesc
from benchpy.native.v2.signatures2 import CREATORS, INITIALIZERS, Initializer
from benchpy.native.v3.compensation import fill_in

OPERATION_BYTES = 32768  # room for the largest operation descriptor
_DTYPE_NAMES = {enums2.ENUMS[name]: name for name in DTYPES if name in enums2.ENUMS}


def _in_f32(value: Any) -> Any:
    return value._replace(dtype="f32") if isinstance(value, Tensor) else value


PROTOTYPES = {
    "memory_set_data_handle": Prototype("pp"),
    "memory_desc_init_submemory": Prototype("pppp"),
    "memory_desc_reshape": Prototype("ppip"),
    "memory_desc_permute_axes": Prototype("ppp"),
    "memory_desc_get_size": Prototype("p", "z"),
    "primitive_desc_iterator_create": Prototype("ppppp"),
    "primitive_desc_iterator_next": Prototype("p"),
    "primitive_desc_iterator_fetch": Prototype("p", "p"),
    "primitive_desc_iterator_destroy": Prototype("p"),
    **{
        f"{kind}_primitive_desc_create": creator_prototype(names)
        for kind, names in CREATORS.items()
    },
    **{
        form.function: creator_prototype(form.arguments, form.since)
        for forms in INITIALIZERS.values()
        for form in forms
    },
}


class Api2(Api):
    def __init__(self, library: Library):
        library.declare(PROTOTYPES | attributes2.PROTOTYPES)
        super().__init__(library)

    def enum(self, name: str) -> int:
        if name == "undef":
            return 0
        if name not in enums2.ENUMS:
            self.library.require(enums.SINCE.get(name, "3.0"), name)
        if name in enums2.SINCE:
            self.library.require(enums2.SINCE[name], name)
        return enums2.ENUMS[name]

    def argument(self, name: str) -> int:
        return enums2.argument_number(name)

    def descriptor(self, owner: ExitStack, tensor: Tensor) -> int:
        return address_for(owner, self._struct(tensor))

    def _struct(self, tensor: Tensor) -> MemoryDesc:
        if tensor.offset or tensor.view:
            with ExitStack() as owner:
                describe, derive = partial(self.descriptor, owner), partial(self._derive, owner)
                struct = MemoryDesc.from_address(derived(tensor, describe, derive))
                return MemoryDesc.from_buffer_copy(struct)
        if tensor.passing is Passing.HOST_SCALAR:
            self.library.require("3.10", "a host scalar")
        if isinstance(tensor.encoding, Compensation):
            if tensor.encoding.zp_comp is not None:
                self.library.require("1.7", "zp_comp")
            if layout_of_tag(tensor.dims, tensor.dtype, tensor.tag).size % 4:
                self.library.require("2.4", "aligning the compensation sums")
            struct = self._struct(tensor._replace(encoding=None))
            fill_in(struct.extra, tensor.encoding)
            return struct
        if tensor.encoding:
            self.library.require("3.0", "this encoding")
        return descriptor2.describe(tensor, self.enum(tensor.dtype))

    def _derive(self, owner: ExitStack, how: str, *arguments: Any) -> int:
        name = "memory_desc_init_submemory" if how == "submemory" else f"memory_desc_{how}"
        self.library.call(name, result := address_for(owner, MemoryDesc()), *arguments)
        return result

    def layout(self, descriptor: int) -> Layout | None:
        if not descriptor or not (struct := MemoryDesc.from_address(descriptor)).ndims:
            return None
        if struct.format_kind == enums2.ENUMS["format_kind_any"]:
            raise Unsupported(f"oneDNN {self.library.version_text} chose no layout for a tag `any`")
        size = self.library.function("memory_desc_get_size")(descriptor)
        return descriptor2.read(struct, _DTYPE_NAMES[struct.data_type], size)

    def candidates(
        self,
        owner: ExitStack,
        operation: Operation,
        hint: int | None,
        scales: scales2.Values | None = None,
    ) -> Iterator[int]:
        """Yields each implementation. Without `scales`, those along an axis get a stand-in."""
        library, kind = self.library, operation.kind
        if os.environ.get("DNNL_CPU_ISA_HINTS"):
            library.require("2.1", "an ISA hint")
        form = None if kind in CREATORS else signatures2.initializer(library, operation)
        if form:
            library.function(form.function)  # a missing primitive is the best reason to give
        operation = signatures2.with_layouts_chosen(library, operation)
        stages = scales2.stages(operation, scales or {})
        values = {
            **signatures2.spelled(library, operation.arguments),
            "attributes": attributes2.create(self, owner, operation, stages),
        }
        if not form:
            arguments = [self._argument(owner, operation, values, n) for n in CREATORS[kind]]
            name = f"{kind}_primitive_desc_create"
            yield library.create(owner, "primitive_desc_destroy", name, *arguments)
            return
        try:
            description = self._initialize(owner, form, operation, values)
        except Refused:
            # Old versions answer `invalid_arguments` to what only later ones define.
            if kind in ("binary", "matmul"):  # their drivers have checked the shapes
                raise Unsupported(
                    f"oneDNN {library.version_text} does not define {kind} for these shapes, "
                    "layouts and types"
                ) from None
            # In f32 it is refused again, unless the types were the cause.
            in_f32 = replace(operation, tensors=tuple(map(_in_f32, operation.tensors)))
            self._initialize(owner, form, in_f32, {k: _in_f32(v) for k, v in values.items()})
            raise Unsupported(
                f"oneDNN {library.version_text} does not define this operation for these types"
            ) from None
        yield from self._walk(owner, description, values["attributes"], hint)

    def _initialize(
        self, owner: ExitStack, form: Initializer, operation: Operation, values: Mapping[str, Any]
    ) -> int:
        description = address_for(owner, (ctypes.c_int64 * (OPERATION_BYTES // 8))())
        arguments = [self._argument(owner, operation, values, name) for name in form.arguments]
        self.library.call(form.function, description, *arguments)
        return description

    def _walk(
        self, owner: ExitStack, description: int, attributes: int, hint: int | None
    ) -> Iterator[int]:
        library, stem = self.library, "primitive_desc_iterator"
        arguments = description, attributes, self.engine, hint
        iterator = library.create(owner, f"{stem}_destroy", f"{stem}_create", *arguments)
        while True:
            handle = library.function(f"{stem}_fetch")(iterator)
            owner.callback(library.call, "primitive_desc_destroy", handle)
            yield handle
            if (status := library.function(f"{stem}_next")(iterator)) == LAST_IMPL_REACHED:
                return
            library.check(status, f"{stem}_next")

    def _argument(
        self, owner: ExitStack, operation: Operation, values: Mapping[str, Any], name: str
    ) -> Any:
        if name == "sources":
            return (MemoryDesc * len(values[name]))(*map(self._struct, values[name]))
        if name in ARGUMENT_TYPES or name == "attributes":
            return self.c_argument(name, values)
        tensors = [values.get(each) or operation.by_name.get(each) for each in name.split("=")]
        present = [tensor for tensor in tensors if tensor and tensor.tag != "undef"]
        return self.descriptor(owner, self._common(present)) if present else None

    def _common(self, tensors: list[Tensor]) -> Tensor:
        """The one description of tensors that the old API cannot tell apart."""
        first, last = tensors[0], tensors[-1]
        fixed = [tensor for tensor in tensors if tensor.strides or tensor.tag != "any"]
        layouts = {t.strides or layout_of_tag(t.dims, t.dtype, t.tag) for t in fixed}
        if first.dtype != last.dtype or len(layouts) > 1:
            raise Unsupported(
                f"{first.name} and {last.name} of different types or layouts needs oneDNN 3.0; "
                f"this is {self.library.version_text}"
            )
        return fixed[0] if fixed else first
