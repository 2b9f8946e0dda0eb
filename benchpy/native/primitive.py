"""A oneDNN primitive as a `Kernel`."""

import ctypes
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from math import prod

from benchpy.model.attributes import Attributes
from benchpy.model.errors import FaultFound, Skipped, Unsupported
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Operation, Passing, Role, Tensor
from benchpy.model.sparse import Sparse, is_index
from benchpy.model.status import SkipCause
from benchpy.model.tags import SPECIAL_TAGS
from benchpy.native import rnn_attributes
from benchpy.native.api import Api
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.v3 import sparse

ImplFilter = Callable[[str], bool]


class ExecArg(ctypes.Structure):
    _fields_ = (("arg", ctypes.c_int), ("memory", ctypes.c_void_p))


def allowed_types(tensor: Tensor, attributes: Attributes) -> tuple[str, ...]:
    """The data types that the library may give to a tensor.

    Where the fpmath mode allows bf16, the Arm Compute Library takes its weights already rounded.
    """
    are_free_weights = (tensor.name, tensor.dtype, tensor.tag) == ("wei", "f32", "any")
    if are_free_weights and not tensor.strides and attributes.fpmath.mode in ("bf16", "any"):
        return ("f32", "bf16")
    return (tensor.dtype,)


def is_described_by_library(tensor: Tensor) -> bool:
    """Whether a primitive descriptor should know the tensor as it is passed at execution."""
    is_ours = tensor.runtime_mask or tensor.within or tensor.view
    return tensor.passing is Passing.DESCRIBED and not is_ours


def as_passed(tensor: Tensor) -> Tensor:
    """A tensor that benchpy describes itself, as an execution gets it."""
    passed = tensor._replace(runtime_mask=0)
    if tensor.tag in SPECIAL_TAGS:
        passed = passed._replace(tag="abx")
    if tensor.passing is Passing.FLAT:
        passed = passed._replace(dims=(prod(tensor.dims),))
    return passed


class Primitive(Kernel):
    handle: int  # the primitive descriptor

    def __init__(
        self,
        api: Api,
        owner: ExitStack,
        operation: Operation,
        accepts: ImplFilter | None = None,
        hint: "Primitive | None" = None,
    ):
        self.api, self._owner, self._operation = api, owner, operation
        self.version = api.library.version
        for tensor in operation.tensors:
            if isinstance(tensor.encoding, Sparse):
                sparse.require(api.library, tensor.encoding)
        if operation.needs:
            api.library.require(*operation.needs)
        passed_over = []
        for handle in api.candidates(owner, operation, hint.handle if hint else None):
            self.handle, self.impl = handle, api.impl(handle)
            if accepts is None or accepts(self.impl):
                break
            passed_over.append(self.impl)
        else:
            names = ", ".join(passed_over)
            raise Skipped(f"the implementation filter passed over {names}", SkipCause.FILTER)
        self.tensors, self.layouts = {}, {}
        self._descriptors: dict[str, int] = {}
        for tensor in operation.tensors:
            self._describe(tensor)
        self._add_private("workspace", Role.IN if hint else Role.OUT)
        if operation.attributes.scratchpad == "user":
            self._add_private("scratchpad", Role.OUT)

    def _describe(self, tensor: Tensor) -> None:
        descriptor, layout, attributes = 0, None, self._operation.attributes
        if is_described_by_library(tensor):
            descriptor = self.api.chosen_descriptor(self.handle, self.api.argument(tensor.name))
            if isinstance(tensor.encoding, Sparse):
                layout = sparse.layout(self.api.library, descriptor, tensor)
            else:
                layout = self.api.layout(descriptor)
        if layout is None:
            descriptor, layout = self._describe_ourselves(tensor)
        elif layout.dims != tensor.dims or layout.dtype not in allowed_types(tensor, attributes):
            detail = f"{layout.dtype} {layout.dims}, not {tensor.dtype} {tensor.dims}"
            raise FaultFound(Fault(FaultKind.WRONG_DESCRIPTOR, tensor.name, detail=detail))
        elif tensor.offset and layout.offset != tensor.offset:
            raise Unsupported(f"the primitive takes no descriptor with an offset for {tensor.name}")
        self.tensors[tensor.name], self.layouts[tensor.name] = tensor, layout
        self._descriptors[tensor.name] = descriptor

    def _describe_ourselves(self, tensor: Tensor) -> tuple[int, Layout]:
        passed = as_passed(tensor)
        descriptor = self.api.descriptor(self._owner, passed)
        layout = layout_of_tag(tensor.dims, tensor.dtype, passed.tag).at(tensor.offset)
        if tensor.strides:  # those of the tensor itself, and not of a view of it
            own = self.api.descriptor(self._owner, passed._replace(view=None))
            layout = self.api.layout(own) or layout
        return descriptor, layout

    def _add_private(self, name: str, role: Role) -> None:
        """Adds a buffer whose contents only the library understands, if it needs one."""
        descriptor = self.api.chosen_descriptor(self.handle, self.api.argument(name))
        if (layout := self.api.layout(descriptor)) and (layout.size or name == "workspace"):
            self.tensors[name] = Tensor(name, (layout.size,), "u8", role=role, is_data=False)
            self.layouts[name] = Layout((layout.size,), "u8", layout.size)
            self._descriptors[name] = descriptor

    def create(self) -> None:
        self._primitive = self.api.library.create(
            self._owner, "primitive_destroy", "primitive_create", self.handle
        )

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        memories = {
            name: self.api.memory(owner, tensor, self._descriptors[name], addresses)
            for name, tensor in self.tensors.items()
            if not is_index(name) and not tensor.within
        }
        return self._execution(self._primitive, memories)

    def _execution(self, primitive: int, memories: Mapping[str, int]) -> Execution:
        library = self.api.library
        table = (ExecArg * len(memories))(
            *(ExecArg(self.api.argument(n), m) for n, m in memories.items())
        )
        rest = self.api.stream, len(table), ctypes.byref(table)
        return Execution(
            call=self.api.finished(library.bound("primitive_execute", primitive, *rest)),
            check=partial(library.check, name="primitive_execute"),
            idle_call=library.bound("primitive_execute", 0, *rest),  # refused at the first test
        )

    def convert(self, name: str, plain_address: int, address: int) -> None:
        api, tensor = self.api, self.tensors[name]
        with ExitStack() as owner:
            dtype = tensor.fill_dtype or tensor.dtype
            row_major = tensor._replace(dtype=dtype, tag="abx", strides=(), encoding=None)
            plain = api.descriptor(owner, row_major)
            chosen = self._descriptors[name]
            attributes = rnn_attributes.for_weights_reorder(api.library, owner, self._operation)
            ends = plain, api.engine, chosen, api.engine, attributes
            reorder = api.library.create(
                owner, "primitive_desc_destroy", "reorder_primitive_desc_create", *ends
            )
            primitive = api.library.create(owner, "primitive_destroy", "primitive_create", reorder)
            memories = {
                "src": api.memory(owner, row_major, plain, {name: plain_address}),
                "dst": api.memory(owner, tensor, chosen, {name: address}),
            }
            self._execution(primitive, memories).run()
