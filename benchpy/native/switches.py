"""The library's process-wide switches: its primitive cache, JIT dump and profiling."""

import ctypes
import os

from benchpy.model.errors import Unsupported
from benchpy.native.api import CPU_ENGINE
from benchpy.native.library import Library, Prototype

_PROFILER_FLAGS = {"none": 0, "vtune": 1, "perf-map": 2, "jitdump": 4}
_PROTOTYPES = {
    "get_primitive_cache_capacity": Prototype("p", since="1.5"),
    "set_primitive_cache_capacity": Prototype("i", since="1.5"),
    "graph_get_compiled_partition_cache_capacity": Prototype("p", since="3.0"),
    "graph_set_compiled_partition_cache_capacity": Prototype("i", since="3.0"),
    "graph_get_constant_tensor_cache_capacity": Prototype("ip", since="3.4"),
    "graph_set_constant_tensor_cache_capacity": Prototype("iz", since="3.4"),
    "set_jit_dump": Prototype("i"),
    "set_jit_profiling_flags": Prototype("i", since="1.2"),
}


class Switches:
    def __init__(self, library: Library):
        self._library = library
        library.declare(_PROTOTYPES)

    @property
    def cache_capacity(self) -> int:
        capacity = ctypes.c_int()
        if self._library.has("get_primitive_cache_capacity"):
            self._library.call("get_primitive_cache_capacity", ctypes.byref(capacity))
        return capacity.value

    def require_cache(self) -> None:
        if not self._library.has("set_primitive_cache_capacity"):
            raise Unsupported("the primitive cache is off, since this build cannot empty it")

    def set_cache_capacity(self, capacity: int) -> None:
        self._library.call("set_primitive_cache_capacity", capacity)

    def empty_cache(self) -> None:
        if capacity := self.cache_capacity:
            self.set_cache_capacity(0)
            self.set_cache_capacity(capacity)
        if "graph_partition_compile" in self._library.prototypes:  # a graph has been compiled
            self._empty_graph_caches()

    def _empty_graph_caches(self) -> None:
        """Empties the caches of compiled partitions, and of the constant tensors that they made."""
        library, capacity, megabytes = self._library, ctypes.c_int(), ctypes.c_size_t()
        if library.has("graph_get_compiled_partition_cache_capacity"):
            library.call("graph_get_compiled_partition_cache_capacity", ctypes.byref(capacity))
            for entries in (0, capacity.value):
                library.call("graph_set_compiled_partition_cache_capacity", entries)
        if library.has("graph_get_constant_tensor_cache_capacity"):
            library.call(
                "graph_get_constant_tensor_cache_capacity", CPU_ENGINE, ctypes.byref(megabytes)
            )
            library.call("graph_set_constant_tensor_cache_capacity", CPU_ENGINE, megabytes.value)

    def set_jit_dump(self, on: bool) -> None:
        self._library.call("set_jit_dump", on)

    def set_profiler(self, name: str) -> None:
        self._library.call("set_jit_profiling_flags", _PROFILER_FLAGS[name])


def turn_off_cache_that_cannot_be_emptied(library: Library) -> None:
    """Keeps a problem from getting an earlier one's kernel. It must precede the first creation."""
    if not library.has("set_primitive_cache_capacity"):
        for prefix in ("ONEDNN", "DNNL"):
            os.environ[f"{prefix}_PRIMITIVE_CACHE_CAPACITY"] = "0"
