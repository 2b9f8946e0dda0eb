"""CSV: a row per result."""

import csv
from collections.abc import Mapping
from typing import Any

from benchpy.model.result import Result
from benchpy.writers.base import Writer

_PLAIN = ("index", "driver", "name", "problem", "lib", "isa", "threads", "status", "reason", "impl")
_TIMES = ("min", "median", "mean", "max", "spread")


class CsvWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self._rows = csv.writer(self.stream)
        times = (f"{statistic}_ms" for statistic in _TIMES)
        self._rows.writerow((*_PLAIN, *times, "gflops", "gbps", "create_ms"))

    def add(self, result: Result) -> None:
        cells = [getattr(result, name) for name in _PLAIN]
        cells += [(result.time_ms or {}).get(statistic) for statistic in _TIMES]
        cells += [result.gflops, result.gbps, result.creation_ms]
        self._rows.writerow(map(_as_text, cells))


def _as_text(cell: Any) -> Any:
    """A spreadsheet would take these for formulas; an apostrophe keeps them text."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if is_formula else cell
