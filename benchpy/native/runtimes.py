"""Control of a library's threads, in each threading runtime."""

import os
from contextlib import ExitStack

from benchpy.machine.topology import cpus_one_per_core_first
from benchpy.model.errors import InputError, Unsupported
from benchpy.native.library import Library, Prototype
from benchpy.native.threadpool import ThreadPool

# max_concurrency(arena) of oneTBB, and of TBB 2020 and older.
_TBB_CONCURRENCY = (
    "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE",
    "_ZN3tbb10interface78internal15task_arena_base24internal_max_concurrencyEPKNS0_10task_arenaE",
)
_OF_LIBSTDCXX = "_ZSt25__throw_bad_function_callv"
# These two are exported, but in no header.
_ACTIVATE_POOL = (
    "_ZN4dnnl4impl16threadpool_utils19activate_threadpool"
    "EPNS_18threadpool_interop16threadpool_ifaceE"
)
_DEACTIVATE_POOL = "_ZN4dnnl4impl16threadpool_utils21deactivate_threadpoolEv"
_PROTOTYPES = {
    "threadpool_interop_set_max_concurrency": Prototype("i", since="3.0"),
    "threadpool_interop_stream_create": Prototype("ppp", since="2.0"),
    _ACTIVATE_POOL: Prototype("p"),
    _DEACTIVATE_POOL: Prototype(""),
}


class Threads:
    """Asks for OMP_NUM_THREADS threads in any runtime. Do so before anything else runs."""

    def __init__(self, library: Library):
        self._library, self._is_lent = library, False
        self.pool: ThreadPool | None = None
        self.places: list[set[int]] = []  # the CPUs of each thread, where benchpy binds them
        match library.runtime:
            case "sequential":
                self.count = 1
            case "OpenMP":
                limits = "omp_get_max_threads", "omp_get_thread_limit"
                self.count = min(library.file.function(limit)() for limit in limits)
            case "threadpool":
                self.count = _wanted()
                self.pool = self._new_pool()
            case _:
                self.count = self._take_from_tbb()

    def change(self, count: int) -> None:
        if self._library.runtime == "OpenMP":
            self._library.file.function("omp_set_num_threads")(count)
        elif count != self.count:
            raise Unsupported(f"cannot change the threads of a {self._library.runtime} build")

    def prepare_thread(self) -> None:
        """Makes the calling thread create kernels for the same number of threads as the others."""
        if self._library.runtime == "threadpool":
            self._library.call("threadpool_interop_set_max_concurrency", self.count)

    def lend_pool(self, owner: ExitStack) -> None:
        """Until `owner` closes, functions that take no stream run on the pool, if there is one."""
        if self.pool and self.count > 1 and not self._is_lent:
            self._library.function(_ACTIVATE_POOL)(self.pool.address)
            self._is_lent = True
            owner.callback(self._take_pool_back)

    def _take_pool_back(self) -> None:
        self._library.function(_DEACTIVATE_POOL)()
        self._is_lent = False

    def _new_pool(self) -> ThreadPool:
        library = self._library
        library.declare(_PROTOTYPES)
        if not library.has("threadpool_interop_set_max_concurrency"):
            raise InputError(
                f"benchpy cannot drive this threadpool build of oneDNN {library.version_text}, "
                "which cannot be told its number of threads; use an OpenMP build, or 3.0 or later"
            )
        if not library.has(_OF_LIBSTDCXX):
            raise InputError("benchpy can drive a threadpool build only if it uses libstdc++")
        is_bound = os.environ.get("OMP_PROC_BIND", "false").lower() != "false"
        if is_bound and hasattr(os, "sched_setaffinity"):
            cpus = cpus_one_per_core_first()
            self.places = [{cpus[number % len(cpus)]} for number in range(self.count)]
        return ThreadPool(self.count, self._prepare_pool_thread)

    def _prepare_pool_thread(self, number: int) -> None:
        self.prepare_thread()
        if self.places:
            os.sched_setaffinity(0, self.places[number])

    def _take_from_tbb(self) -> int:
        file, runtime = self._library.file, self._library.runtime
        name = next(filter(file.has, _TBB_CONCURRENCY), None)
        if runtime not in ("TBB", "SYCL") or not name:
            raise InputError(
                f"benchpy cannot drive a build whose CPU runtime is {runtime}; "
                "use an OpenMP, TBB, SYCL, threadpool or sequential one"
            )
        if not hasattr(os, "sched_setaffinity"):
            return int(file.function(name)(None))
        # TBB has no variable for this. It counts the cores that it may use, once.
        cores = cpus_one_per_core_first()
        os.sched_setaffinity(0, cores[: _wanted()])
        try:
            return int(file.function(name)(None))
        finally:
            os.sched_setaffinity(0, cores)


def _wanted() -> int:
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
