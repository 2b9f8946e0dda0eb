"""CSV: a row per result, or per comparison where the run has those."""

import csv
import pickle
import tempfile
from typing import Any

from benchpy.model.comparison import Record
from benchpy.model.wording import printable
from benchpy.writers.base import Writer
from benchpy.writers.flat import closer, fixed_keys, flat_row, has_row
from benchpy.writers.summary import Summary


class CsvWriter(Writer):
    """Only the end of a run tells its columns, verdict and totals, so rows wait in a file."""

    def start(self) -> None:
        self._keys, self._count = fixed_keys(self.info), 0
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115 (`finish` closes it)

    def add(self, record: Record) -> None:
        if has_row(self.info, record):
            row = flat_row(record)
            self._keys |= dict.fromkeys(row)
            self._waiting.write(pickle.dumps(row))
            self._count += 1

    def finish(self, summary: Summary) -> None:
        rows, closed = csv.writer(self.stream), closer(summary)
        rows.writerow(self._keys)
        with self._waiting:
            self._waiting.seek(0)
            for _ in range(self._count):
                row = closed(pickle.load(self._waiting))
                rows.writerow([_as_text(row.get(key)) for key in self._keys])


def _as_text(cell: Any) -> Any:
    """Keeps a text that a spreadsheet would take for a formula as text, with an apostrophe."""
    if not isinstance(cell, str):
        return cell
    if cell.startswith(("=", "+", "-", "@")):
        return "'" + printable(cell)
    return printable(cell)
