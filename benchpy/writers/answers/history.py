"""When the times changed, in runs of several dates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import log
from statistics import median

from benchpy.analysis.history import LEAST_RUNS, History, Point, Trend
from benchpy.analysis.steps import LEAST_CHANGE, Step
from benchpy.analysis.totals import Totals
from benchpy.model.labels import labels_of
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Answer, Figures, Line, Plot, Section, Table
from benchpy.model.wording import counted, joined, number
from benchpy.writers import cells
from benchpy.writers.answers.totals import omissions
from benchpy.writers.series_names import SeriesNames

_BARS, _MOST_BARS = "▁▂▃▄▅▆▇█", 16
_LEAST_SPAN = log(1.3)  # of the bars, so that noise stays flat
_PLOTTED_PROBLEMS = 12
_TOLD_CHANGES = 5  # of the conditions, the latest


def history_answer(history: History, totals: Totals, info: RunInfo, names: SeriesNames) -> Answer:
    teller = _Teller(history, info, names)
    sums, problems = history.of_totals(totals), history.of_problems
    section: list[str | Table | Plot] = []
    if disturbed := len(totals.untrusted):
        section.append(f"The trend leaves out {counted(disturbed, 'total')} with disturbed times.")
    section += teller.changes_without_steps([*sums, *problems])
    section += teller.steps([*sums, *problems])
    if sums:
        title = f"The total time of {counted(totals.records[0].problems, 'problem')}"
        section.append(teller.plot(title, "ms", sums))
    headline = joined(teller.lead(sums, problems), *teller.recent(sums), separator=" ")
    sections = [*section, *omissions(totals, names)], teller.of_each(problems)
    return Answer(headline, list(filter(None, sections)))


class _Teller:
    def __init__(self, history: History, info: RunInfo, names: SeriesNames):
        self._history, self._names, self._starts = history, names, info.history
        self._places = {started: place for place, started in enumerate(info.history)}
        self._dates = [names.date(started) for started in info.history]
        self._commits = {
            each.label: each.commit[:8] for each in info.libraries if each.commit != "N/A"
        }
        problems = list({trend.problem: None for trend in history.of_problems if trend.problem})
        self._labels = dict(zip(problems, labels_of(problems), strict=True))
        self._has_several_lines = len(set(history.lines.values())) > 1

    def _name(self, trend: Trend) -> str:
        label = self._labels[trend.problem] if trend.problem else "total"
        return f"{label} ({self._names[trend.line]})" if self._has_several_lines else label

    def _place(self, point: Point) -> int:
        return self._places.get(point.series.started or "", 0)

    def recent(self, sums: Sequence[Trend]) -> Iterator[str]:
        for trend in sums:
            for step in trend.recent_steps():
                name, change = self._name(trend), cells.change(step.ratio)
                yield f"The latest {name} is off by {change}, which is too recent to call lasting."

    def lead(self, sums: Sequence[Trend], problems: Sequence[Trend]) -> str:
        span = f"{counted(len(self._dates), 'run')} from {self._dates[0]} to {self._dates[-1]}"
        steps = [(trend, step) for trend in sums for step in trend.steps]
        stepped = sum(bool(trend.steps) for trend in problems)
        if steps:
            trend, step = max(steps, key=lambda pair: abs(log(pair[1].ratio)))
            when = f"on {self._date(trend, step)}, with {self._causes(trend, step)}"
            change = cells.change(step.ratio)
            return f"In {span}, the {self._name(trend)} took a step of {change} {when}."
        if stepped:
            return (
                f"In {span}, {counted(stepped, 'problem')} took a lasting step, but no total did."
            )
        if len(self._dates) < LEAST_RUNS:
            return f"{span} show a trend; it takes {LEAST_RUNS} to tell what lasts from noise."
        return f"In {span}, no time has lastingly changed by {LEAST_CHANGE:.0%} or more."

    def _date(self, trend: Trend, step: Step) -> str:
        return self._dates[self._place(trend.points[step.position])]

    def _causes(self, trend: Trend, step: Step) -> str:
        """What else changed with the time: the library, the conditions, or neither."""
        before, after = _around(trend, step)
        old, new = before.series.lib or "", after.series.lib or ""
        changes = self._changes(self._place(before), self._place(after))
        if old != new:
            changes.insert(0, self._libraries(old, new))
        return ", and ".join(changes) or f"oneDNN {new} as before"

    def _changes(self, earlier: int, later: int) -> list[str]:
        """The conditions that differ between the runs at two places."""
        changed = self._history.changed_conditions(self._starts[earlier], self._starts[later])
        return [f"{name} {new} after {old}" for name, old, new in changed]

    def changes_without_steps(self, trends: Sequence[Trend]) -> list[str]:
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

    def steps(self, trends: Sequence[Trend]) -> Section:
        """A table for each date, and what changed then."""
        rows = defaultdict(list)
        for trend in trends:
            for step in trend.steps:
                before, after = _around(trend, step)
                moved = f"; {after.impl} after {before.impl}" if before.impl != after.impl else ""
                figures = cells.change(step.ratio), number(step.before), number(step.after)
                title = f"Steps on {self._date(trend, step)}, with {self._causes(trend, step)}:"
                rows[title].append((*figures, self._name(trend) + moved))
        section: Section = []
        for title in sorted(rows):
            section += [title, Table(rows[title], ("time", "was ms", "is ms", "problem"), range(3))]
        return section

    def plot(self, title: str, unit: str, trends: Sequence[Trend]) -> Plot:
        lines = [
            Line(
                self._name(trend),
                [(self._place(point), point.ms) for point in trend.points],
                [self._place(trend.points[step.position]) for step in trend.steps],
            )
            for trend in trends
        ]
        return Plot(title, "", unit, lines, x_names=self._dates)

    def of_each(self, trends: Sequence[Trend]) -> Figures:
        rows = [
            (
                _bars(times),
                number(times[0]),
                number(times[-1]),
                cells.change(times[-1] / times[0]),
                name,
            )
            for name, times in ((self._name(trend), trend.times) for trend in trends)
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


def _around(trend: Trend, step: Step) -> list[Point]:
    return trend.points[step.position - 1 : step.position + 1]


def _bars(times: Sequence[float]) -> str:
    """A bar for each run, or for each few of many."""
    size = -(-len(times) // _MOST_BARS)
    values = [log(median(times[start : start + size])) for start in range(0, len(times), size)]
    low, span = min(values), max(max(values) - min(values), _LEAST_SPAN)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
