"""--sweep: the problems at each point of a sweep, and the curve that each belongs to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, product
from math import prod

from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.variant import Swept
from benchpy.parsers.batch import Batch
from benchpy.parsers.what_if import MAX_POINTS, MAX_SWEPT_PROBLEMS, SWEEP_LIMITS


class Sweep:
    """Each batch is read at every combination of the names that it has in braces."""

    def __init__(self, written: Sequence[Batch], swept: Sequence[Swept]):
        """Takes the batches at the start of the sweep. Raises `InputError`."""
        self.batches: list[Batch] = []
        self.problems: list[Problem] = []
        self._places: list[tuple[dict[str, int], int]] = []  # each problem's point and curve
        self._curves = 0
        start = start_of(swept)
        surveys = [batch.survey() for batch in written]
        for name in start.keys() - {name for survey in surveys for name in survey.swept}:
            example = f"'{{{name}}}x64:64x64'"
            raise InputError(f"--sweep {name}: no problem has {{{name}}}, as in {example}")
        names = [[each for each in swept if each.name in survey.swept] for survey in surveys]
        sizes = [prod(len(each.values) for each in own) for own in names]
        problems = sum(size * each.unfiltered for size, each in zip(sizes, surveys, strict=True))
        if sum(sizes) > MAX_POINTS or problems > MAX_SWEPT_PROBLEMS:
            raise InputError(f"--sweep: {SWEEP_LIMITS}")
        for batch, own in zip(written, names, strict=True):
            self._add(batch, start, list(_combinations(own)))

    def _add(self, written: Batch, start: dict[str, int], points: Sequence[dict[str, int]]) -> None:
        """Adds a batch's problems at each point.

        A problem that a name does not reach runs once, and not at each of its values.
        """
        first_points: dict[tuple[int, Problem, object], dict[str, int]] = {}
        readings = Counter[int]()
        for point in points:
            self.batches.append(batch := written.at(start | point))
            is_filtered = batch.survey().count < batch.survey().unfiltered
            for place, problem in zip(
                batch.places() if is_filtered else count(), batch, strict=False
            ):
                first_points.setdefault((place, problem, problem.controls), point)
                readings[place] += 1
        versions = Counter(place for place, _, _ in first_points)
        for (place, problem, _), point in first_points.items():
            is_constant = versions[place] == 1 and readings[place] > 1
            self.problems.append(problem)
            self._places.append(({} if is_constant else point, self._curves + place))
        self._curves += max(versions, default=-1) + 1

    def placed(self, result: Result, index: int) -> Result:
        """The result with its point and curve. `index` is that of its problem as written."""
        point, curve = self._places[index]
        return replace(result, sweep=point, curve=curve) if point else result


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
