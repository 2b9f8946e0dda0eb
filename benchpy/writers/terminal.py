"""A terminal's output: a line of progress, and tables that fit its width."""

from collections.abc import Sequence
from time import monotonic

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.labels import short_labels
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.model.verdict import fails
from benchpy.model.wording import counted
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.grid import Cell, Grid, fitted_grid, styled
from benchpy.writers.plain import ScreenWriter
from benchpy.writers.series_names import SeriesNames
from benchpy.writers.side_by_side import (
    kernel_cell,
    kernel_legend,
    notes_of,
    series_of,
    side_by_side,
    status_cell,
)
from benchpy.writers.text import wrapped

ROWS_IN_A_TABLE = 60
_LEAST_COLUMN = 20  # for a target or a variant, if they are to stand side by side
_USUAL = {Status.PASSED, Status.UNCHECKED}
_ERASE_LINE = "\r\x1b[K"


class TerminalWriter(ScreenWriter):
    """Shows every problem that has a time or fails. Of the others it shows the first few."""

    wraps_all = True

    def start(self) -> None:
        self._names = SeriesNames(self.info)
        self._waiting: list[Row] = []
        self._legends: dict[str, None] = {}
        self._rows = self._hidden = 0
        self._started = self._refreshed = monotonic()
        self.write_opening()
        self.write_lines(*cells.heading(self.info))

    def add_row(self, row: Row) -> None:
        self._rows += 1
        if self.info.history:  # its answer has a line for each problem
            return
        is_notable = any(each.time_ms or fails(self.info, each) for each in row.candidates)
        if is_notable or self._rows <= ROWS_IN_A_TABLE:
            self._waiting.append(row)
        else:
            self._hidden += 1
        if len(self._waiting) == ROWS_IN_A_TABLE:
            self._write_table()
        if monotonic() - self._refreshed > 0.1:
            self._write_progress(row.candidates[-1].index + 1)

    def _write_progress(self, done: int) -> None:
        self._refreshed, count = monotonic(), self.info.problems
        if self.info.shard:
            done = self.info.shard.size(done)
        seconds = (self._refreshed - self._started) * max(count - done, 0) / max(done, 1)
        self.stream.write(f"{_ERASE_LINE}{done:,} of {count:,}, about {seconds:,.0f} s to go\r")
        self.stream.flush()

    def finish(self, summary: Summary) -> None:
        self._write_table()
        if self._hidden:
            more = counted(self._hidden, "more problem")
            self.write_lines(f"... and {more} without a failure; a pipe or -o FILE gets them all")
        for legend in self._legends:
            self.write_lines(*(styled(line, "dim") for line in wrapped(legend, self.width)))
        self.write_lines("")
        super().finish(summary)

    def _write_table(self) -> None:
        self.stream.write(_ERASE_LINE)
        rows, self._waiting = self._waiting, []
        if not rows:
            return
        shared, labels = short_labels([row.candidates for row in rows])
        if 1 < len(series_of(rows)) <= self.width // _LEAST_COLUMN:
            grid = side_by_side(self.info, rows, self._names, self.width)
        else:
            grid = self._one_below_another(rows, labels)
        self.write_lines("", *(wrapped(shared, self.width) if shared else ()))
        self.write_lines(*grid.lines(self.width))
        results = [result for row in rows for result in row.candidates]
        legends = cells.footnotes(results, shows_peaks=c.PEAK.title in grid.titles)
        legends += [*cells.mark_legend(results), *kernel_legend(rows)]
        if any(result.time_ms and result.time_ms.median for result in results):
            has_rates = c.GFLOPS.title in grid.titles or c.GBPS.title in grid.titles
            legends.insert(0, cells.TIMES_AND_RATES if has_rates else cells.TIMES)
        self._legends |= dict.fromkeys(legends)

    def _one_below_another(self, rows: Sequence[Row], labels: Sequence[str]) -> Grid:
        results = [result for row in rows for result in row.candidates]
        row_of = {id(result): row for row in rows for result in row.candidates}
        rate, other_rate = (c.GBPS, c.GFLOPS) if self.info.memory_bound else (c.GFLOPS, c.GBPS)
        columns = [c.LOG_MS, c.TIME, c.MIN_MS, c.SPREAD, rate, other_rate, c.CREATE_MS, c.PEAK]
        columns += [c.SPEEDUP, c.EFFICIENCY, c.IMPL]
        optional = [c.MIN_MS, c.EFFICIENCY, c.PEAK, c.SPREAD, other_rate, c.CREATE_MS]
        # The time's cell has the status of a result without one.
        statuses = {result.status for result in results if result.time_ms}
        if not statuses:
            columns = [c.STATUS, c.IMPL]
        elif not statuses <= _USUAL:
            columns.insert(0, c.STATUS)
        if len({result.series for result in results}) > 1:
            columns.insert(0, c.target_column(self._names))
            optional.insert(0, rate)

        def cell(column: c.Column[Result], result: Result) -> Cell:
            if column is c.STATUS or (column is c.TIME and not result.time_ms):
                return status_cell(self.info, result)
            if column is c.IMPL:
                return kernel_cell(row_of[id(result)], result)
            is_doubtful = column is c.TIME and cells.time_mark(result)
            return Cell(column.text(result), "yellow" if is_doubtful else "")

        problems = [
            (label, row.candidates, notes_of(row, self._names))
            for label, row in zip(labels, rows, strict=True)
        ]
        return fitted_grid(columns, optional, problems, cell, self.width)
