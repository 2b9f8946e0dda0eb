"""CSV: a row per result, or per comparison where the run has those."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from benchpy.model.comparison import Record
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.store.spool import Spool
from benchpy.writers import flat
from benchpy.writers.base import Writer
from benchpy.writers.summary import Summary


class CsvWriter(Writer):
    """Writes its rows at the end, since only that tells the columns, the verdict and the totals."""

    def start(self) -> None:
        self._problem_keys: dict[str, None] = {}
        # The record's cells, its series, its problem's cells, and how many of those there are.
        self._rows = Spool[tuple[str, Series, str, int]](tuple[str, Series, str, int])

    def add(self, record: Record) -> None:
        if not flat.has_row(self.info, record):
            return
        of_problem, keys = flat.problem_columns(record), self._problem_keys
        if not of_problem.keys() <= keys.keys():
            keys |= dict.fromkeys(of_problem)
        own, problem = _cells(flat.own_values(record)), _cells(map(of_problem.get, keys))
        self._rows.append((own, record.series, problem, len(keys)))

    def finish(self, summary: Summary) -> None:
        closing_values = flat.closing_values(summary)
        closing = cache(lambda series: _cells(closing_values(series)))
        self.stream.write(_cells([*flat.fixed_keys(self.info), *self._problem_keys]) + "\r\n")
        for own, series, problem, count in self._rows:
            line = f"{own},{closing(series)},{problem}" if count else f"{own},{closing(series)}"
            later_cells = "," * (len(self._problem_keys) - count)
            self.stream.write(f"{line}{later_cells}\r\n")


def _cells(values: Iterable[Any]) -> str:
    """Part of a line. Most values recur, so this takes half the time of the `csv` module."""
    return ",".join([repr(value) if type(value) is float else _cell(value) for value in values])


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
