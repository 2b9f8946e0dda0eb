"""The curves of a sweep, and the cliffs in them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchpy.analysis.ratios import speedup_between
from benchpy.model.answers import Cliff
from benchpy.model.outcome import Outcome
from benchpy.model.problem import repeat_count
from benchpy.model.result import Result
from benchpy.model.target import Series

SMALLER_IS_SLOWER, RATE_FALLS = "smaller_is_slower", "rate_falls"
_LEAST_FACTORS = {SMALLER_IS_SLOWER: 1.2, RATE_FALLS: 4 / 3}
_SURELY = 1.1  # a cliff's interval lies wholly above this factor


class Curve(NamedTuple):
    """The timed results of one problem in one series, where only one name of the sweep changes."""

    name: str
    results: list[Result]  # by rising value

    def x(self, result: Result) -> int:
        return (result.sweep or {})[self.name]

    @property
    def series(self) -> Series:
        return self.results[0].series

    @property
    def problem(self) -> Hashable:
        """What the curves of one problem share, in all series."""
        first = self.results[0]
        fixed = tuple(item for item in (first.sweep or {}).items() if item[0] != self.name)
        # Each value of --fusion is a problem with a curve of its own, which follows the first's.
        place_in_row = first.index - first.row
        return (first.curve or 0) - place_in_row, fixed


def is_on_curve(result: Result) -> bool:
    """An empty problem has no rate."""
    return bool(result.sweep and result.time_ms and work(result)) and not result.is_other_impl


def curves_of(results: Sequence[Result], along_every_name: bool = False) -> list[Curve]:
    """A curve runs along the name that has the most values."""
    values: defaultdict[str, set[int]] = defaultdict(set)
    for result in results:
        for name, value in (result.sweep or {}).items():
            values[name].add(value)
    found: dict[Hashable, Curve] = {}
    for result in results:
        sweep = result.sweep or {}
        names = sorted(sweep, key=lambda name: -len(values[name]))
        for name in names if along_every_name else names[:1]:
            others = tuple(item for item in sweep.items() if item[0] != name)
            key = result.curve, name, others, result.series
            found.setdefault(key, Curve(name, [])).results.append(result)
    for curve in found.values():
        curve.results.sort(key=curve.x)
    return [curve for curve in found.values() if len(curve.results) > 1]


def joint_rates(curves: Sequence[Curve], rate: Callable[[Result], float]) -> dict[int, float]:
    """The rate of those curves together that lack no point. A gap would look like a step."""
    most = max(len(curve.results) for curve in curves)
    done, times = defaultdict[int, float](float), defaultdict[int, float](float)
    for curve in (curve for curve in curves if len(curve.results) == most):
        for result in curve.results:
            ms = result.typical_ms * (repeat_count(result.name) or 1)
            done[curve.x(result)] += rate(result) * ms
            times[curve.x(result)] += ms
    return {x: done[x] / times[x] for x in sorted(times)}


def work(result: Outcome) -> int:
    """The operations, or the bytes where the driver counts none."""
    if result.ops is None:
        return (result.input_bytes or 0) + (result.output_bytes or 0)
    return result.ops


class Suspect(NamedTuple):
    smaller: Result
    larger: Result
    kind: str

    def factor(self, speedup: float) -> float:
        """The height of the cliff, if the larger problem is `speedup` times as fast."""
        if self.kind == SMALLER_IS_SLOWER:
            return speedup
        return work(self.smaller) / work(self.larger) / speedup

    @property
    def first_factor(self) -> float:
        return self.factor(self.smaller.typical_ms / self.larger.typical_ms)

    def confirmed_by(self, smaller: Outcome, larger: Outcome) -> Cliff | None:
        """Takes the outcomes of timing the two in turns."""
        if not (smaller.time_ms and larger.time_ms):
            return None
        speedup, interval = speedup_between(smaller, larger)
        if not interval:
            return None
        factor = self.factor(speedup)
        low, high = sorted(map(self.factor, interval))
        # A disturbed pair must show a cliff far higher than the stolen time could have made.
        trust = (1 - max(smaller.stolen or 0, larger.stolen or 0)) ** 2
        if factor * trust < _LEAST_FACTORS[self.kind] or low * trust < _SURELY:
            return None
        return Cliff(
            *self.smaller.series,
            curve=self.smaller.curve or 0,
            sweep=(self.smaller.sweep or {}, self.larger.sweep or {}),
            problem=(self.smaller.problem, self.larger.problem),
            ms=(smaller.time_ms.typical, larger.time_ms.typical),
            impl=(smaller.impl, larger.impl),
            kind=self.kind,
            factor=factor,
            interval=(low, high),
        )


def suspects(curves: Iterable[Curve]) -> list[Suspect]:
    """The neighbours that look like a cliff, the highest first."""
    found = [each for curve in curves for pair in pairwise(curve.results) for each in _judged(pair)]
    return sorted(found, key=lambda suspect: -suspect.first_factor)


def _judged(neighbours: Sequence[Result]) -> Iterator[Suspect]:
    smaller, larger = sorted(neighbours, key=work)
    for kind, least in _LEAST_FACTORS.items():
        if (suspect := Suspect(smaller, larger, kind)).first_factor >= least:
            yield suspect
