"""Piped output: a line per result as it arrives, with the problem's whole text last."""

import shutil
import sys
from collections.abc import Sequence

from benchpy.model.comparison import Record
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.model.table import Answer
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers.base import Writer
from benchpy.writers.columns import (
    EFFICIENCY,
    IMPL,
    NOTE,
    PEAK,
    RANK,
    RESULT_COLUMNS,
    SPEEDUP,
    ResultRow,
    figures,
)
from benchpy.writers.labels import SeriesNames
from benchpy.writers.summary import Summary
from benchpy.writers.text import section_lines


class ScreenWriter(Writer):
    """Begins with the run's opening, and closes with the summary, the sections and the answers."""

    @property
    def is_listing(self) -> bool:
        return not (self.info.targets or self.info.comparison)

    def write_opening(self) -> None:
        if self.info.opening:
            self.write_lines(*self._lines([*self.info.opening, []])[1:])

    def _lines(self, sections: Sequence[Answer]) -> list[str]:
        width = shutil.get_terminal_size().columns
        if self.is_listing:  # it stays a valid batch file
            return [f"# {line}".rstrip() for line in section_lines(sections, width - 2)]
        return section_lines(sections, width)

    def finish(self, summary: Summary) -> None:
        """The last lines stay in sight: what calls for action, or else the main answer."""
        sections = self._lines([*summary.sections, *reversed(summary.answers)])
        if self.is_listing:
            self.write_lines(*sections)
            self.stream.flush()
            print(*summary.screen_lines(), sep="\n", file=sys.stderr)
        elif not sections or (summary.verdict.passed and not summary.advice()):
            self.write_lines(*summary.screen_lines(), *sections)
        else:
            self.write_lines(*sections, "", *summary.screen_lines())


class PlainWriter(ScreenWriter):
    def start(self) -> None:
        info, self._names = self.info, SeriesNames(self.info)
        series = [
            Series(*target.id, variant, next(iter(info.history), None))
            for target in info.targets
            for variant in info.variants or [None]
        ]
        self._width = max(map(len, ["target", *(self._names[each] for each in series)]))
        has_rivals = bool(info.variants or info.all_impls)
        is_needed = {
            PEAK: len(info.targets) > 1,
            SPEEDUP: len(info.targets) > 1 or has_rivals,
            EFFICIENCY: len({target.threads for target in info.targets}) > 1,
            RANK: has_rivals,
        }
        self._columns = [
            c for c in figures(RESULT_COLUMNS) if info.timed and is_needed.get(c, True)
        ]
        aligned = "".join(f"{{:>{column.width}}}  " for column in self._columns)
        self._form = f"{{:11}} {{:{self._width}}}  {aligned}{{:28}} {{}}"
        self._shows_speedups = SPEEDUP in self._columns
        self._siblings: list[Result] = []
        self._footnoted: dict[tuple[bool, ...], Result] = {}  # one for each set of footnotes
        self.write_opening()
        if info.targets:
            self.write_lines(*cells.heading(self.info))
            titles = [column.title for column in self._columns]
            self._write("status", "target", titles, IMPL.title, "problem")

    def add(self, record: Record) -> None:
        if not isinstance(record, Result):
            return
        if record.status is Status.LISTED:
            self.stream.write(printable(record.problem) + "\n")
            return
        row = ResultRow(record)
        if self._shows_speedups:
            if self._siblings and self._siblings[0].row != record.row:
                self._siblings.clear()
            self._siblings.append(record)
            row = ResultRow(record, speedup=cells.speedup_of(record, self._siblings))
            self._footnoted[cells.footnote_causes(record)] = record
        texts = [column.text(row) or "-" for column in self._columns]
        problem = record.problem + (f"  # {remarks}" if (remarks := NOTE.text(row)) else "")
        target = self._names[record.series] or "-"
        self._write(record.status, target, texts, IMPL.text(row), problem)

    def finish(self, summary: Summary) -> None:
        notes = (note for each in self._footnoted.values() for note in cells.footnotes([each]))
        self.write_lines(*dict.fromkeys(notes))
        super().finish(summary)

    def _write(self, status: str, target: str, texts: Sequence[str], impl: str, rest: str) -> None:
        line = self._form.format(status, target, *texts, impl or "-", rest)
        self.stream.write(printable(line) + "\n")


class FindingsWriter(Writer):
    """The screen of `fuzz` and `shrink`, whose sections tell the failures in their own way."""

    def start(self) -> None:
        self.write_lines(*cells.library_lines(self.info))

    def finish(self, summary: Summary) -> None:
        counts, *findings = summary.sections or [[summary.tally.counts()]]
        self.write_lines(*section_lines([counts])[1:])
        if not summary.verdict.passed or summary.verdict.caveats:
            self.write_lines(str(summary.verdict))
        self.write_lines(*section_lines(findings))
