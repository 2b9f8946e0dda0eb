"""CSV: a row per result, or per comparison where the run has those."""

import csv
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct

from benchpy.model.comparison import Record
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.store.spool import Spool
from benchpy.writers import flat
from benchpy.writers.base import Writer
from benchpy.writers.problem_columns import CACHED_GROUPS, ColumnGroup, ProblemColumns
from benchpy.writers.summary import Summary


class _Row(Struct, array_like=True):
    """A row, less the cells that are known only at the end."""

    own: list[Any]
    series: Series
    of_problem: list[Any]  # for the columns that there were so far


class CsvWriter(Writer):
    """Writes its rows at the end, since only that tells the columns, the verdict and the totals."""

    def start(self) -> None:
        self._problem_columns = ProblemColumns()
        self._problem_keys: dict[str, None] = {}
        self._cells_of = lru_cache(CACHED_GROUPS)(self._new_group)
        self._rows = Spool[_Row](_Row)

    def add(self, record: Record) -> None:
        if not flat.has_row(self.info, record):
            return
        by_key: dict[str, Any] = {}
        for group in self._problem_columns.groups(record):
            by_key |= self._cells_of(group)
        of_problem = list(map(by_key.get, self._problem_keys))
        self._rows.append(_Row(_cells(flat.own_values(record)), record.series, of_problem))

    def _new_group(self, group: ColumnGroup) -> dict[str, Any]:
        """Adds the group's columns to the table, and returns its cells."""
        self._problem_keys |= dict.fromkeys(group.values)
        return dict(zip(group.values, _cells(group.values.values()), strict=True))

    def finish(self, summary: Summary) -> None:
        closing_values = flat.closing_values(summary)
        closing = cache(lambda series: _cells(closing_values(series)))
        table = csv.writer(self.stream)
        table.writerow([*flat.fixed_keys(self.info), *self._problem_keys])
        for row in self._rows:
            later_cells = [None] * (len(self._problem_keys) - len(row.of_problem))
            table.writerow(row.own + closing(row.series) + row.of_problem + later_cells)


def _cells(values: Iterable[Any]) -> list[Any]:
    return [_as_text(value) if isinstance(value, str) else value for value in values]


@lru_cache(maxsize=4096)
def _as_text(text: str) -> str:
    """Keeps a text that a spreadsheet would take for a formula as text, with an apostrophe."""
    if text.startswith(("=", "+", "-", "@")):
        return "'" + printable(text)
    return printable(text)
