"""Records as flat rows, for the CSV and for `rows()`: their columns, options and shapes."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Comparison, Record
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series
from benchpy.writers.columns import COMPARISON_DATA, RESULT_DATA
from benchpy.writers.problem_columns import ProblemColumns

FlatRow = dict[str, Any]
# A table has no other place for what is known only at the end of a run.
_CLOSING_KEYS = ("run_verdict", "total_ms", "total_speedup")


def fixed_keys(info: RunInfo) -> list[str]:
    """The keys of `own_values` and `closing_values`, which all rows of a run begin with."""
    columns = COMPARISON_DATA if info.comparison else RESULT_DATA
    return [*(column.key for column in columns), *_CLOSING_KEYS]


def has_row(info: RunInfo, record: Record) -> bool:
    """Whether the record gets a row. Where a run has comparisons, only those do."""
    return isinstance(record, Comparison if info.comparison else Result)


def own_values(record: Record) -> list[Any]:
    if isinstance(record, Result):
        return [column.value(record) for column in RESULT_DATA]
    return [column.value(record) for column in COMPARISON_DATA]


def closing_values(summary: Summary) -> Callable[[Series], list[Any]]:
    """Makes a function that gives the run's verdict, and the total and speed-up of a series."""
    verdict, is_compared = str(summary.verdict), bool(summary.info.comparison)
    # A comparison names no library. Its total is that of the new one, which comes last.
    totals = {
        total.series._replace(lib=None) if is_compared else total.series: total
        for total in summary.total_records
    }

    def values(series: Series) -> list[Any]:
        if total := totals.get(series):
            return [verdict, total.ms, total.speedup]
        return [verdict, None, None]

    return values


def flat_rows(records: Iterable[Record], summary: Summary) -> list[FlatRow]:
    """Rows that all have the same keys, with None where a problem lacks one."""
    keys, closing = fixed_keys(summary.info), closing_values(summary)
    problem_columns, rows, blank = ProblemColumns(), [], dict[str, Any]()
    for record in records:
        if has_row(summary.info, record):
            values = [*own_values(record), *closing(record.series)]
            plain = [value.value if isinstance(value, Enum) else value for value in values]
            row = dict(zip(keys, plain, strict=True))
            for group in problem_columns.groups(record):
                row |= group.values
            blank |= dict.fromkeys(row)
            rows.append(row)
    return [blank | row for row in rows]
