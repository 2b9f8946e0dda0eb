"""CSV: a row per result, or per comparison where the run has those."""

from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

from msgspec import Struct

from benchpy.model.comparison import Record
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.store.spool import Spool
from benchpy.writers import flat
from benchpy.writers.base import Writer
from benchpy.writers.problem_columns import REMEMBERED_PARTS, Part, ProblemColumns
from benchpy.writers.summary import Summary


class _Row(Struct, array_like=True):
    """A line, less the cells that are known only at the end."""

    own: str
    series: Series
    of_problem: str
    problem_cells: int  # how many there were so far


class CsvWriter(Writer):
    """Writes its rows at the end, since only that tells the columns, the verdict and the totals."""

    def start(self) -> None:
        self._problem_columns = ProblemColumns()
        self._problem_keys: dict[str, None] = {}
        self._cells_of = lru_cache(REMEMBERED_PARTS)(self._new_part)
        self._rows = Spool[_Row](_Row)

    def add(self, record: Record) -> None:
        if not flat.has_row(self.info, record):
            return
        by_key: dict[str, str] = {}
        for part in self._problem_columns.parts(record):
            by_key |= self._cells_of(part)
        of_problem = ",".join(map(by_key.get, self._problem_keys, repeat("")))
        own = ",".join(_cells(flat.own_values(record)))
        self._rows.append(_Row(own, record.series, of_problem, len(self._problem_keys)))

    def _new_part(self, part: Part) -> dict[str, str]:
        """Adds the part's columns to the table, and returns its cells."""
        self._problem_keys |= dict.fromkeys(part.values)
        return dict(zip(part.values, _cells(part.values.values()), strict=True))

    def finish(self, summary: Summary) -> None:
        closing_values = flat.closing_values(summary)
        closing = cache(lambda series: ",".join(_cells(closing_values(series))))
        titles = [*flat.fixed_keys(self.info), *self._problem_keys]
        self.stream.write(",".join(_cells(titles)) + "\r\n")
        for row in self._rows:
            line = f"{row.own},{closing(row.series)}"
            if row.problem_cells:
                line += f",{row.of_problem}"
            later_cells = "," * (len(self._problem_keys) - row.problem_cells)
            self.stream.write(f"{line}{later_cells}\r\n")


def _cells(values: Iterable[Any]) -> list[str]:
    """The values as cells. Most recur, so this takes half the time of the `csv` module."""
    return [repr(value) if type(value) is float else _cell(value) for value in values]


@lru_cache(maxsize=4096, typed=True)
def _cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return str(value)
    text = printable(value)
    if text.startswith(("=", "+", "-", "@")):  # a spreadsheet would take it for a formula
        text = f"'{text}"
    if "," in text or '"' in text:
        return '"' + text.replace('"', '""') + '"'
    return text
