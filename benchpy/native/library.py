"""A loaded libdnnl: its version, and checked calls into it."""

import ctypes
import mmap
import re
import resource
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from time import perf_counter_ns
from typing import Any, NamedTuple

from benchpy.model.errors import LibraryTooOld, NoKernel, Refused, Skipped, Unsupported
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.status import SkipCause
from benchpy.native.inner_loop import InnerLoop
from benchpy.native.shared_object import SharedObject
from benchpy.native.successors import SUCCESSORS
from benchpy.native.system import address_of

Version = tuple[int, ...]
SUCCESS, OUT_OF_MEMORY, UNIMPLEMENTED, LAST_IMPL_REACHED = 0, 1, 3, 4
_STATUSES = (
    *("success", "out_of_memory", "invalid_arguments", "unimplemented", "last_impl_reached"),
    *("runtime_error", "not_required", "invalid_graph", "invalid_graph_op", "invalid_shape"),
    "invalid_data_type",
)
_RUNTIMES = {0: "none", 1: "sequential", 2: "OpenMP", 4: "TBB", 8: "threadpool", 512: "SYCL"}
# The calls that search for an implementation, and those that generate its code.
_CREATES = re.compile(
    r"primitive_desc_(create|next_impl|iterator_(create|next|fetch))|^primitive_create$"
    r"|graph_graph_filter|graph_partition_compile"
    r"|brgemm_(create|finalize|generate)|transform_(create|generate)"
)
C_TYPES: dict[str, Any] = {
    "p": ctypes.c_void_p,
    "i": ctypes.c_int,
    "l": ctypes.c_int64,
    "z": ctypes.c_size_t,
    "f": ctypes.c_float,
    "c": ctypes.c_char,
    "b": ctypes.c_int8,
    "s": ctypes.c_char_p,
}


class Prototype(NamedTuple):
    """A C function, with its types as letters of `C_TYPES`."""

    arguments: str
    returns: str = "i"
    since: str = ""  # the first version that has it
    is_in_header: bool = True  # or else it is only exported, as all C++ names are


class _VersionInfo(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
        ("patch", ctypes.c_int),
        ("hash", ctypes.c_char_p),
        ("cpu_runtime", ctypes.c_uint),
    )


# The same in every API generation. Names here and in the adapters go without "dnnl_".
PROTOTYPES = {
    "version": Prototype("", "p"),
    "get_effective_cpu_isa": Prototype("", since="1.6"),
    "cpu_isa2str": Prototype("i", "s"),
    "engine_create": Prototype("piz"),
    "engine_destroy": Prototype("p"),
    "stream_create": Prototype("ppi"),
    "stream_wait": Prototype("p"),
    "stream_destroy": Prototype("p"),
    "memory_create": Prototype("pppp"),
    "memory_destroy": Prototype("p"),
    "primitive_attr_create": Prototype("p"),
    "primitive_attr_destroy": Prototype("p"),
    "primitive_attr_set_post_ops": Prototype("pp"),
    "primitive_attr_set_scratchpad_mode": Prototype("pi"),
    "post_ops_create": Prototype("p"),
    "post_ops_destroy": Prototype("p"),
    "primitive_desc_query": Prototype("piip"),
    "primitive_desc_query_md": Prototype("pii", "p"),
    "primitive_desc_destroy": Prototype("p"),
    "primitive_create": Prototype("pp"),
    "primitive_execute": Prototype("ppip"),
    "primitive_destroy": Prototype("p"),
    "reorder_primitive_desc_create": Prototype("pppppp"),
}


class Library:
    def __init__(self, path: str):
        self.file = SharedObject(path)
        self.prototypes = dict(PROTOTYPES)
        self._functions: dict[str, Callable[..., Any]] = {}
        self._untyped: dict[str, Callable[..., Any]] = {}
        self.creation_ns = 0  # spent so far in the calls that create kernels
        info = _VersionInfo.from_address(self.function("version")())
        self.version: Version = (info.major, info.minor, info.patch)
        self.version_text = ".".join(map(str, self.version))
        # 1.8 came after 2.0, and has the features of 2.1.
        self.feature_level = (2, 1) if self.version[:2] == (1, 8) else self.version
        self.commit = (info.hash or b"").decode()
        self.runtime = _RUNTIMES.get(info.cpu_runtime, f"runtime {info.cpu_runtime}")

    def declare(self, prototypes: Mapping[str, Prototype]) -> None:
        """Adds functions. A C++ name, which starts with `_Z`, is taken as it stands."""
        self.prototypes |= prototypes

    def has(self, name: str) -> bool:
        """Whether `function` can give it: itself, or else through its successor."""
        if name in self._functions or self.file.has(symbol_of(name)):
            return True
        return name in SUCCESSORS and self.has(SUCCESSORS[name].name)

    def function(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            prototype = self.prototypes[name]
            if not self.has(name):
                self.require(prototype.since or "0", symbol_of(name))
                raise Unsupported(f"this build of oneDNN lacks {symbol_of(name)}")
            function = self._typed(name, prototype)
            is_timed = _CREATES.search(name)
            self._functions[name] = partial(self._timed, function) if is_timed else function
        return self._functions[name]

    def _typed(self, name: str, prototype: Prototype) -> Any:
        if not self.file.has(symbol_of(name)):
            successor = SUCCESSORS[name]
            later = self.function(successor.name)
            return lambda *given: later(*successor.arguments(*given))
        function = self.file.function(symbol_of(name))
        function.argtypes = [C_TYPES[letter] for letter in prototype.arguments]
        function.restype = C_TYPES[prototype.returns]
        return function

    def _timed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        start = perf_counter_ns()
        answer = function(*arguments)
        self.creation_ns += perf_counter_ns() - start
        return answer

    def bound(self, name: str, *arguments: Any) -> Callable[[], int]:
        """A call whose arguments are converted ahead of time, which halves its cost."""
        self.function(name)  # raises where the library lacks it
        typed = zip(self.prototypes[name].arguments, arguments, strict=True)
        converted = (C_TYPES[letter].from_param(value) for letter, value in typed)
        if name not in self._untyped:
            self._untyped[name] = self.file.function(symbol_of(name))
        return partial(self._untyped[name], *converted)

    def inner_loop(self, name: str, argument_lists: Sequence[Sequence[int]]) -> InnerLoop:
        return InnerLoop(self.function(name), argument_lists)

    def address_of(self, owner: ExitStack, array: Any) -> int:
        """The address of a ctypes array that the library reads later, while `owner` is open."""
        return address_for(owner, array)

    def memory_of_size(self, owner: ExitStack, size: int) -> int:
        """The address of zeroed pages, which last as long as `owner`."""
        return address_of(owner.enter_context(mmap.mmap(-1, size + 1)))

    def require(self, since: str, feature: str) -> None:
        if self.feature_level < tuple(map(int, since.split("."))):
            raise LibraryTooOld(f"{feature} needs oneDNN {since}; this is {self.version_text}")

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.function(name)(*arguments):
            self.check(status, name)

    def create(self, owner: ExitStack, destroyer: str, name: str, *arguments: Any) -> int:
        """Calls a function whose first argument receives a new object, which `owner` frees."""
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        owner.callback(self.call, destroyer, handle)
        return handle.value or 0

    def check(self, status: int, name: str) -> None:
        if status == SUCCESS:
            return
        call, answer = symbol_of(name), status_name(status)
        if status == UNIMPLEMENTED:
            raise NoKernel("the library has no kernel for it", call=call)
        # Without a limit this answer may be a bug, since the memory was checked beforehand.
        if status == OUT_OF_MEMORY and resource.getrlimit(resource.RLIMIT_AS)[0] >= 0:
            raise Skipped(f"{call} ran out of memory under ulimit -v", SkipCause.MEMORY)
        raise Refused(Fault(FaultKind.REFUSED, call=call, answer=answer))

    def core_path(self) -> str:
        """The object that defines the symbols, which a wrapper library only depends on."""
        return self.file.file_of("dnnl_version")


def status_name(status: int) -> str:
    return _STATUSES[status] if 0 <= status < len(_STATUSES) else f"status {status}"


def symbol_of(name: str) -> str:
    return name if name.startswith("_Z") else f"dnnl_{name}"


def address_for(owner: ExitStack, value: Any) -> int:
    """The address of a ctypes object, which then lives as long as `owner`."""
    owner.callback(id, value)
    return ctypes.addressof(value)


def int64s(values: tuple[int, ...]) -> Any:
    """The values as a dnnl_dims_t."""
    return _Dims(*values)


_Dims = ctypes.c_int64 * 12
