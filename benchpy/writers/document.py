"""What the Markdown and the HTML page share: they take rows as they come, and write at the end."""

from collections.abc import Sequence
from typing import TextIO

from benchpy.model.comparison import Comparison, Record
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series
from benchpy.writers import cells
from benchpy.writers.base import Writer
from benchpy.writers.columns import ResultRow, result_rows
from benchpy.writers.labels import SeriesNames
from benchpy.writers.summary import Summary


class DocumentWriter(Writer):
    """Hands on each comparison and the rows of each problem, and keeps none of them."""

    def __init__(self, stream: TextIO, info: RunInfo):
        super().__init__(stream, info)
        self._names = SeriesNames(info)
        self._siblings: list[Result] = []
        self._footnoted: dict[tuple[bool, ...], Result] = {}  # one for each set of footnotes
        self._compared_series: set[Series] = set()

    def add_problem(self, rows: Sequence[ResultRow]) -> None:
        raise NotImplementedError

    def add_comparison(self, comparison: Comparison) -> None:
        raise NotImplementedError

    def write(self, summary: Summary) -> None:
        raise NotImplementedError

    @property
    def footnotes(self) -> list[str]:
        return cells.footnotes(list(self._footnoted.values()))

    @property
    def compares_several_targets(self) -> bool:
        return cells.are_several_places(self._compared_series)

    def add(self, record: Record) -> None:
        if isinstance(record, Comparison):
            if self.info.comparison:
                self._compared_series.add(record.series)
                self.add_comparison(record)
            return
        if self._siblings and record.row != self._siblings[0].row:
            self._close_problem()
        self._siblings.append(record)
        self._footnoted[cells.footnote_causes(record)] = record

    def _close_problem(self) -> None:
        self.add_problem(result_rows(self.info, self._names, self._siblings))
        self._siblings = []

    def finish(self, summary: Summary) -> None:
        if self._siblings:
            self._close_problem()
        self.write(summary)
