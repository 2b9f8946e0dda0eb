"""The screen's table of a gate or a comparison, the worst first."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers.columns import (
    CHANGE,
    COMPARED_NOTE,
    COMPARED_TARGET,
    COMPARISON_COLUMNS,
    ComparisonRow,
    comparison_rows,
    figures,
    table_of,
)
from benchpy.writers.labels import labels_for_screen
from benchpy.writers.overflow import Overflow
from benchpy.writers.plain import ScreenWriter
from benchpy.writers.summary import Summary
from benchpy.writers.text import table_lines, wrapped
from benchpy.writers.worst_first import WorstFew, WorstFirst, table_order

MAX_ROWS = 40  # on a terminal; what blocks is always shown
_COLUMNS = (CHANGE, *figures(COMPARISON_COLUMNS), COMPARED_TARGET)
_LAST_RANK = max(column.rank for column in _COLUMNS)
_COLOURS = {Change.IMPROVED: "green", Change.FIXED: "green", Change.UNCHANGED: ""}
_LEAST_LABEL = 24


class PipedComparisons(ScreenWriter):
    """A line for every comparison, with all columns and the whole problem."""

    def start(self) -> None:
        self._rows = WorstFirst[tuple[list[str], str]]()
        self._lengths: set[tuple[int, ...]] = set()  # of the cells of each row
        self._series: set[Series] = set()
        self.write_lines(*cells.heading(self.info))

    def add(self, record: Record) -> None:
        if not isinstance(record, Comparison):
            return
        row = ComparisonRow(record, cells.place(record))
        texts = [column.text(row) for column in _COLUMNS]
        problem = printable(record.problem)
        if remarks := COMPARED_NOTE.text(row):
            problem += f"  # {remarks}"
        self._rows.add(record, (texts, problem))
        self._lengths.add(tuple(map(len, texts)))
        self._series.add(record.series)

    def finish(self, summary: Summary) -> None:
        if self._rows:
            form = self._form_of_lines()
            self.write_lines("", form.format(*(column.title for column in _COLUMNS)) + "problem")
            for texts, problem in self._rows:
                lead = form.format(*[text or "-" for text in texts])
                self.stream.write(f"{lead}{problem}\n")
            self.write_lines("")
        super().finish(summary)

    def _form_of_lines(self) -> str:
        """A format string that aligns a row's cells, and leaves out columns that say nothing."""
        form = ""
        for position, column in enumerate(_COLUMNS):
            longest = max(lengths[position] for lengths in self._lengths)
            if column is COMPARED_TARGET and not cells.are_several_places(self._series):
                continue
            if longest:
                side = ">" if column.is_figure else "<"
                form += f"{{{position}:{side}{max(longest, len(column.title))}}}  "
        return form


class TerminalComparisons(ScreenWriter):
    """The worst comparisons and all that block, fitted to the terminal."""

    def __init__(self, stream: TextIO, info: RunInfo, kept_in: Sequence[Path] = ()):
        super().__init__(stream, info)
        self._worst = WorstFew(MAX_ROWS)
        self._blocking: list[Comparison] = []
        self._series: set[Series] = set()
        self._overflow = Overflow(info, kept_in)

    def start(self) -> None:
        self.write_lines(*cells.heading(self.info))

    def add(self, record: Record) -> None:
        if isinstance(record, Comparison):
            self._worst.add(record)
            self._series.add(record.series)
            if record.blocks:
                self._blocking.append(record)
        hides_some = self._worst.count - len(self._blocking) > MAX_ROWS
        self._overflow.add(record, is_hidden=hides_some)

    def finish(self, summary: Summary) -> None:
        if shown := self._worst.comparisons():
            # The worst of those that block are among them already.
            shown += sorted(self._blocking, key=table_order)[sum(each.blocks for each in shown) :]
            self.write_lines("")
            self._print(comparison_rows(shown, cells.are_several_places(self._series)))
            if hidden := self._worst.count - len(shown):
                self.write_lines(f"... {hidden:,} more; {self._overflow.way_back(summary)}")
            self.write_lines("")
        super().finish(summary)

    def _print(self, rows: Sequence[ComparisonRow]) -> None:
        from rich.console import Console  # slow to import
        from rich.text import Text

        width = shutil.get_terminal_size().columns
        shared, labels = labels_for_screen([[row.record] for row in rows], width)
        wanted = min(max(map(len, labels)), 2 * _LEAST_LABEL)
        for rank in range(_LAST_RANK, -1, -1):
            title, *leads = _leads(rows, rank)
            if len(title) + wanted <= width:
                break
        lines = [Text(shared)] if shared else []
        lines.append(Text(f"{title}problem", "bold"))
        for lead, label, row in zip(leads, labels, rows, strict=True):
            colour = "red" if row.fails else _COLOURS.get(row.record.verdict, "yellow")
            first, *rest = wrapped(label, max(width - len(lead), _LEAST_LABEL))
            lines.append(Text.assemble((lead, colour), first))
            lines += [Text(" " * len(lead) + piece) for piece in rest]
            if remarks := COMPARED_NOTE.text(row):
                lines += [Text(f"  {piece}", "dim") for piece in wrapped(remarks, width - 2)]
        Console(file=self.stream).print(Text("\n").join(lines), soft_wrap=True)


def _leads(rows: Sequence[ComparisonRow], rank: int) -> list[str]:
    """The start of each line, up to the problem, with the titles first."""
    table = table_of((column for column in _COLUMNS if column.rank <= rank), rows)
    return [f"{line}  " for line in table_lines(table, blank="", pads_last=True)]
