"""How long each partition of a graph takes."""

from math import inf
from time import perf_counter

from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.native.kernel import Execution

_LEAST_RUNS, _LEAST_SECONDS = 2, 0.02


def with_partition_times(outcome: Outcome, execution: Execution) -> Outcome:
    """Adds each partition's least time, while all run in order. A lone one needs none."""
    if not outcome.partitions or len(execution.steps) < 2:
        return outcome
    least, runs = [inf] * len(execution.steps), 0
    deadline = perf_counter() + _LEAST_SECONDS
    while runs < _LEAST_RUNS or perf_counter() < deadline:
        for position, step in enumerate(execution.steps):
            start = perf_counter()
            status = step()
            least[position] = min(least[position], perf_counter() - start)
            execution.check(status)
        runs += 1
    pairs = zip(outcome.partitions, least, strict=True)
    timed = tuple(replace(partition, ms=round(seconds * 1e3, 6)) for partition, seconds in pairs)
    return replace(outcome, partitions=timed)
