"""Notices when the threads that are being timed had no core to run on."""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import perf_counter_ns, thread_time_ns

from benchpy.worker.messages import Loss

_OWN_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)


class StolenTime:
    """Notes the time that threads had no core, in each batch that it watches."""

    def __init__(self) -> None:
        self.losses: list[Loss] = []

    @contextmanager
    def watched(self) -> Iterator[None]:
        waits, sleeps = _waits(), _sleeps()
        start, start_on_cpu = perf_counter_ns(), thread_time_ns()
        yield
        on_cpu, elapsed = thread_time_ns() - start_on_cpu, perf_counter_ns() - start
        # Only the clock shows what a hypervisor takes, and only if the thread never chose to sleep.
        off_cpu = elapsed - on_cpu if _sleeps() == sleeps else 0
        # A kernel is as late as its most delayed thread.
        waited = [total - waits.get(thread, 0) for thread, total in _waits().items()]
        self.losses.append(Loss(min(max([0, off_cpu, *waited]), elapsed), elapsed))


def _sleeps() -> int:
    return resource.getrusage(_OWN_THREAD).ru_nvcsw


def _waits() -> dict[str, int]:
    """For each thread, the nanoseconds that it has waited for a core or under a CPU quota."""
    waits = {}
    with suppress(OSError):  # only Linux tells, and a thread may end meanwhile
        for thread in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0) as file:
                waits[thread] = int(file.read(100).split()[1])
    return waits
