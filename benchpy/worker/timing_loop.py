"""The timing loop."""

import gc
from array import array
from collections.abc import Callable, Iterator
from itertools import repeat
from time import perf_counter_ns

from benchpy.native.inner_loop import InnerLoop
from benchpy.native.kernel import Execution
from benchpy.worker.cold import Rotation

# One sample of an inner loop lasts at least this long: some hundred times a call from Python.
_LOOP_NS = 100_000


def sample(execution: Execution, ms: float, runs: int = 1) -> "array[int]":
    """The nanoseconds of each execution, for at least `ms` and at least `runs` of them.

    With an inner loop, each is the mean of many executions.
    """
    if execution.prepare:
        execution.prepare()
    if execution.inner_loop:
        times, status = _time_inner_loop(execution.inner_loop, ms, runs)
    else:
        calls = execution.calls if isinstance(execution, Rotation) else repeat(execution.call)
        times, status = _time_calls(calls, ms, runs)
    execution.check(status)
    return times


def call_cost(execution: Execution) -> int:
    """The nanoseconds in each sample that belong to Python, ctypes and the clock."""
    if execution.inner_loop or not execution.idle_call:
        return 0
    return _least_time(execution.idle_call, 200)


def _least_time(call: Callable[[], int], runs: int) -> int:
    return min(_time_calls(repeat(call), 0, runs)[0])


def _time_inner_loop(loop: InnerLoop, ms: float, runs: int) -> tuple["array[int]", int]:
    """Times rounds of the loop, and gives each sample's time for one, less the cost of entry."""
    # The warm-up chooses the length. Without one, each run is a single execution.
    if ms and not loop.rounds_per_sample:
        loop.rounds_per_sample = _enough_rounds(loop)
    rounds, cost = loop.rounds_per_sample or 1, _least_time(loop.repeated(0), 50)
    times, status = _time_calls(repeat(loop.repeated(rounds)), ms, runs)
    return array("q", (max(1, round((time - cost) / rounds)) for time in times)), status


def _enough_rounds(loop: InnerLoop) -> int:
    rounds = 1
    while rounds < _LOOP_NS and _least_time(loop.repeated(rounds), 3) < _LOOP_NS:
        rounds *= 2
    return rounds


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
