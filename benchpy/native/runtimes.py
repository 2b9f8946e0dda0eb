"""Control of a library's threads, in each threading runtime."""

import os

from benchpy.model.errors import InputError
from benchpy.native.shared_object import SharedObject

# max_concurrency(arena) of oneTBB, and of TBB 2020 and older.
_TBB_CONCURRENCY = (
    "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE",
    "_ZN3tbb10interface78internal15task_arena_base24internal_max_concurrencyEPKNS0_10task_arenaE",
)


def take_threads(library: SharedObject, runtime: str) -> int:
    """Asks for OMP_NUM_THREADS threads in any runtime, and returns how many it will use."""
    if runtime == "sequential":
        return 1
    if runtime == "OpenMP":
        limits = "omp_get_max_threads", "omp_get_thread_limit"
        return int(min(library.function(limit)() for limit in limits))
    name = next((name for name in _TBB_CONCURRENCY if library.has(name)), None)
    if runtime not in ("TBB", "SYCL") or not name:
        raise InputError(
            f"benchpy cannot drive a build whose CPU runtime is {runtime}; "
            "use an OpenMP, TBB, SYCL or sequential one"
        )
    if not hasattr(os, "sched_setaffinity"):
        return int(library.function(name)(None))
    # TBB has no variable for this. It counts the cores that it may use, once.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[: int(os.environ.get("OMP_NUM_THREADS", len(cores)))])
    try:
        return int(library.function(name)(None))
    finally:
        os.sched_setaffinity(0, cores)
