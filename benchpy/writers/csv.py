"""CSV: a row per result, or per comparison where the run has those."""

import csv
from collections.abc import Mapping
from typing import Any

from benchpy.model.comparison import Comparison
from benchpy.model.result import Result
from benchpy.writers import cells
from benchpy.writers.base import Writer

_PLAIN = ("index", "driver", "name", "problem", "lib", "isa", "threads", "status", "reason", "impl")
_TIMES = ("min", "median", "mean", "max", "spread")
_FIGURES = ("gflops", "gbps", "create_ms", "speedup", "speedup_low", "speedup_high", "peak_share")
_COMPARED = (
    *("index", "driver", "name", "problem", "isa", "threads", "verdict", "blocks", "reason"),
    *("base_status", "new_status", "base_impl", "new_impl", "base_ms", "new_ms", "pairs", "ratio"),
)


class CsvWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self._rows, self._compares = csv.writer(self.stream), "comparison" in run
        if self._compares:
            self._rows.writerow((*_COMPARED, "ratio_low", "ratio_high"))
        else:
            times = (f"{statistic}_ms" for statistic in _TIMES)
            self._rows.writerow((*_PLAIN, *times, *_FIGURES, "note"))

    def add(self, result: Result) -> None:
        if self._compares:
            return
        details = result.details
        row = [getattr(result, name) for name in _PLAIN]
        row += [(result.time_ms or {}).get(statistic) for statistic in _TIMES]
        row += [result.gflops, result.gbps, result.creation_ms, details.get("speedup")]
        row += details.get("speedup_interval") or (None, None)
        row += [(details.get("peak") or {}).get("share"), cells.note(result)]
        self._rows.writerow(map(_as_text, row))

    def add_comparison(self, comparison: Comparison) -> None:
        row = [getattr(comparison, name) for name in _COMPARED]
        self._rows.writerow(map(_as_text, [*row, *(comparison.interval or (None, None))]))


def _as_text(cell: Any) -> Any:
    """A spreadsheet would take these for formulas; an apostrophe keeps them text."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.startswith(("=", "+", "-", "@")) + cells.printable(cell)
