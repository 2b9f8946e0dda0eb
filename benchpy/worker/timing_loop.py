"""The timing loop."""

import gc
from array import array
from collections.abc import Callable, Iterator
from itertools import repeat
from time import perf_counter_ns

from benchpy.native.kernel import Execution
from benchpy.worker.cold import Rotation


def sample(execution: Execution, ms: float, runs: int = 1) -> "array[int]":
    """The nanoseconds of each execution, for at least `ms` and at least `runs` of them."""
    calls = execution.calls if isinstance(execution, Rotation) else repeat(execution.call)
    times, status = _time_calls(calls, ms, runs)
    execution.check(status)
    return times


def call_cost(execution: Execution) -> int:
    """The nanoseconds in each sample that belong to Python, ctypes and the clock."""
    return min(_time_calls(repeat(execution.idle_call), 0, 200)[0]) if execution.idle_call else 0


def _time_calls(
    calls: Iterator[Callable[[], int]], ms: float, runs: int
) -> tuple["array[int]", int]:
    times, clock, failure = array("q"), perf_counter_ns, 0
    gc.disable()
    try:
        end = clock()
        deadline = end + ms * 1e6
        while end < deadline or len(times) < runs:
            call = next(calls)
            start = clock()
            status = call()
            end = clock()
            times.append(end - start)
            failure = failure or status
    finally:
        gc.enable()
    return times, failure
