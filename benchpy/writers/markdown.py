"""Markdown for a pull request or a job summary: the conclusion first, the long table folded."""

import re
from collections.abc import Sequence
from typing import Generic

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Change, Comparison
from benchpy.model.result import Result
from benchpy.model.table import Figures, Plot, Table
from benchpy.model.verdict import fails
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.answers.collection import answer_of
from benchpy.writers.base import Writer
from benchpy.writers.closing import overview
from benchpy.writers.columns import AnyRecord, Column
from benchpy.writers.series_names import SeriesNames
from benchpy.writers.text import USUAL_WIDTH, is_command
from benchpy.writers.text_plot import plot_lines

# Characters for each of two tables and two runs of sections: a comment on GitHub holds 65,536.
_TABLE_BUDGET, _SECTIONS_BUDGET = 21_000, 8_000
_MOST_ROWS = _TABLE_BUDGET // 20  # no more can fit, since a row takes at least so many characters
_UNFOLDED_ROWS = 30
_LONGEST_CELL = 600
_ROUTINE = (Change.UNCHANGED, Change.UNTIMED, Change.SKIPPED)
_REPRO = Column[Result]("", lambda r: r.repro or r.problem, title="repro")


def text(words: str) -> str:
    """Escapes the words, so that markup, mentions and links in them stay as written."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)|__+", _escape, printable(words))
    for letter, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@&#8203;")):
        escaped = escaped.replace(letter, entity)
    return escaped


def _escape(found: re.Match[str]) -> str:
    return "".join(f"\\{letter}" for letter in found[0])


def _code(words: str) -> str:
    """A code span where that is safe in every renderer, else escaped text."""
    if len(words) > _LONGEST_CELL:
        words = words[:_LONGEST_CELL] + "..."
    return text(words) if re.search(r"[`|<\\]", words) or not words else f"`{words}`"


class _FirstRecords(Generic[AnyRecord]):
    """Keeps as many records as may fit, and counts all."""

    def __init__(self) -> None:
        self.records: list[AnyRecord] = []
        self.count = 0

    def add(self, record: AnyRecord) -> None:
        self.count += 1
        if self.count <= _MOST_ROWS:
            self.records.append(record)


class MarkdownWriter(Writer):
    def start(self) -> None:
        self._failed, self._all = _FirstRecords[Result](), _FirstRecords[Result]()

    def add_row(self, row: Row) -> None:
        for result in () if self.info.comparison else row.candidates:
            self._all.add(result)
            if fails(self.info, result):
                self._failed.add(result)

    def finish(self, summary: Summary) -> None:
        notable, rest = self._comparisons(summary) if self.info.comparison else self._results()
        counts, *details = overview(summary)
        headline, sections = answer_of(summary)
        blocks = [
            f"## benchpy: {text(str(summary.verdict))}",
            text(headline),
            f"**{text(counts)}**",
            "\n".join(f"- {text(line.strip()[:_LONGEST_CELL])}" for line in details),
            notable,
            *_sections(sections),
            *_sections([*self.info.opening, *summary.sections]),
            rest,
            *map(text, cells.footnotes(self._all.records)),
            "\n".join(f"- {text(line)}" for line in cells.facts(self.info)),
        ]
        self.stream.write("\n\n".join(filter(None, blocks)) + "\n")

    def _comparisons(self, summary: Summary) -> tuple[str, str]:
        notable, routine = _FirstRecords[Comparison](), _FirstRecords[Comparison]()
        for each in summary.comparisons():
            is_routine = each.verdict in _ROUTINE and not each.impl_changed
            (routine if is_routine else notable).add(each)
        columns = c.comparison_table(len(summary.compared_totals) > 1)
        rest = _folded(f"{routine.count:,} more", self._rows(columns, routine))
        return self._rows(columns, notable), rest

    def _results(self) -> tuple[str, str]:
        names = SeriesNames(self.info)
        failed = self._rows([c.STATUS, c.target_column(names), c.NOTE, _REPRO], self._failed)
        everything = self._rows(c.result_table(names), self._all)
        if self._all.count > _UNFOLDED_ROWS:
            everything = _folded(f"{self._all.count:,} results", everything)
        return failed, everything

    def _rows(self, columns: Sequence[Column[AnyRecord]], first: _FirstRecords[AnyRecord]) -> str:
        shown = [column for column in columns if any(map(column.text, first.records))]
        table = Table(
            rows=[[self._cell(column, record) for column in shown] for record in first.records],
            titles=[column.title for column in shown],
            numeric=[position for position, column in enumerate(shown) if column.is_figure],
        )
        return _table(table, first.count, _TABLE_BUDGET)

    def _cell(self, column: Column[AnyRecord], record: AnyRecord) -> str:
        words = column.text(record)
        if column.title in (c.PROBLEM.title, _REPRO.title):
            return _code(words)
        if column.title in (c.STATUS.title, c.CHANGE.title) and fails(self.info, record):
            return f"**{words}**"
        return text(words[:_LONGEST_CELL])


def _sections(sections: Sequence[Figures]) -> list[str]:
    blocks: list[str] = []
    room = _SECTIONS_BUDGET
    for part in (part for section in sections for part in section):
        if room < 0:
            return [*blocks, "There is more; an .html file has all."]
        if isinstance(part, Plot):
            if part.is_detail:
                continue
            drawing = "\n".join(f"    {line}" for line in plot_lines(part, USUAL_WIDTH))
            blocks.append(f"{text(part.title[:_LONGEST_CELL])}\n\n{drawing}")
        elif isinstance(part, str) and is_command(part):
            blocks.append(_code(printable(part.strip())))
        elif isinstance(part, str):
            blocks.append(text(part.strip()[:_LONGEST_CELL]))
        else:
            rows = [[text(cell[:_LONGEST_CELL]) for cell in row] for row in part.rows]
            blocks.append(_table(part._replace(rows=rows), len(rows), room))
        room -= len(blocks[-1])
    return blocks


def _table(table: Table, count: int, budget: int) -> str:
    """A table of escaped cells. It is cut to `budget` characters, and stands for `count` rows."""
    if not table.rows:
        return ""
    titles = table.titles or [""] * len(table.rows[0])
    rules = ["--:" if position in table.numeric else "---" for position in range(len(titles))]
    lines = []
    for row in (titles, rules, *table.rows):
        lines.append(f"| {' | '.join(row)} |")
        if (budget := budget - len(lines[-1])) < 0 and len(lines) > 2:
            break
    if hidden := count - (len(lines) - 2):
        lines += ["", f"{hidden:,} more rows; a .jsonl or .html file has all."]
    return "\n".join(lines)


def _folded(title: str, table: str) -> str:
    return table and f"<details><summary>{title}</summary>\n\n{table}\n\n</details>"
