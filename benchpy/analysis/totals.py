"""Adds up a run's times, so that the totals which are compared cover the same problems."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchpy.analysis.ratios import parallel_efficiency, speedup_interval
from benchpy.model.answers import Total
from benchpy.model.comparison import Comparison
from benchpy.model.problem import repeat_count
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.target import Series

KEPT_EXAMPLES = 10
_MOST_UNPAIRED = 0.05  # of a total's time, if it is to have an interval


@dataclass
class _Sum:
    ms: float = 0
    disturbed: int = 0
    unpaired_ms: float = 0  # of the results that were not timed in turns to the end
    process_ms: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, result: Result, typical_ms: float) -> None:
        count = repeat_count(result.name)
        self.ms += count * typical_ms
        if result.disturbed:
            self.disturbed += 1
        if result.process_ms:
            for process, ms in enumerate(result.process_ms):
                self.process_ms[process] += count * ms
        else:
            self.unpaired_ms += count * typical_ms


@dataclass
class _Alike:
    """The problems that have times in the same series."""

    count: int = 0
    examples: list[Sequence[Result]] = field(default_factory=list)
    sums: defaultdict[Series, _Sum] = field(default_factory=lambda: defaultdict(_Sum))

    def sum_for(self, series: Series) -> _Sum | None:
        """The sum in that series. A problem that has no variants counts in those of the others."""
        return self.sums.get(series) or self.sums.get(series._replace(variant=None))


class Totals(NamedTuple):
    records: list[Total]
    lacking: dict[Series, int]  # those with too few times to have a total, and how many they have
    left_out: int
    examples: list[Result]  # of those left out: for each, a result without a time


class Adder:
    """Follows the results of a run, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self._series: dict[Series, None] = {}
        self._groups: defaultdict[frozenset[Series], _Alike] = defaultdict(_Alike)

    def add(self, row: Sequence[Result]) -> None:
        """Takes the results of one problem."""
        times = {}
        for result in row:
            series = result.series
            self._series[series] = None
            if timing := result.time_ms:
                times[series] = result, timing.median or timing.mean or timing.min
        group = self._groups[frozenset(times)]
        group.count += 1
        if len(group.examples) < KEPT_EXAMPLES:
            group.examples.append(row)
        for series, (result, ms) in times.items():
            group.sums[series].add(result, ms)

    def totals(self) -> Totals:
        counts = self._timed_problems()
        # One that can run little, such as bf16 on an older CPU, must not empty the others' totals.
        timed = [
            series for series, count in counts.items() if 2 * count >= max(counts.values()) > 0
        ]
        if len(timed) < 2:
            timed = [series for series, count in counts.items() if count]
        lacking = {series: count for series, count in counts.items() if series not in timed}
        whole, others = list[_Alike](), list[_Alike]()
        for group in self._groups.values():
            if group.sums and all(map(group.sum_for, timed)):
                whole.append(group)
            else:
                others.append(group)
        left_out = sum(group.count for group in others)
        examples = [_without_time(row, timed) for group in others for row in group.examples]
        examples.sort(key=lambda result: result.index)
        records = _records(timed, whole, left_out) if whole else []
        return Totals(records, lacking, left_out, examples[:KEPT_EXAMPLES])

    def _timed_problems(self) -> dict[Series, int]:
        varied = {series._replace(variant=None) for series in self._series if series.variant}
        return {
            series: sum(group.count for group in self._groups.values() if group.sum_for(series))
            for series in self._series
            if series not in varied
        }


def _without_time(row: Sequence[Result], timed: Sequence[Series]) -> Result:
    """The result that keeps a problem out of the totals. It has a time if others are absent."""
    untimed = [result for result in row if not result.time_ms]
    return next((result for result in untimed if result.series in timed), (untimed or row)[0])


def _records(timed: Sequence[Series], whole: Sequence[_Alike], left_out: int) -> list[Total]:
    sums = {s: [own for group in whole if (own := group.sum_for(s))] for s in timed}
    times = {series: sum(each.ms for each in own) for series, own in sums.items()}
    records = []
    for series, ms in times.items():
        total = Total(
            *series,
            ms=round(ms, 7),
            problems=sum(group.count for group in whole),
            left_out=left_out,
            disturbed=sum(each.disturbed for each in sums[series]),
            efficiency=parallel_efficiency(series, times),
        )
        if series != timed[0] and ms and times[timed[0]]:
            speedup = times[timed[0]] / ms
            sides = _by_process(sums[timed[0]]), _by_process(sums[series])
            interval = speedup_interval(speedup, *sides)
            total = replace(total, speedup=speedup, speedup_interval=interval)
        records.append(total)
    return records


def _by_process(sums: Sequence[_Sum]) -> list[float]:
    """The total as each process saw it. A run has the same few processes for all its problems."""
    unpaired = sum(each.unpaired_ms for each in sums)
    if unpaired > _MOST_UNPAIRED * sum(each.ms for each in sums):
        return []
    processes = sorted({process for each in sums for process in each.process_ms})
    return [unpaired + sum(each.process_ms.get(p, 0) for each in sums) for p in processes]


@dataclass
class ComparedSum:
    """The weighted times of the comparisons on one ISA and thread count."""

    problems: int = 0
    left_out: int = 0
    base_ms: float = 0
    new_ms: float = 0
    low_ms: float = 0
    high_ms: float = 0

    def add(self, comparison: Comparison) -> None:
        if not (comparison.ratio and comparison.base_ms):
            self.left_out += 1
            return
        weight = comparison.base_ms * repeat_count(comparison.name)
        # The problems share their processes, so their errors may well all point one way.
        low, high = comparison.interval or (comparison.ratio, comparison.ratio)
        self.problems += 1
        self.base_ms += weight
        self.new_ms += weight * comparison.ratio
        self.low_ms += weight * low
        self.high_ms += weight * high


def compared_totals(
    sums: Mapping[Series, ComparedSum], libraries: Sequence[str | None]
) -> Iterable[Total]:
    """A total for the base and one for the new library, on each ISA and thread count."""
    base, new = libraries
    for (_, isa, threads, _, _), found in sums.items():
        if not found.base_ms:
            continue
        ms, problems = round(found.base_ms, 7), found.problems
        first = Total(base, isa, threads, None, ms=ms, problems=problems, left_out=found.left_out)
        yield first
        yield replace(
            first,
            lib=new,
            ms=round(found.new_ms, 7),
            speedup=found.base_ms / found.new_ms,
            speedup_interval=(found.base_ms / found.high_ms, found.base_ms / found.low_ms),
        )
