"""Markdown for a pull request or a job summary: the conclusion first, the long table folded."""

import re
from collections.abc import Sequence

from benchpy.model.comparison import Change, Comparison
from benchpy.model.table import Answer, Plot, Table
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers.columns import (
    CHANGE,
    COMPARISON_COLUMNS,
    NOTE,
    PROBLEM,
    RESULT_COLUMNS,
    STATUS,
    TARGET,
    Column,
    ResultRow,
    Row,
    comparison_rows,
    table_of,
    titled,
)
from benchpy.writers.document import DocumentWriter
from benchpy.writers.summary import Summary
from benchpy.writers.text import USUAL_WIDTH
from benchpy.writers.text_plot import plot_lines
from benchpy.writers.worst_first import WorstFew

# Characters for each of two tables and two runs of sections: a comment on GitHub holds 65,536.
_TABLE_BUDGET, _SECTIONS_BUDGET = 21_000, 8_000
_MOST_ROWS = _TABLE_BUDGET // 20  # no more can fit, since a row takes at least so many characters
_UNFOLDED_ROWS = 30
_LONGEST_CELL = 600
_ROUTINE = (Change.UNCHANGED, Change.UNTIMED, Change.SKIPPED)
_REPRO = Column[ResultRow]("", lambda r: r.record.repro or r.record.problem, title="repro")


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


class _FirstRows:
    """Keeps as many rows as may fit, and counts all."""

    def __init__(self) -> None:
        self.rows: list[ResultRow] = []
        self.count = 0

    def add(self, row: ResultRow) -> None:
        self.count += 1
        if self.count <= _MOST_ROWS:
            self.rows.append(row)


class MarkdownWriter(DocumentWriter):
    def start(self) -> None:
        self._notable, self._routine = WorstFew(_MOST_ROWS), WorstFew(_MOST_ROWS)
        self._failed, self._all = _FirstRows(), _FirstRows()

    def add_problem(self, rows: Sequence[ResultRow]) -> None:
        for row in rows:
            self._all.add(row)
            if row.fails:
                self._failed.add(row)

    def add_comparison(self, comparison: Comparison) -> None:
        if comparison.verdict in _ROUTINE and not comparison.impl_changed:
            self._routine.add(comparison)
        else:
            self._notable.add(comparison)

    def write(self, summary: Summary) -> None:
        notable, rest = self._comparisons() if self.info.comparison else self._results()
        counts, *details = summary.overview()
        blocks = [
            f"## benchpy: {text(str(summary.verdict))}",
            f"**{text(counts)}**",
            "\n".join(f"- {text(line.strip()[:_LONGEST_CELL])}" for line in details),
            notable,
            *_sections(summary.answers),
            *_sections([*self.info.opening, *summary.sections]),
            rest,
            *map(text, self.footnotes),
            "\n".join(f"- {text(line)}" for line in cells.facts(self.info)),
        ]
        self.stream.write("\n\n".join(filter(None, blocks)) + "\n")

    def _comparisons(self) -> tuple[str, str]:
        rest = _folded(f"{self._routine.count:,} more", self._table_of_worst(self._routine))
        return self._table_of_worst(self._notable), rest

    def _table_of_worst(self, worst: WorstFew) -> str:
        rows = comparison_rows(worst.comparisons(), self.compares_several_targets)
        return _rows(titled(COMPARISON_COLUMNS), rows, worst.count)

    def _results(self) -> tuple[str, str]:
        failed = _rows([STATUS, TARGET, NOTE, _REPRO], self._failed.rows, self._failed.count)
        everything = _rows(titled(RESULT_COLUMNS), self._all.rows, self._all.count)
        if self._all.count > _UNFOLDED_ROWS:
            everything = _folded(f"{self._all.count:,} results", everything)
        return failed, everything


def _rows(columns: Sequence[Column[Row]], rows: Sequence[Row], count: int) -> str:
    return _table(table_of(columns, rows, _cell), count, _TABLE_BUDGET)


def _cell(column: Column[Row], row: Row) -> str:
    words = column.text(row)
    if column.title in (PROBLEM.title, _REPRO.title):
        return _code(words)
    if column.title in (STATUS.title, CHANGE.title) and row.fails:
        return f"**{words}**"
    return text(words[:_LONGEST_CELL])


def _sections(sections: Sequence[Answer]) -> list[str]:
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
        elif isinstance(part, str) and part.startswith("  --"):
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
