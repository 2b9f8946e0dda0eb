"""The table in which each target or variant has a column, for the terminal and for the page."""

from collections.abc import Sequence

from benchpy.analysis.changes import is_another_impl, is_another_kernel
from benchpy.analysis.rows import Row
from benchpy.model.isas import without_isa
from benchpy.model.labels import short_labels
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.status import Status
from benchpy.model.target import Series
from benchpy.model.verdict import fails
from benchpy.model.wording import joined
from benchpy.writers import cells
from benchpy.writers.columns import IMPL, TIME
from benchpy.writers.grid import Cell, Entry, Grid
from benchpy.writers.series_names import SeriesNames

_OTHER_KERNEL, _SAME_KERNEL = "* ", "= "
_LEGENDS = {
    _OTHER_KERNEL: "* marks a change of kernel from the one before it.",
    _SAME_KERNEL: "= marks an ISA that falls back to the very kernel of the one before it.",
}


def series_of(rows: Sequence[Row]) -> list[Series]:
    """The columns that the rows need. There are none if a row has several implementations."""
    results = [result for row in rows for result in row.candidates]
    if any(result.is_other_impl for result in results):
        return []
    return list(dict.fromkeys(result.series for result in results))


def side_by_side(info: RunInfo, rows: Sequence[Row], names: SeriesNames, width: int) -> Grid:
    """Each column has a line with its time and speed-up, and one with its implementation.

    Speed-ups have their intervals if all of those fit into `width`.
    """
    columns, entries = series_of(rows), []
    longest = max(len(_figures(info, each, True).text) for row in rows for each in row.candidates)
    has_room = (longest + 2) * len(columns) <= width
    for label, row in zip(short_labels([row.candidates for row in rows])[1], rows, strict=True):
        by_series = {result.series: result for result in row.candidates}
        results = [by_series.get(series) for series in columns]
        figures = [_figures(info, result, has_room) if result else Cell() for result in results]
        kernels = [kernel_cell(row, result) if result else Cell() for result in results]
        entries.append(Entry(label, [figures, kernels], notes_of(row, names)))
    return Grid([names[series] for series in columns], entries)


def _figures(info: RunInfo, result: Result, with_interval: bool) -> Cell:
    if not result.time_ms:
        return status_cell(info, result)
    speedup = cells.speedup(result.speedup, result.speedup_interval if with_interval else None)
    text = joined(f"{TIME.text(result)} ms", speedup, separator=" ")
    if result.status not in (Status.PASSED, Status.UNCHECKED):
        return Cell(f"{text} {result.status}", status_cell(info, result).style)
    return Cell(text, "yellow" if cells.time_mark(result) else "")


def status_cell(info: RunInfo, result: Result) -> Cell:
    if fails(info, result):
        return Cell(result.status, "red")
    return Cell(result.status, "green" if result.status is Status.PASSED else "yellow")


def kernel_cell(row: Row, result: Result) -> Cell:
    if mark := _kernel_mark(row, result):
        return Cell(mark + IMPL.text(result), "cyan")
    return Cell(IMPL.text(result), "yellow" if result.uses_reference_kernel else "dim")


def _kernel_mark(row: Row, result: Result) -> str:
    """How its implementation compares with that of the candidate before it."""
    ran = [each for each in row.as_written if each.impl]
    if result not in ran[1:]:
        return ""
    before = ran[ran.index(result) - 1]
    if is_another_kernel(before.impl, result.impl):
        return _OTHER_KERNEL
    differs_in_isa_alone = before.series._replace(isa=result.isa) == result.series
    names_its_isa = without_isa(result.impl) != result.impl  # gemm:jit:f32 has code for each ISA
    if differs_in_isa_alone and names_its_isa and not is_another_impl(before.impl, result.impl):
        return _SAME_KERNEL
    return ""


def kernel_legend(rows: Sequence[Row]) -> list[str]:
    marks = {_kernel_mark(row, result) for row in rows for result in row.candidates}
    return [legend for mark, legend in _LEGENDS.items() if mark in marks]


def notes_of(row: Row, names: SeriesNames) -> list[str]:
    """The candidates' notes. One that all of them have stands once."""
    notes = {cells.own_note(result) for result in row.candidates}
    if len(notes) == 1:
        return list(filter(None, notes))
    return [f"{names[r.series]}: {cells.own_note(r)}" for r in row.candidates if r.note]
