"""The columns of flat rows that depend on the problem: its sweep, its shape and its options."""

from dataclasses import dataclass
from typing import Any

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.comparison import Record
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.parsers.values import REAL

_RENAMED_OPTIONS = {"impl": "impl_filter"}  # `impl` is the implementation that ran
CACHED_GROUPS = 20_000


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    """Some columns of a row. Rows that have the same shape or options share one group."""

    values: dict[str, Any]


class ProblemColumns:
    """Parses only the lines that bring a new shape or new options, since parsing is slow."""

    def __init__(self) -> None:
        self._shapes: dict[tuple[str, str], ColumnGroup] = {}  # by driver and descriptor
        self._options: dict[str, ColumnGroup] = {}  # by the rest of the line

    def groups(self, record: Record) -> list[ColumnGroup]:
        groups = self._groups_of_line(record.problem)
        if isinstance(record, Result) and record.sweep:
            return [
                ColumnGroup({f"sweep_{name}": value for name, value in record.sweep.items()}),
                *groups,
            ]
        return groups

    def _groups_of_line(self, line: str) -> list[ColumnGroup]:
        start, _, descriptor = line.rpartition(" ")
        shape_key = start.partition(" ")[0], descriptor
        shape, options = self._shapes.get(shape_key), self._options.get(start)
        if shape and options:
            return [shape, options]
        try:
            problem = parse_problem(line)
        except InputError:  # such as a line of a driver that only benchdnn has
            return []
        shape, options = shape or _shape_group(problem), options or _options_group(problem)
        if len(self._shapes) + len(self._options) >= CACHED_GROUPS:
            self._shapes.clear()
            self._options.clear()
        self._shapes[shape_key] = shape
        if start == problem.options.text:  # what an older spelling means may depend on the shape
            self._options[start] = options
        return [shape, options]


def _shape_group(problem: Problem) -> ColumnGroup:
    fields = get_driver(problem.driver).shapes.columns(problem.shape)
    return ColumnGroup({key: _as_written(value) for key, value in fields.items()})


def _options_group(problem: Problem) -> ColumnGroup:
    columns = {}
    for option in get_driver(problem.driver).problem_options:
        value = problem.options[option]
        if not isinstance(value, int | float):
            value = option.kind.format(value) if option.default or option.word(value) else ""
        columns[_RENAMED_OPTIONS.get(option.name, option.name)] = _as_written(value)
    return ColumnGroup(columns)


def _as_written(value: Any) -> Any:
    """The value as its line has it: 0.1 in place of the f32 that is nearest to it."""
    return float(REAL.format(value)) if isinstance(value, float) else value
