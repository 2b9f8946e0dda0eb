"""When the times changed, in runs of several dates."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from math import log
from statistics import median
from sys import intern
from typing import NamedTuple

from benchpy.analysis.steps import LEAST_CHANGE, Step, lasting_steps, usual_noise
from benchpy.analysis.totals import Totals
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import WARM
from benchpy.model.table import Answer, Line, Plot, Section, Table
from benchpy.model.target import Series
from benchpy.model.wording import counted, joined, number
from benchpy.writers import cells
from benchpy.writers.answers.totals import omissions
from benchpy.writers.labels import Named, SeriesNames, labels_of

_BARS, _MOST_BARS = "▁▂▃▄▅▆▇█", 16
_LEAST_SPAN = log(1.3)  # of the bars, so that noise stays flat
_PLOTTED_PROBLEMS = 12
_TOLD_CHANGES = 5  # of the conditions, the latest
_LEAST_RUNS = 4  # with two on either side of a step


class _Point(NamedTuple):
    series: Series
    ms: float
    impl: str = ""


class _Trend(NamedTuple):
    name: str
    points: list[_Point]
    steps: Sequence[Step] = ()

    @property
    def times(self) -> list[float]:
        return [point.ms for point in self.points]


class History:
    """Follows the results of runs of several dates, and keeps only their times."""

    def __init__(self, info: RunInfo, names: SeriesNames):
        self._info, self._names = info, names
        self._series: dict[Series, None] = {}
        self._problems: list[Named] = []
        self._points: list[list[_Point]] = []  # of each problem
        self._disturbed_ms = defaultdict[Series, float](float)
        self._cold_starts: set[str | None] = set()  # of the runs that timed anything cold

    def add(self, row: Sequence[Result]) -> None:
        """Takes the results of one problem."""
        points = []
        for result in row:
            self._series[result.series] = None
            if result.cold_cache:
                self._cold_starts.add(result.started)
            if result.disturbed:
                self._disturbed_ms[result.series] += cells.weighted_ms(result)
            elif result.time_ms:
                points.append(_Point(result.series, result.time_ms.typical, intern(result.impl)))
        self._problems.append(Named(row[0].index, intern(row[0].problem), row[0].name))
        self._points.append(points)

    def answers(self, totals: Totals) -> list[Answer]:
        lines = _Lines(self._series, self._names)
        problems = []
        for label, points in zip(labels_of(self._problems), self._points, strict=True):
            problems += lines.trends(label, points)
        problems = _with_steps(problems)
        calm = [t for t in totals.records if self._disturbed_ms[t.series] <= LEAST_CHANGE * t.ms]
        sums = _with_steps(lines.trends("total", (_Point(t.series, t.ms) for t in calm if t.ms)))
        teller = _Teller(self._info, self._names, self._conditions())
        first: list[str | Table | Plot] = [
            joined(teller.lead(sums, problems), *_recent(sums), separator=" ")
        ]
        if disturbed := len(totals.records) - len(calm):
            first.append(
                f"The trend leaves out {counted(disturbed, 'total')} with disturbed times."
            )
        first += teller.changes_without_steps([*sums, *problems])
        first += teller.steps([*sums, *problems])
        if sums:
            title = f"The total of {counted(totals.records[0].problems, 'problem')}, by *N counts"
            first.append(teller.plot(title, "ms", sums))
        return [[*first, *omissions(totals, self._names)], teller.of_each(problems)]

    def _conditions(self) -> dict[str, dict[str, str]]:
        """Each run's conditions. Only its results show what a batch file did to the caches."""
        conditions = {start: dict(own) for start, own in (self._info.conditions or {}).items()}
        for start, own in conditions.items():
            if start in self._cold_starts and own.get("--cold-cache") == WARM.tensors:
                own["--cold-cache"] = "(in a batch)"
        return conditions


def _recent(sums: Sequence[_Trend]) -> Iterator[str]:
    """Tells of what would be a step if the next runs were like the last."""
    for name, points, steps in sums:
        times = [point.ms for point in points]
        if len(times) < _LEAST_RUNS:
            continue
        known = {step.position for step in steps}
        for step in lasting_steps([*times, times[-1], times[-1]], usual_noise([times])):
            if step.position >= len(times) - 2 and step.position not in known:
                change = cells.change(step.ratio)
                yield f"The latest {name} is off by {change}, which is too recent to call lasting."


def _with_steps(trends: Sequence[_Trend]) -> list[_Trend]:
    noise = usual_noise(trend.times for trend in trends)
    return [trend._replace(steps=lasting_steps(trend.times, noise)) for trend in trends]


class _Lines:
    """Joins the series of different dates. A run's first library continues the last run's first."""

    def __init__(self, found: Iterable[Series], names: SeriesNames):
        libraries: defaultdict[str | None, list[str | None]] = defaultdict(list)
        self._keys: dict[Series, Hashable] = {}
        self._names: dict[Hashable, str] = {}
        for series in dict.fromkeys(found):
            if series.lib not in (own := libraries[series.started]):
                own.append(series.lib)
            key = own.index(series.lib), series.isa, series.threads, series.variant
            self._keys[series] = key
            self._names.setdefault(key, names[series._replace(started=None)])

    def trends(self, label: str, points: Iterable[_Point]) -> list[_Trend]:
        found: defaultdict[Hashable, list[_Point]] = defaultdict(list)
        for point in sorted(points, key=lambda point: point.series.started or ""):
            found[self._keys[point.series]].append(point)
        if len(self._names) == 1:
            return [_Trend(label, own) for own in found.values()]
        return [_Trend(f"{label} ({self._names[key]})", own) for key, own in found.items()]


class _Teller:
    def __init__(self, info: RunInfo, names: SeriesNames, conditions: dict[str, dict[str, str]]):
        self._conditions = [conditions.get(started, {}) for started in info.history]
        self._starts = {started: place for place, started in enumerate(info.history)}
        self._dates = [names.date(started) for started in info.history]
        self._commits = {
            each.label: each.commit[:8] for each in info.libraries if each.commit != "N/A"
        }

    def _place(self, point: _Point) -> int:
        return self._starts.get(point.series.started or "", 0)

    def lead(self, sums: Sequence[_Trend], problems: Sequence[_Trend]) -> str:
        span = f"{counted(len(self._dates), 'run')} from {self._dates[0]} to {self._dates[-1]}"
        steps = [(trend, step) for trend in sums for step in trend.steps]
        stepped = sum(bool(trend.steps) for trend in problems)
        if steps:
            trend, step = max(steps, key=lambda pair: abs(log(pair[1].ratio)))
            when = f"on {self._date(trend, step)}, with {self._causes(trend, step)}"
            return f"In {span}, the {trend.name} took a step of {cells.change(step.ratio)} {when}."
        if stepped:
            return (
                f"In {span}, {counted(stepped, 'problem')} took a lasting step, but no total did."
            )
        if len(self._dates) < _LEAST_RUNS:
            return f"{span} show a trend; it takes {_LEAST_RUNS} to tell what lasts from noise."
        return f"In {span}, no time has lastingly changed by {LEAST_CHANGE:.0%} or more."

    def _date(self, trend: _Trend, step: Step) -> str:
        return self._dates[self._place(trend.points[step.position])]

    def _causes(self, trend: _Trend, step: Step) -> str:
        """What else changed with the time: the library, the conditions, or neither."""
        before, after = _around(trend, step)
        old, new = before.series.lib or "", after.series.lib or ""
        changes = self._changes(self._place(before), self._place(after))
        if old != new:
            changes.insert(0, self._libraries(old, new))
        return ", and ".join(changes) or f"oneDNN {new} as before"

    def _changes(self, earlier: int, later: int) -> list[str]:
        """The conditions that differ between the runs at two places."""
        old, new = self._conditions[earlier], self._conditions[later]
        return [
            f"{name} {new[name]} after {old[name]}"
            for name in new
            if name in old and old[name] != new[name]
        ]

    def changes_without_steps(self, trends: Sequence[_Trend]) -> list[str]:
        """Other threads start a new line, and a recent change has made no step yet."""
        told = {
            self._place(trend.points[step.position]) for trend in trends for step in trend.steps
        }
        sentences = [
            f"The run of {self._dates[later]} has {', and '.join(changes)}."
            for earlier, later in pairwise(range(len(self._dates)))
            if later not in told and (changes := self._changes(earlier, later))
        ]
        return sentences[-_TOLD_CHANGES:]

    def _libraries(self, old: str, new: str) -> str:
        commits = self._commits.get(old), self._commits.get(new)
        if all(commits) and commits[0] != commits[1]:
            return f"oneDNN {new} after {old} (commits {commits[0]}..{commits[1]})"
        return f"oneDNN {new} after {old}"

    def steps(self, trends: Sequence[_Trend]) -> Section:
        """A table for each date, and what changed then."""
        rows = defaultdict(list)
        for trend in trends:
            for step in trend.steps:
                before, after = _around(trend, step)
                moved = f"; {after.impl} after {before.impl}" if before.impl != after.impl else ""
                figures = cells.change(step.ratio), number(step.before), number(step.after)
                title = f"Steps on {self._date(trend, step)}, with {self._causes(trend, step)}:"
                rows[title].append((*figures, trend.name + moved))
        section: Section = []
        for title in sorted(rows):
            section += [title, Table(rows[title], ("time", "was ms", "is ms", "of"), range(3))]
        return section

    def plot(self, title: str, unit: str, trends: Sequence[_Trend]) -> Plot:
        lines = [
            Line(
                trend.name,
                [(self._place(point), point.ms) for point in trend.points],
                [self._place(trend.points[step.position]) for step in trend.steps],
            )
            for trend in trends
        ]
        return Plot(title, "", unit, lines, x_names=self._dates)

    def of_each(self, trends: Sequence[_Trend]) -> Answer:
        rows = [
            (
                _bars(times),
                number(times[0]),
                number(times[-1]),
                cells.change(times[-1] / times[0]),
                name,
            )
            for name, times in ((trend.name, trend.times) for trend in trends)
        ]
        table = Table(rows, ("trend", "first ms", "last ms", "time", "problem"), range(1, 4))
        section: Section = ["Each problem, without its disturbed times:", table]
        notable = sorted(trends, key=lambda trend: (not trend.steps, -trend.times[-1]))
        relative = [
            trend._replace(points=[p._replace(ms=p.ms / trend.times[0]) for p in trend.points])
            for trend in notable[:_PLOTTED_PROBLEMS]
        ]
        plot = self.plot(
            "The problems that changed, and the longest", "time / first time", relative
        )
        return [*section, plot._replace(is_detail=True)] if trends else []


def _around(trend: _Trend, step: Step) -> list[_Point]:
    return trend.points[step.position - 1 : step.position + 1]


def _bars(times: Sequence[float]) -> str:
    """A bar for each run, or for each few of many."""
    size = -(-len(times) // _MOST_BARS)
    values = [log(median(times[start : start + size])) for start in range(0, len(times), size)]
    low, span = min(values), max(max(values) - min(values), _LEAST_SPAN)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
