"""Follows a run's results, and gives its answers once they are all in."""

from collections.abc import Sequence
from functools import cached_property

from benchpy.analysis.curves import is_on_curve
from benchpy.analysis.totals import Adder, Totals
from benchpy.model.answers import Cliff
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Answer
from benchpy.writers.answers.adjustments import Adjustments
from benchpy.writers.answers.curves import curve_answers
from benchpy.writers.answers.history import History
from benchpy.writers.answers.ranking import Ranking
from benchpy.writers.answers.totals import total_answers
from benchpy.writers.labels import SeriesNames


class Answers:
    def __init__(self, info: RunInfo):
        self._info, self._names = info, SeriesNames(info)
        self._adder, self._adjustments = Adder(), Adjustments(info)
        self._ranking = Ranking(info, self._names)
        self._row: list[Result] = []
        self._swept: list[Result] = []
        self._first_index = -1  # of the row
        self._history = History(info, self._names) if info.history else None

    def add(self, result: Result) -> None:
        """Takes the next result. Those of a problem and of its rivals must follow each other."""
        first_index = result.index if result.default_index is None else result.default_index
        if first_index != self._first_index:
            self._close_row()
            self._first_index = first_index
        self._row.append(result)

    def _close_row(self) -> None:
        row, self._row = self._row, []
        as_written = []
        for result in row:
            if result.lib and not result.is_alternative:
                as_written.append(result)
            if result.sweep and not self._history and is_on_curve(result):
                self._swept.append(result)
        if self._info.variants:
            self._adjustments.add(row)
        if as_written:
            self._adder.add(as_written)
            if self._history:
                self._history.add(as_written)
        if len(row) > 1 and not self._history:
            self._ranking.add(row)

    @cached_property
    def totals(self) -> Totals:
        """The totals. Ask only after the last result."""
        self._close_row()
        return self._adder.totals()

    def sections(self, cliffs: Sequence[Cliff]) -> list[Answer]:
        """The answers, of which the most direct comes first."""
        totals, names = self.totals, self._names
        if self._history:
            return self._history.answers(totals)
        curves = curve_answers(self._swept, cliffs, self._info, names)
        others = [*total_answers(totals, names), *self._ranking.answers()]
        if self._info.all_impls:
            others.reverse()
        return [*curves, *others, *self._adjustments.answers()]
