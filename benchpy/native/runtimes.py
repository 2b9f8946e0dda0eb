"""What builds of oneDNN need around them: their dependencies, and control of their threads."""

import ctypes
import os
import re
from pathlib import Path

from benchpy.model.errors import InputError

# max_concurrency(arena) of oneTBB, and of TBB 2020 and older.
_TBB_CONCURRENCY = (
    "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE",
    "_ZN3tbb10interface78internal15task_arena_base24internal_max_concurrencyEPKNS0_10task_arenaE",
)


def load(path: Path) -> ctypes.CDLL:
    """Intel's wheels record no search path: what they need lies beside them. Raises `OSError`."""
    if (driver := path.with_name("libintelocl.so")).exists():  # SYCL's CPU device
        os.environ.setdefault("OCL_ICD_FILENAMES", str(driver))
    return _load(path, set())


def _load(path: Path, tried: set[str]) -> ctypes.CDLL:
    while True:
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            missing = re.match(r"([^/:]+): cannot open shared object file", str(error))
            if not missing or missing[1] in tried or not path.with_name(missing[1]).exists():
                raise
            tried.add(missing[1])
            _load(path.with_name(missing[1]), tried)


def take_threads(library: ctypes.CDLL, runtime: str) -> int:
    """Asks for OMP_NUM_THREADS threads in any runtime, and returns how many it will use."""
    if runtime == "sequential":
        return 1
    if runtime == "OpenMP":
        return int(min(library.omp_get_max_threads(), library.omp_get_thread_limit()))
    name = next((name for name in _TBB_CONCURRENCY if hasattr(library, name)), None)
    if runtime not in ("TBB", "SYCL") or not name:
        raise InputError(
            f"benchpy cannot drive a build whose CPU runtime is {runtime}; "
            "use an OpenMP, TBB, SYCL or sequential one"
        )
    if not hasattr(os, "sched_setaffinity"):
        return int(library[name](None))
    # TBB has no variable for this. It counts the cores that it may use, once.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[: int(os.environ.get("OMP_NUM_THREADS", len(cores)))])
    try:
        return int(library[name](None))
    finally:
        os.sched_setaffinity(0, cores)
