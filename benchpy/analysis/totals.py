"""The one adder. It sums typical times, and totals that are compared cover the same problems."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchpy.analysis.ratios import parallel_efficiency, speedup_interval
from benchpy.analysis.rows import Row
from benchpy.model.answers import Total
from benchpy.model.comparison import Comparison
from benchpy.model.problem import repeat_count
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.target import Series

_KEPT_EXAMPLES = 10
_MOST_UNPAIRED = 0.05  # of a total's time, if it is to have an interval
_MOST_DISTURBED = 0.05  # of a total's time, if it is to be trusted


class _Term(NamedTuple):
    """The time of one call of one problem in one series."""

    ms: float
    is_disturbed: bool | None = None
    process_ms: Sequence[float] | None = None
    logged_ms: float = 0
    bounds: tuple[float, float] | None = None  # from a gate's interval


@dataclass
class _Sum:
    ms: float = 0
    logged_ms: float = 0
    disturbed: int = 0
    disturbed_ms: float = 0
    unpaired_ms: float = 0  # of the results that were not timed in turns to the end
    process_ms: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    low_ms: float = 0  # a gate's problems share their processes, so their errors may add up
    high_ms: float = 0

    def add(self, term: _Term, count: int) -> None:
        self.ms += count * term.ms
        self.logged_ms += count * term.logged_ms
        if term.is_disturbed:
            self.disturbed += 1
            self.disturbed_ms += count * term.ms
        if term.bounds:
            self.low_ms += count * term.bounds[0]
            self.high_ms += count * term.bounds[1]
        if not term.process_ms:
            self.unpaired_ms += count * term.ms
        for process, ms in enumerate(term.process_ms or ()):
            self.process_ms[process] += count * ms


@dataclass
class _Group:
    """The problems that have times in the same series."""

    problems: int = 0
    has_counts: bool = False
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
    untrusted: set[Series]  # too much of their total is of disturbed times
    has_counts: bool  # some problem's name ends in a *N other than *1
    logged_ms: float  # in a replay, what the log has for the same problems


class Adder:
    """Follows the results of a run, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self._series: dict[Series, None] = {}
        self._groups: defaultdict[frozenset[Series], _Group] = defaultdict(_Group)

    def add_row(self, row: Row) -> None:
        if not (results := row.as_written):
            return
        terms = {}
        for result in results:
            series = result.series
            self._series[series] = None
            if timing := result.time_ms:
                logged = result.log and result.log.timing
                logged_ms = logged.typical if logged else 0
                terms[series] = _Term(
                    timing.typical, result.disturbed, result.process_ms, logged_ms
                )
        examples = self._add(terms, results[-1].name).examples
        if len(examples) < _KEPT_EXAMPLES:
            examples.append(results)

    def add_comparison(self, comparison: Comparison, base: Series, new: Series) -> None:
        terms = {}
        if (ms := comparison.base_ms) and (ratio := comparison.ratio):
            low, high = comparison.interval or (ratio, ratio)
            terms = {base: _Term(ms), new: _Term(ms * ratio, bounds=(ms * low, ms * high))}
        self._series |= {base: None, new: None}
        self._add(terms, comparison.name)

    def _add(self, terms: Mapping[Series, _Term], name: str) -> _Group:
        group, count = self._groups[frozenset(terms)], repeat_count(name)
        group.problems += 1
        group.has_counts |= count != 1
        for series, term in terms.items():
            group.sums[series].add(term, count)
        return group

    def totals(self) -> Totals:
        counts = self._timed_problems()
        # One that can run little, such as bf16 on an older CPU, must not empty the others' totals.
        timed = [
            series for series, count in counts.items() if 2 * count >= max(counts.values()) > 0
        ]
        if len(timed) < 2:
            timed = [series for series, count in counts.items() if count]
        whole, others = list[_Group](), list[_Group]()
        for group in self._groups.values():
            if group.sums and all(map(group.sum_for, timed)):
                whole.append(group)
            else:
                others.append(group)
        sums = {s: [own for group in whole if (own := group.sum_for(s))] for s in timed if whole}
        left_out = sum(group.problems for group in others)
        examples = [_without_time(row, timed) for group in others for row in group.examples]
        return Totals(
            records=_records(sums, sum(group.problems for group in whole), left_out),
            lacking={series: count for series, count in counts.items() if series not in timed},
            left_out=left_out,
            examples=sorted(examples, key=lambda result: result.index)[:_KEPT_EXAMPLES],
            untrusted={series for series, own in sums.items() if _is_disturbed(own)},
            has_counts=any(group.has_counts for group in whole),
            logged_ms=sum(each.logged_ms for each in next(iter(sums.values()), ())),
        )

    def _timed_problems(self) -> dict[Series, int]:
        varied = {series._replace(variant=None) for series in self._series if series.variant}
        return {
            series: sum(group.problems for group in self._groups.values() if group.sum_for(series))
            for series in self._series
            if series not in varied
        }


def _without_time(results: Sequence[Result], timed: Sequence[Series]) -> Result:
    """The result that keeps a problem out of the totals. It has a time if others are absent."""
    untimed = [result for result in results if not result.time_ms]
    return next((result for result in untimed if result.series in timed), (untimed or results)[0])


def _is_disturbed(sums: Sequence[_Sum]) -> bool:
    return sum(each.disturbed_ms for each in sums) > _MOST_DISTURBED * sum(each.ms for each in sums)


def _records(sums: Mapping[Series, Sequence[_Sum]], problems: int, left_out: int) -> list[Total]:
    times = {series: sum(each.ms for each in own) for series, own in sums.items()}
    records: list[Total] = []
    for series, ms in times.items():
        total = Total(
            *series,
            ms=round(ms, 7),
            problems=problems,
            left_out=left_out,
            disturbed=sum(each.disturbed for each in sums[series]),
            efficiency=parallel_efficiency(series, times),
        )
        if records and ms and times[first := records[0].series]:
            interval = _interval(sums[first], sums[series])
            total = replace(total, speedup=times[first] / ms, speedup_interval=interval)
        records.append(total)
    return records


def _interval(first: Sequence[_Sum], other: Sequence[_Sum]) -> tuple[float, float] | None:
    """The interval of the speed-up of one total over the first."""
    first_ms = sum(each.ms for each in first)
    if low_ms := sum(each.low_ms for each in other):
        return first_ms / sum(each.high_ms for each in other), first_ms / low_ms
    speedup = first_ms / sum(each.ms for each in other)
    return speedup_interval(speedup, _by_process(first), _by_process(other))


def _by_process(sums: Sequence[_Sum]) -> list[float]:
    """The total as each process saw it. A run has the same few processes for all its problems."""
    unpaired = sum(each.unpaired_ms for each in sums)
    if unpaired > _MOST_UNPAIRED * sum(each.ms for each in sums):
        return []
    processes = sorted({process for each in sums for process in each.process_ms})
    return [unpaired + sum(each.process_ms.get(p, 0) for each in sums) for p in processes]
