"""Sets the replay's times beside the log's."""

from collections.abc import Sequence
from typing import NamedTuple

from benchpy.model.records import replace
from benchpy.model.result import Logged, Result
from benchpy.model.table import Section, Table
from benchpy.model.target import Series, minor_version
from benchpy.model.wording import counted, number
from benchpy.replay.breakdown import how_to_see_the_rest
from benchpy.replay.labels import label, series_label, share
from benchpy.replay.workload import LoggedProblem, Workload


class _Replayed(NamedTuple):
    ms: float | None
    is_as_logged: bool  # no variant has changed the problem


class _Total(NamedTuple):
    """The time of the problems that have one on both sides, weighted by their counts."""

    problems: int
    logged_ms: float
    our_ms: float


class BesideLog:
    """Puts the log's figures on each result, and keeps ours for the closing tables."""

    def __init__(self, workload: Workload, entries: Sequence[LoggedProblem]):
        self._workload = workload
        self._entries = {entry.problem.name: entry for entry in entries}
        self._replayed: dict[Series, dict[str, _Replayed]] = {}

    def with_log(self, result: Result) -> Result:
        entry = self._entries[result.name]
        logged = Logged(
            line=entry.line,
            count=entry.count,
            impl=entry.impl,
            min_ms=entry.min_ms,
            mean_ms=entry.mean_ms and round(entry.mean_ms, 6),
            total_ms=round(entry.tally.own_ms, 6),
        )
        ms = result.time_ms.typical if result.time_ms else None
        replayed = _Replayed(ms, is_as_logged=result.problem == str(entry.problem))
        # With --all-impls the library's first choice comes first.
        self._replayed.setdefault(result.series, {}).setdefault(result.name, replayed)
        notes = [result.note] if result.note else []
        if replayed.is_as_logged and entry.impl and result.impl not in ("", entry.impl):
            notes.append(f"the log has {entry.impl}")
        return replace(result, log=logged, note="; ".join(notes))

    def sections(self, count: int) -> list[Section]:
        """Tables of the costliest problems of one series, and of all totals, if any was timed."""
        timed = [s for s, own in self._replayed.items() if any(r.ms for r in own.values())]
        if not timed:
            return []
        nearest = max(timed, key=self._likeness_to_log)
        shown = self._workload.costliest(count)
        section: Section = [
            f"beside the log, in ms per call: {series_label(nearest)}",
            self._problems_table(nearest, shown),
            *how_to_see_the_rest(self._workload, len(shown)),
        ]
        if len(timed) == 1:
            return [[*section, *self._total_line(nearest)]]
        totals: Section = [
            "totals, weighted by count; -o FILE.jsonl has both times of each result",
            self._totals_table(timed),
        ]
        return [section, totals]

    def _likeness_to_log(self, series: Series) -> tuple[int, int]:
        header = self._workload.log.header
        same = (
            minor_version(str(series.lib)) == minor_version(header.get("version", "")),
            series.isa == header.get("isa"),
            str(series.threads) == header.get("threads"),
        )
        return sum(each.is_as_logged for each in self._replayed[series].values()), sum(same)

    def _problems_table(self, series: Series, entries: Sequence[LoggedProblem]) -> Table:
        total, rows = self._workload.log.total_ms, []
        for entry in entries:
            replayed = self._replayed[series].get(entry.problem.name)
            rows.append(
                (
                    share(entry.tally.own_ms, total) if entry.tally.timed else "",
                    number(entry.mean_ms),
                    number(entry.min_ms),
                    number(replayed.ms) if replayed else "",
                    str(entry.line),
                    label(entry.problem),
                )
            )
        titles = "share", "log mean", "log min", "ours", "line", "problem"
        return Table(rows, titles, numeric=(0, 1, 2, 3, 4))

    def _total(self, series: Series) -> _Total:
        problems, logged_ms, our_ms = 0, 0.0, 0.0
        for name, replayed in self._replayed[series].items():
            tally = self._entries[name].tally
            if replayed.ms and tally.timed:
                problems += 1
                logged_ms += tally.own_ms
                our_ms += replayed.ms * (tally.timed - tally.nested)
        return _Total(problems, logged_ms, our_ms)

    def _total_line(self, series: Series) -> Section:
        total = self._total(series)
        if not total.problems:
            return []
        return [
            f"total, weighted by count: {number(total.logged_ms)} ms in the log, "
            f"{number(total.our_ms)} ms here",
            f"it covers {counted(total.problems, 'problem')}, with "
            f"{share(total.logged_ms, self._workload.log.total_ms)} of the log's time",
        ]

    def _totals_table(self, all_series: Sequence[Series]) -> Table:
        rows = []
        for series in all_series:
            total = self._total(series)
            covered = share(total.logged_ms, self._workload.log.total_ms)
            rows.append(
                (number(total.logged_ms), number(total.our_ms), covered, series_label(series))
            )
        return Table(rows, ("log ms", "our ms", "covers", "run on"), numeric=(0, 1, 2))
