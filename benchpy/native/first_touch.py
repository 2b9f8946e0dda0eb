"""Puts fresh memory on the NUMA nodes of the threads that will use it.

Linux gives a page to the node of the CPU that first writes to it.
"""

import ctypes
import mmap
import os
from functools import cached_property

from benchpy.machine.topology import allowed_cpus, numa_nodes
from benchpy.native.library import Library
from benchpy.native.runtimes import Threads

_Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class FirstTouch:
    def __init__(self, library: Library, threads: Threads):
        self._library, self._threads = library, threads

    def spread(self, fresh: memoryview) -> None:
        """Gives each thread an equal part of unwritten bytes, in order, as kernels share work."""
        if len(set(self._homes)) < 2:
            return
        before, count = allowed_cpus(), len(self._homes)
        try:
            for thread, cpus in enumerate(self._homes):
                os.sched_setaffinity(0, cpus)
                start, end = (len(fresh) * edge // count for edge in (thread, thread + 1))
                pages = fresh[start : end : mmap.PAGESIZE]
                pages[:] = bytes(len(pages))
        finally:
            os.sched_setaffinity(0, before)

    @cached_property
    def _homes(self) -> list[frozenset[int]]:
        """For each of the library's threads, the CPUs of its node that the threads may use."""
        nodes = numa_nodes()
        if len(nodes) < 2:
            return []
        threads = self._cpus_of_threads()
        used = frozenset[int]().union(*threads)
        homes = []
        for thread, cpus in enumerate(threads):
            # Threads that are not bound to a node are dealt out evenly.
            possible = [used & node for node in nodes if node & cpus] or [used]
            homes.append(possible[thread * len(possible) // len(threads)])
        return homes

    def _cpus_of_threads(self) -> list[set[int]]:
        """The CPUs of each thread. OpenMP binds its own threads, so each is asked."""
        library = self._library
        if library.runtime != "OpenMP":
            return self._threads.places or [allowed_cpus()] * self._threads.count
        thread_number = library.file.function("omp_get_thread_num")
        found: dict[int, set[int]] = {}

        def report(_: int | None) -> None:
            found[thread_number()] = allowed_cpus()

        # The runtimes of LLVM and Intel have GCC's entry point too.
        library.file.function("GOMP_parallel")(_Body(report), None, 0, 0)
        return [found[thread] for thread in sorted(found)]
