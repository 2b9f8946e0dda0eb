"""The screen's table of a gate or a comparison, the worst first."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.run_info import RunInfo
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

MAX_ROWS = 40  # on a terminal; what blocks is always shown
_COLUMNS = (CHANGE, *figures(COMPARISON_COLUMNS), COMPARED_TARGET)
_LAST_RANK = max(column.rank for column in _COLUMNS)
_COLOURS = {Change.IMPROVED: "green", Change.FIXED: "green", Change.UNCHANGED: ""}
_LEAST_LABEL = 24


class ComparisonsWriter(ScreenWriter):
    def __init__(self, stream: TextIO, info: RunInfo, kept_in: Sequence[Path] = ()):
        super().__init__(stream, info)
        self._comparisons: list[Comparison] = []
        self._overflow = Overflow(info, kept_in) if stream.isatty() else None

    def start(self) -> None:
        self.write_lines(*cells.heading(self.info))

    def add(self, record: Record) -> None:
        if self._overflow:
            self._overflow.add(record)
        if isinstance(record, Comparison):
            self._comparisons.append(record)

    def finish(self, summary: Summary) -> None:
        if rows := comparison_rows(self._comparisons):
            self.write_lines("")
            if self._overflow:
                shown = [row for place, row in enumerate(rows) if place < MAX_ROWS or row.fails]
                self._for_terminal(shown)
                if hidden := len(rows) - len(shown):
                    self.write_lines(f"... {hidden:,} more; {self._overflow.way_back(summary)}")
            else:
                self._for_pipe(rows)
            self.write_lines("")
        super().finish(summary)

    def _for_pipe(self, rows: Sequence[ComparisonRow]) -> None:
        title, *leads = _leads(rows, _LAST_RANK, "-")
        self.write_lines(f"{title}problem")
        for lead, row in zip(leads, rows, strict=True):
            remarks = f"  # {text}" if (text := COMPARED_NOTE.text(row)) else ""
            self.write_lines(lead + printable(row.record.problem) + remarks)

    def _for_terminal(self, rows: Sequence[ComparisonRow]) -> None:
        from rich.console import Console  # slow to import
        from rich.text import Text

        width = shutil.get_terminal_size().columns
        shared, labels = labels_for_screen([[row.record] for row in rows], width)
        wanted = min(max(map(len, labels)), 2 * _LEAST_LABEL)
        for rank in range(_LAST_RANK, -1, -1):
            title, *leads = _leads(rows, rank, "")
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


def _leads(rows: Sequence[ComparisonRow], rank: int, blank: str) -> list[str]:
    """The start of each line, up to the problem, with the titles first."""
    table = table_of((column for column in _COLUMNS if column.rank <= rank), rows)
    return [f"{line}  " for line in table_lines(table, blank, pads_last=True)]
