"""What an API generation must provide. Each has a folder; the rest is shared."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from benchpy.model.layout import Layout
from benchpy.model.operation import Operation, Tensor
from benchpy.native.arguments import argument_number
from benchpy.native.constants import Constant, combined
from benchpy.native.library import Library, Prototype, int64s
from benchpy.native.runtimes import Threads
from benchpy.native.signatures import ARGUMENT_TYPES, C_LETTERS

CPU_ENGINE, _IN_ORDER = Constant(1, "dnnl_cpu"), 1


class Api(ABC):
    """One generation of oneDNN's C API.

    Handles are addresses. Each native object is freed by the `owner` that it was made for.
    """

    def __init__(self, library: Library):
        self.library = library
        self.threads = Threads(library)
        self._owner = owner = ExitStack()
        self.engine = library.create(owner, "engine_destroy", "engine_create", CPU_ENGINE, 0)
        if pool := self.threads.pool:
            creation = "threadpool_interop_stream_create", self.engine, pool.address
        else:
            creation = "stream_create", self.engine, _IN_ORDER
        self.stream = library.create(owner, "stream_destroy", *creation)

    def close(self) -> None:
        self._owner.close()

    @abstractmethod
    def enum(self, name: str) -> int:
        """The value of an enumerator, by its oneDNN 3 name. Raises `Unsupported`."""

    @abstractmethod
    def descriptor(self, owner: ExitStack, tensor: Tensor) -> int:
        """A memory descriptor."""

    @abstractmethod
    def layout(self, descriptor: int) -> Layout | None:
        """The layout that a memory descriptor states, or None for the zero descriptor."""

    @abstractmethod
    def candidates(self, owner: ExitStack, operation: Operation, hint: int | None) -> Iterator[int]:
        """A primitive descriptor for each implementation, best first; each lasts until the next."""

    @property
    def lists_implementations(self) -> bool:
        """Whether `candidates` can go beyond the first."""
        return True

    def argument(self, name: str) -> int:
        """The DNNL_ARG_* number of a tensor."""
        return argument_number(name)

    def c_argument(self, name: str, values: Mapping[str, Any]) -> Any:
        """An operation's argument that is no tensor, as C takes it."""
        value = values.get(name)
        match ARGUMENT_TYPES.get(name):
            case "engine":
                return self.engine
            case "enum":
                return self.enum(values[name])
            case "int" if name == "flags":
                return combined(map(self.enum, value or ()))
            case "dims":
                return int64s(values[name])
            case "floats":
                return (ctypes.c_float * len(value))(*value) if value else None
        return values[name]

    def finished(self, execute: Callable[[], int]) -> Callable[[], int]:
        """Makes `execute` return only once its work is done. SYCL alone would return earlier."""
        if self.library.runtime != "SYCL":
            return execute
        wait, stream = self.library.function("stream_wait"), self.stream
        return lambda: execute() or wait(stream)

    def chosen_descriptor(self, primitive_descriptor: int, argument: int) -> int:
        query = self.library.function("primitive_desc_query_md")
        return query(primitive_descriptor, self.enum("query_exec_arg_md"), argument) or 0

    def impl(self, primitive_descriptor: int) -> str:
        name, what = ctypes.c_char_p(), self.enum("query_impl_info_str")
        self.library.call("primitive_desc_query", primitive_descriptor, what, 0, ctypes.byref(name))
        return (name.value or b"").decode()

    def memory(
        self, owner: ExitStack, tensor: Tensor, descriptor: int, addresses: Mapping[str, int]
    ) -> int:
        arguments: tuple[Any, ...] = descriptor, self.engine, addresses[tensor.name]
        return self.library.create(owner, "memory_destroy", "memory_create", *arguments)


def creator_prototype(arguments: Sequence[str], since: str = "") -> Prototype:
    """A function that takes the place for a descriptor, and then arguments of these names."""
    letters = (C_LETTERS.get(ARGUMENT_TYPES.get(name, ""), "p") for name in arguments)
    return Prototype("p" + "".join(letters), since=since)
