"""Follows a run's results, and gives its answers once they are all in."""

from collections.abc import Sequence
from functools import cached_property

from benchpy.measure.curves import is_on_curve
from benchpy.measure.totals import Adder, Totals
from benchpy.model.answers import Cliff
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Answer
from benchpy.writers.answers.adjustments import Adjustments
from benchpy.writers.answers.curves import curve_answers
from benchpy.writers.answers.history import history_answers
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
        self._dated: list[Sequence[Result]] = []

    def add(self, result: Result) -> None:
        """A problem's results follow each other, with those of its variants or implementations."""
        if self._row and _first_index(result) != _first_index(self._row[0]):
            self._close_row()
        self._row.append(result)

    def _close_row(self) -> None:
        row, self._row = self._row, []
        self._adjustments.add(row)
        as_written = [result for result in row if result.lib and not result.is_alternative]
        if as_written:
            self._adder.add(as_written)
        if not self._info.history:
            self._ranking.add(row)
            self._swept += filter(is_on_curve, row)
        elif as_written:
            self._dated.append(as_written)

    @cached_property
    def totals(self) -> Totals:
        """To be asked after the last result."""
        self._close_row()
        return self._adder.totals()

    def sections(self, cliffs: Sequence[Cliff]) -> list[Answer]:
        """The one that answers most directly comes first."""
        totals, names = self.totals, self._names
        if self._info.history:
            return history_answers(self._dated, totals, self._info, names)
        curves = curve_answers(self._swept, cliffs, self._info, names)
        others = [*total_answers(totals, names), *self._ranking.answers()]
        if self._info.all_impls:
            others.reverse()
        return [*curves, *others, *self._adjustments.answers()]


def _first_index(result: Result) -> int:
    return result.index if result.default_index is None else result.default_index
