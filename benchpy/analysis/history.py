"""The trends of times over runs of several dates, and what else changed from run to run."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from sys import intern
from typing import NamedTuple

from benchpy.analysis.rows import Row
from benchpy.analysis.steps import Step, lasting_steps, usual_noise
from benchpy.analysis.totals import Totals
from benchpy.model.labels import Named
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import WARM
from benchpy.model.target import Series

LEAST_RUNS = 4  # with two on either side of a step


class Point(NamedTuple):
    series: Series
    ms: float
    impl: str = ""


class Trend(NamedTuple):
    problem: Named | None  # None for a total
    line: Series  # the series of the first date, which those of later dates continue
    points: list[Point]
    steps: Sequence[Step] = ()

    @property
    def times(self) -> list[float]:
        return [point.ms for point in self.points]

    def recent_steps(self) -> list[Step]:
        """What would be a step if the next runs were like the last."""
        times, known = self.times, {step.position for step in self.steps}
        if len(times) < LEAST_RUNS:
            return []
        steps = lasting_steps([*times, times[-1], times[-1]], usual_noise([times]))
        return [s for s in steps if s.position >= len(times) - 2 and s.position not in known]


class History:
    """Follows the rows of runs of several dates, and keeps only their undisturbed times."""

    def __init__(self, info: RunInfo):
        self._info = info
        self._series: dict[Series, None] = {}
        self._points: list[tuple[Named, list[Point]]] = []
        self._cold_starts: set[str | None] = set()  # of the runs that timed anything cold

    def add(self, row: Row) -> None:
        if not (results := row.as_written):
            return
        points = []
        for result in results:
            self._series[result.series] = None
            if result.cold_cache:
                self._cold_starts.add(result.started)
            if result.time_ms and not result.disturbed:
                points.append(Point(result.series, result.typical_ms, intern(result.impl)))
        first = results[0]
        self._points.append((Named(first.index, intern(first.problem), first.name), points))

    @cached_property
    def lines(self) -> dict[Series, Series]:
        """The line of each series. A run's first library continues the last run's first."""
        libraries: defaultdict[str | None, list[str | None]] = defaultdict(list)
        firsts: dict[Hashable, Series] = {}
        lines = {}
        for series in self._series:
            if series.lib not in (own := libraries[series.started]):
                own.append(series.lib)
            key = own.index(series.lib), series.isa, series.threads, series.variant
            lines[series] = firsts.setdefault(key, series._replace(started=None))
        return lines

    @cached_property
    def of_problems(self) -> list[Trend]:
        return _with_steps([trend for each in self._points for trend in self._trends(*each)])

    def of_totals(self, totals: Totals) -> list[Trend]:
        calm = (total for total in totals.records if total.series not in totals.untrusted)
        return _with_steps(self._trends(None, (Point(t.series, t.ms) for t in calm if t.ms)))

    def _trends(self, problem: Named | None, points: Iterable[Point]) -> list[Trend]:
        by_line: defaultdict[Series, list[Point]] = defaultdict(list)
        for point in sorted(points, key=lambda point: point.series.started or ""):
            by_line[self.lines[point.series]].append(point)
        return [Trend(problem, line, own) for line, own in by_line.items()]

    def changed_conditions(self, earlier: str, later: str) -> list[tuple[str, str, str]]:
        """Each one that differs between the runs of two starts: its name and both values."""
        old, new = self._conditions(earlier), self._conditions(later)
        return [
            (name, old[name], new[name]) for name in new if old.get(name, new[name]) != new[name]
        ]

    def _conditions(self, start: str) -> dict[str, str]:
        """Only a run's results show what a batch file did to the caches."""
        conditions = (self._info.conditions or {}).get(start, {})
        if start in self._cold_starts and conditions.get("--cold-cache") == WARM.tensors:
            return conditions | {"--cold-cache": "(in a batch)"}
        return conditions


def _with_steps(trends: Sequence[Trend]) -> list[Trend]:
    noise = usual_noise(trend.times for trend in trends)
    return [trend._replace(steps=lasting_steps(trend.times, noise)) for trend in trends]
