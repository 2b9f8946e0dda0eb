"""--sweep: batches at each point of a sweep, and the place of each problem in it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.variant import Swept
from benchpy.parsers.batch import MAX_PROBLEMS, Batch
from benchpy.parsers.what_if import MAX_POINTS, SWEEP_LIMITS


class _Point(NamedTuple):
    first_index: int
    values: dict[str, int]
    first_curve: int


class Sweep:
    """Each batch runs at every combination of the names that it has in braces."""

    def __init__(self, written: Sequence[Batch], swept: Sequence[Swept]):
        """Raises `InputError`."""
        self.batches: list[Batch] = []
        self._points: list[_Point] = []
        start = start_of(swept)
        surveys = [batch.at(start).survey() for batch in written]
        for name in start.keys() - {name for survey in surveys for name in survey.swept}:
            raise InputError(
                f"--sweep {name}: no problem has {{{name}}}, as in '{{{name}}}x64:64x64'"
            )
        names = [[each for each in swept if each.name in survey.swept] for survey in surveys]
        sizes = [prod(len(each.values) for each in own) for own in names]
        problems = sum(size * each.unfiltered for size, each in zip(sizes, surveys, strict=True))
        if sum(sizes) > MAX_POINTS or problems > MAX_PROBLEMS:
            raise InputError(f"--sweep: {SWEEP_LIMITS}")
        index = curve = 0
        for batch, own in zip(written, names, strict=True):
            most = 0
            for values in _combinations(own):
                self.batches.append(batch.at(start | values))
                self._points.append(_Point(index, values, curve))
                count = self.batches[-1].survey().count
                index, most = index + count, max(most, count)
            curve += most

    def placed(self, result: Result, index: int) -> Result:
        """The result with its point and curve. `index` is that of its problem as written."""
        point = self._points[bisect_right(self._points, index, key=lambda p: p.first_index) - 1]
        if not point.values:
            return result
        curve = point.first_curve + index - point.first_index
        return replace(result, sweep=point.values, curve=curve)


def start_of(swept: Sequence[Swept]) -> dict[str, int]:
    """The first value of each name. Raises `InputError`."""
    start: dict[str, int] = {}
    for name, values in swept:
        if name in start:
            raise InputError(f"--sweep {name}: the name is given twice; join its values by commas")
        start[name] = values[0]
    return start


def _combinations(swept: Sequence[Swept]) -> Iterator[dict[str, int]]:
    for values in product(*(each.values for each in swept)):
        yield {each.name: value for each, value in zip(swept, values, strict=True)}
