"""The door into `native/`: opens a library, and makes a kernel for an operation."""

from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module

from benchpy.model.errors import InputError, ProblemEnded, Skipped
from benchpy.model.operation import Operation
from benchpy.model.status import SkipCause
from benchpy.model.tags import SPECIAL_TAGS
from benchpy.native.api import Api
from benchpy.native.graph.kernel import GraphKernel
from benchpy.native.kernel import Kernel
from benchpy.native.library import Library
from benchpy.native.primitive import ImplFilter, Primitive
from benchpy.native.signatures import BRGEMM, FUNCTIONS, GRAPH
from benchpy.native.switches import turn_off_cache_that_cannot_be_emptied
from benchpy.native.v2.api2 import Api2
from benchpy.native.v2.primitive2 import Primitive2
from benchpy.native.v3.api3 import Api3


def open_library(path: str) -> Api:
    library = Library(path)
    if not (1, 5) <= library.version < (4,):
        raise InputError(f"{path} is oneDNN {library.version_text}; benchpy knows 1.5 to 3.x")
    turn_off_cache_that_cannot_be_emptied(library)
    try:
        if library.version >= (3,):
            return Api3(library)
        return Api2(library)
    except ProblemEnded as error:
        raise InputError(f"{path} ({library.runtime}) gives no CPU engine: {error}") from None


def make_kernel(
    api: Api,
    owner: ExitStack,
    operation: Operation,
    accepts: ImplFilter | None = None,
    hint: Kernel | None = None,
) -> Kernel:
    if operation.kind == GRAPH:
        return _if_accepted(GraphKernel(api, owner, operation), accepts)
    if operation.offsets:
        operation = _with_sub_memories(api, operation, hint)
    if operation.kind in FUNCTIONS:
        module = import_module(f"benchpy.native.{operation.kind}")
        kernel: Kernel = module.make(api, owner, operation)
        return _if_accepted(kernel, accepts) if operation.kind == BRGEMM else kernel
    forward = hint if isinstance(hint, Primitive) else None
    if api.library.version >= (3,):
        return Primitive(api, owner, operation, accepts, forward)
    assert isinstance(api, Api2)
    return Primitive2(api, owner, operation, accepts, forward)


def _if_accepted(kernel: Kernel, accepts: ImplFilter | None) -> Kernel:
    if accepts and not accepts(kernel.impl):
        raise Skipped(f"the implementation filter passed over {kernel.impl}", SkipCause.FILTER)
    return kernel


def _with_sub_memories(api: Api, operation: Operation, hint: Kernel | None) -> Operation:
    """Applies the offsets. Each sub-memory gets the layout that the library would choose."""
    offsets, operation = operation.offsets, replace(operation, offsets=())
    with ExitStack() as owner:
        chosen = make_kernel(api, owner, operation, hint=hint).layouts
    changed = {}
    for name, offset in offsets:
        tensor, layout = operation.by_name[name], chosen[name]
        if tensor.tag in SPECIAL_TAGS:
            is_plain = layout.strides and layout.size <= layout.element_bytes
            tensor = tensor._replace(tag=layout.tag if is_plain and not tensor.strides else "abx")
        changed[name] = tensor._replace(offset=offset)
    return operation.with_tensors(changed)
