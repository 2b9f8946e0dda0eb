"""CSV: a row per result, or per comparison where the run has those."""

import csv
from collections.abc import Iterable
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Record
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.store.spool import Spool
from benchpy.writers import flat
from benchpy.writers.base import Writer
from benchpy.writers.problem_columns import CACHED_GROUPS, ColumnGroup, ProblemColumns

# `writerow` returns what `write` does, which here is the row's text.
_row_text = csv.writer(SimpleNamespace(write=str), lineterminator="").writerow


class CsvWriter(Writer):
    """Writes its rows at the end, since only that tells the columns, the verdict and the totals."""

    def start(self) -> None:
        self._problem_columns = ProblemColumns()
        self._problem_keys: dict[str, None] = {}
        self._cells_of = lru_cache(CACHED_GROUPS)(self._new_group)
        self._texts = Spool()  # of each row's own cells, and of its problem's
        self._rows: list[tuple[Series, int]] = []  # with the problem's columns that there were

    def add(self, record: Record) -> None:
        if not flat.has_row(self.info, record):
            return
        by_key: dict[str, Any] = {}
        for group in self._problem_columns.groups(record):
            by_key |= self._cells_of(group)
        own = _row_text(_cells(flat.own_values(record)))
        # The first cell keeps the place of those that are known only at the end.
        of_problem = _row_text(["\t", *map(by_key.get, self._problem_keys)])
        self._texts.append(f"{own},{of_problem}")
        self._rows.append((record.series, len(self._problem_keys)))

    def _new_group(self, group: ColumnGroup) -> dict[str, Any]:
        """Adds the group's columns to the table, and returns its cells."""
        self._problem_keys |= dict.fromkeys(group.values)
        return dict(zip(group.values, _cells(group.values.values()), strict=True))

    def finish(self, summary: Summary) -> None:
        closing_values = flat.closing_values(summary)
        closing = cache(lambda series: _row_text(_cells(closing_values(series))))
        csv.writer(self.stream).writerow([*flat.fixed_keys(self.info), *self._problem_keys])
        for text, (series, columns) in zip(self._texts, self._rows, strict=True):
            later_cells = "," * (len(self._problem_keys) - columns)
            self.stream.write(text.replace("\t", closing(series)) + later_cells + "\r\n")


def _cells(values: Iterable[Any]) -> list[Any]:
    return [_as_text(value) if isinstance(value, str) else value for value in values]


@lru_cache(maxsize=4096)
def _as_text(text: str) -> str:
    """Keeps a text that a spreadsheet would take for a formula as text, with an apostrophe."""
    if text.startswith(("=", "+", "-", "@")):
        return "'" + printable(text)
    return printable(text)
