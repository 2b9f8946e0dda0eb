"""Records as flat rows, for the CSV and for `rows()`: their columns, options and shapes."""

from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache
from typing import Any

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.comparison import Comparison, Record
from benchpy.model.errors import InputError
from benchpy.model.problem import Options
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series
from benchpy.parsers.values import REAL
from benchpy.writers.columns import COMPARISON_COLUMNS, RESULT_COLUMNS, ComparisonRow, ResultRow
from benchpy.writers.summary import Summary

FlatRow = dict[str, Any]
# A table has no other place for what is known only at the end of a run.
_CLOSING_KEYS = ("run_verdict", "total_ms", "total_speedup")
# Spreadsheets know these columns by their places, so later ones follow them.
_FIRST_OF_RESULTS = (
    *("index", "driver", "name", "problem", "lib", "isa", "threads", "status", "reason", "impl"),
    *("min_ms", "median_ms", "mean_ms", "max_ms", "spread_ms", "gflops", "gbps", "create_ms"),
    *("speedup", "speedup_low", "speedup_high", "peak_share", "note"),
)
_FIRST_OF_COMPARISONS = (
    *("index", "driver", "name", "problem", "isa", "threads", "verdict", "blocks", "reason"),
    *("base_status", "new_status", "base_impl", "new_impl", "base_ms", "new_ms", "pairs"),
    *("ratio", "ratio_low", "ratio_high"),
)
_RENAMED_OPTIONS = {"impl": "impl_filter"}  # `impl` is the implementation that ran


def fixed_keys(info: RunInfo) -> dict[str, None]:
    """The keys that a run's rows have whatever its problems are, in order."""
    first = _FIRST_OF_COMPARISONS if info.comparison else _FIRST_OF_RESULTS
    columns = COMPARISON_COLUMNS if info.comparison else RESULT_COLUMNS
    return dict.fromkeys([*first, *(each.key for each in columns if each.key), *_CLOSING_KEYS])


def has_row(info: RunInfo, record: Record) -> bool:
    """Where a run has comparisons, its rows are those and not their results."""
    return isinstance(record, Comparison if info.comparison else Result)


def flat_row(record: Record) -> FlatRow:
    if isinstance(record, Result):
        result_row = ResultRow(record)
        row = {c.key: c.value(result_row) for c in RESULT_COLUMNS if c.key}
        row |= {f"sweep_{name}": value for name, value in (record.sweep or {}).items()}
    else:
        comparison_row = ComparisonRow(record)
        row = {c.key: c.value(comparison_row) for c in COMPARISON_COLUMNS if c.key}
    plain = {key: value.value if isinstance(value, Enum) else value for key, value in row.items()}
    return plain | _problem_columns(record.problem)


def closer(summary: Summary) -> Callable[[FlatRow], FlatRow]:
    """Gives what adds the run's verdict to a row, and the total of its target and variant."""
    verdict, is_compared = str(summary.verdict), bool(summary.info.comparison)
    # A comparison names no library. Its total is that of the new one, which comes last.
    totals = {
        total.series._replace(lib=None) if is_compared else total.series: total
        for total in summary.totals
    }

    def closed(row: FlatRow) -> FlatRow:
        total = totals.get(Series._make(map(row.get, Series._fields)))
        values = verdict, total and total.ms, total and total.speedup
        return row | dict(zip(_CLOSING_KEYS, values, strict=True))

    return closed


def flat_rows(records: Iterable[Record], summary: Summary) -> list[FlatRow]:
    """Rows that all have the same keys, with None where a problem lacks one."""
    info, closed = summary.info, closer(summary)
    rows = [flat_row(record) for record in records if has_row(info, record)]
    blank: FlatRow = fixed_keys(info)
    for row in rows:
        blank |= dict.fromkeys(row)
    return [closed(blank | row) for row in rows]


@lru_cache(maxsize=64)  # a problem's targets follow each other
def _problem_columns(line: str) -> FlatRow:
    try:
        problem = parse_problem(line)
    except InputError:  # such as a line of a driver that only benchdnn has
        return {}
    fields = get_driver(problem.driver).shapes.columns(problem.shape)
    shape = {key: _as_written(value) for key, value in fields.items()}
    return shape | _option_columns(problem.driver, problem.options)


@lru_cache(maxsize=4096)
def _option_columns(driver: str, options: Options) -> FlatRow:
    columns = {}
    for option in get_driver(driver).problem_options:
        value = options[option]
        if not isinstance(value, int | float):
            value = option.kind.format(value) if option.default or option.word(value) else ""
        columns[_RENAMED_OPTIONS.get(option.name, option.name)] = _as_written(value)
    return columns


def _as_written(value: Any) -> Any:
    """0.1 in place of the f32 that is nearest to it."""
    return float(REAL.format(value)) if isinstance(value, float) else value
