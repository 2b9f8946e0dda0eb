"""The door into `native/`: opens a library, and makes a kernel for an operation."""

from contextlib import ExitStack
from importlib import import_module

from benchpy.model.errors import InputError
from benchpy.model.operation import Operation
from benchpy.native.api import Api
from benchpy.native.api3 import Api3
from benchpy.native.kernel import Kernel
from benchpy.native.library import Library
from benchpy.native.primitive import ImplFilter, Primitive

# Plain functions, not primitives. Each has a module of its name with `make(api, owner, operation)`.
_FUNCTIONS = ("gemm", "zeropad")


def open_library(path: str) -> Api:
    library = Library(path)
    if library.version[0] != 3:
        raise InputError(f"{path} is oneDNN {library.version_text}; benchpy needs 3.x")
    return Api3(library)


def make_kernel(
    api: Api,
    owner: ExitStack,
    operation: Operation,
    accepts: ImplFilter | None = None,
    hint: Kernel | None = None,
) -> Kernel:
    if operation.kind in _FUNCTIONS:
        kernel: Kernel = import_module(f"benchpy.native.{operation.kind}").make(
            api, owner, operation
        )
        return kernel
    return Primitive(api, owner, operation, accepts, hint if isinstance(hint, Primitive) else None)
