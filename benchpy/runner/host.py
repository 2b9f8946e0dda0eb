"""What a cluster's task takes from its host while it runs: the client's variables, and a lock."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock

from benchpy.runner.environment import recorded_environment

# These name a host's own files. The hash of the library shows that it is the same build.
_OF_THE_HOST = ("BENCHPY_CACHE", "OCL_ICD_")
# Dask sets these in its workers, and they would change a library's threads and allocations.
_SET_BY_DASK = ("MKL_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_")
_variables_lock = Lock()


def client_variables() -> dict[str, str]:
    """This process's values of the variables that a run takes along to its hosts."""
    names = [*recorded_environment(), *filter(os.environ.__contains__, _SET_BY_DASK)]
    return {name: os.environ[name] for name in names if not name.startswith(_OF_THE_HOST)}


@contextmanager
def variables_applied(variables: Mapping[str, str]) -> Iterator[None]:
    """Puts the client's variables in the place of the host's.

    A process has one set of them, so the tasks on the threads of one Dask worker take turns.
    """
    with _variables_lock:
        own = client_variables()
        try:
            _change_to(variables)
            yield
        finally:
            _change_to(own)


def _change_to(variables: Mapping[str, str]) -> None:
    for name in client_variables().keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


@contextmanager
def host_lock(alone: bool) -> Iterator[None]:
    """Lets a task have its host to itself, however many Dask workers live there."""
    import fcntl  # a client may be on Windows, which has none

    descriptor = os.open("/tmp", os.O_RDONLY)  # unlike TMPDIR, the same for all jobs and users
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
