"""A Row is one problem with its candidates: its results on each target, in each variant, and with
each implementation. Speed-ups and ranks are made here, and all answers are functions of Rows.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec import Struct

from benchpy.analysis.ratios import parallel_efficiency, speedup_between
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.status import Status


class Row(Struct, frozen=True):
    """The first candidate that has a time is the baseline, and speed-ups are over that."""

    candidates: Sequence[Result]

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Row":
        """Gives the results of one problem their speed-ups, parallel efficiencies and ranks."""
        if sum(result.time_ms is not None for result in results) < 2:
            return cls(results)
        return cls(_with_ranks(_with_efficiencies(_with_speedups(results))))

    @property
    def as_written(self) -> list[Result]:
        """The candidates that ran on a target, but for the implementations of --all-impls."""
        return [each for each in self.candidates if each.lib and not each.is_other_impl]

    def contests(self) -> list[list[Result]]:
        """For each target that has several, the variants or implementations that ran on it."""
        candidates = self.candidates
        return [[candidates[place] for place in places] for places in _contests(candidates)]


class RowBuilder:
    """Gathers a run's results into Rows. Those of one row must follow each other."""

    def __init__(self, info: RunInfo):
        self._usual_size = 0 if info.scattered else info.results_per_problem
        self._waiting: list[Result] = []

    def add(self, result: Result) -> list[Row]:
        """Takes the next result, and gives the Rows that are then known to be whole."""
        rows = self.flush() if self._waiting and self._waiting[0].row != result.row else []
        self._waiting.append(result)
        if len(self._waiting) == self._usual_size and not result.shares_its_row:
            rows += self.flush()
        return rows

    def flush(self) -> list[Row]:
        """Gives the Row that is still open, if there is one."""
        results, self._waiting = self._waiting, []
        return [Row.of(results)] if results else []


def _with_speedups(results: Sequence[Result]) -> list[Result]:
    """A stored speed-up stays, since it may be all that is left of a timing in turns."""
    baseline = next(result for result in results if result.time_ms)
    found = []
    for result in results:
        if result.time_ms and not result.speedup and result is not baseline:
            speedup, interval = speedup_between(baseline, result)
            result = replace(result, speedup=speedup, speedup_interval=interval)
        found.append(result)
    return found


def _with_efficiencies(results: list[Result]) -> list[Result]:
    if len({result.threads for result in results}) < 2:
        return results
    found = []
    for result in results:
        if result.time_ms:
            times = {
                other.series: other.time_ms.typical
                for other in results
                if other.time_ms and (other.index, other.started) == (result.index, result.started)
            }
            result = replace(result, efficiency=parallel_efficiency(result.series, times))
        found.append(result)
    return found


def _contests(results: Sequence[Result]) -> list[list[int]]:
    """The places of the results that compete with each other."""
    by_target: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, result in enumerate(results):
        if result.impl:
            by_target[result.lib, result.isa, result.threads, result.started].append(place)
    return [places for places in by_target.values() if len(places) > 1]


def _with_ranks(results: list[Result]) -> list[Result]:
    """Ranks the candidates that passed, or all that ran if the mode checks none."""
    for places in _contests(results):
        sound = {place: results[place] for place in places if _is_sound(results[place])}
        if len({(each.problem, each.impl, each.cold_cache) for each in sound.values()}) < 2:
            continue
        times = sorted({each.typical_ms for each in sound.values()})
        for place, each in sound.items():
            results[place] = replace(each, rank=times.index(each.typical_ms) + 1)
    return results


def _is_sound(result: Result) -> bool:
    is_verified_mode = result.mode is None or result.mode.verifies
    good_status = Status.PASSED if is_verified_mode else Status.UNCHECKED
    return result.time_ms is not None and result.status is good_status
