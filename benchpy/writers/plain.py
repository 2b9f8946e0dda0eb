"""Piped output: a line per result as it arrives, with the problem's whole text last."""

import shutil
import sys
from collections.abc import Sequence

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Record
from benchpy.model.status import Status
from benchpy.model.table import Figures
from benchpy.model.target import Series
from benchpy.model.wording import joined, printable
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.answers.collection import answer_of
from benchpy.writers.base import Writer
from benchpy.writers.closing import closing_lines, verdict_lines
from benchpy.writers.series_names import SeriesNames
from benchpy.writers.text import section_lines


class ScreenWriter(Writer):
    """Begins with the run's opening, and closes with its verdict and its answer."""

    wraps_all = False

    @property
    def width(self) -> int:
        return shutil.get_terminal_size().columns

    def write_opening(self) -> None:
        if self.info.opening:
            self.write_lines(*section_lines([*self.info.opening, []], self.width)[1:])

    def finish(self, summary: Summary) -> None:
        self.write_lines(*closing_lines(summary, self.width, self.wraps_all))


class ListingWriter(ScreenWriter):
    """Mode L. All else that it has to say stands in comments, so it stays a valid batch file."""

    def start(self) -> None:
        if self.info.opening:
            self.write_lines(*self._comments([*self.info.opening, []])[1:])

    def add(self, record: Record) -> None:
        self.stream.write(printable(record.problem) + "\n")

    def finish(self, summary: Summary) -> None:
        self.write_lines(*self._comments([*summary.sections, *answer_of(summary).sections]))
        self.stream.flush()
        print(*map(printable, verdict_lines(summary)), sep="\n", file=sys.stderr)

    def _comments(self, sections: Sequence[Figures]) -> list[str]:
        return [f"# {line}".rstrip() for line in section_lines(sections, self.width - 2)]


class PlainWriter(ScreenWriter):
    def start(self) -> None:
        info, self._names = self.info, SeriesNames(self.info)
        series = [
            Series(*target.id, variant, next(iter(info.history), None))
            for target in info.targets
            for variant in info.variants or [None]
        ]
        width = max(map(len, ["target", *(self._names[each] for each in series)]))
        has_contests = bool(info.variants or info.all_impls or info.has_alternatives)
        is_needed = {
            c.LOG_MS: bool(info.opening) and info.log is None,  # only a replay has both times
            c.PEAK: len(info.targets) > 1,
            c.SPEEDUP: len(info.targets) > 1 or has_contests,
            c.EFFICIENCY: len({target.threads for target in info.targets}) > 1,
            c.RANK: has_contests,
        }
        figures = c.RESULT_FIGURES if info.timed else ()
        self._columns = [column for column in figures if is_needed.get(column, True)]
        aligned = "".join(f"{{:>{column.width}}}  " for column in self._columns)
        self._form = f"{{:11}} {{:{width}}}  {aligned}{{:28}} {{}}"
        self._footnotes: dict[str, None] = {}
        self.write_opening()
        self.write_lines(*cells.heading(self.info))
        titles = [column.title for column in self._columns]
        self._write("status", "target", titles, c.IMPL.title, "problem")

    def add_row(self, row: Row) -> None:
        for result in row.candidates:
            if result.status is Status.LISTED:
                self.stream.write(printable(result.problem) + "\n")
                continue
            texts = [column.text(result) or "-" for column in self._columns]
            problem = joined(result.problem, c.NOTE.text(result), separator="  # ")
            target = self._names[result.series] or "-"
            self._write(result.status, target, texts, c.IMPL.text(result), problem)
        if c.SPEEDUP in self._columns:
            notes = cells.footnotes(row.candidates, shows_peaks=c.PEAK in self._columns)
            self._footnotes |= dict.fromkeys(notes)

    def finish(self, summary: Summary) -> None:
        self.write_lines(*self._footnotes, *([""] if summary.timed else []))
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
