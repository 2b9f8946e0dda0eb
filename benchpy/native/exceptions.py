"""C++ exceptions that escape from the library's C API, as those of graph compilation do."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from benchpy.native.library import Library, status_name

_SET_TERMINATE = "_ZSt13set_terminatePFvvE"
_HEADER_BYTES = 112  # of libstdc++'s __cxa_exception, which the thrown object follows
_handlers: list[Any] = []  # keeps the callbacks alive


class _Error(ctypes.Structure):
    """The C++ class dnnl::error."""

    _fields_ = (("vtable", ctypes.c_void_p), ("status", ctypes.c_int), ("message", ctypes.c_char_p))


def on_uncaught_error(library: Library, report: Callable[[str, str], None]) -> None:
    """Calls `report(message, status)` for a dnnl::error, before the process ends."""
    runtime = library.file
    if not (runtime.has(_SET_TERMINATE) and runtime.has("__cxa_get_globals")):
        return
    caught = runtime.function("__cxa_get_globals")
    type_of_caught = runtime.function("__cxa_current_exception_type")
    caught.restype = ctypes.POINTER(ctypes.c_void_p)
    type_of_caught.restype = ctypes.POINTER(ctypes.c_char_p)  # a vtable, and then the name

    def handle() -> None:
        if (kind := type_of_caught()) and kind[1] == b"N4dnnl5errorE":
            error = _Error.from_address(caught()[0] + _HEADER_BYTES)
            report(error.message.decode().partition(". ")[0], status_name(error.status))
            os._exit(1)
        usual_handler()

    handler_type = ctypes.CFUNCTYPE(None)
    _handlers.append(handler_type(handle))
    install = runtime.function(_SET_TERMINATE)
    install.restype = handler_type
    usual_handler = install(_handlers[-1])
