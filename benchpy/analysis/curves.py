"""The curves of a sweep, and the cliffs in them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchpy.model.answers import Cliff
from benchpy.model.outcome import Outcome
from benchpy.model.result import Result

SMALLER_IS_SLOWER, RATE_FALLS = "smaller_is_slower", "rate_falls"
_LEAST_FACTORS = {SMALLER_IS_SLOWER: 1.2, RATE_FALLS: 4 / 3}
_SURELY = 1.1  # a cliff's interval lies wholly above this factor


class Curve(NamedTuple):
    """The timed results of one problem in one series, where only one name of the sweep changes."""

    name: str
    results: list[Result]  # by rising value

    def x(self, result: Result) -> int:
        return (result.sweep or {})[self.name]


def is_on_curve(result: Result) -> bool:
    """An empty problem has no rate."""
    return bool(result.sweep and result.time_ms and work(result)) and not result.is_alternative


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
        assert self.smaller.time_ms and self.larger.time_ms
        return self.factor(self.smaller.time_ms.typical / self.larger.time_ms.typical)

    def confirmed_by(self, smaller: Outcome, larger: Outcome) -> Cliff | None:
        """Takes the outcomes of timing the two in turns."""
        if not (smaller.time_ms and larger.time_ms and larger.speedup and larger.speedup_interval):
            return None
        factor = self.factor(larger.speedup)
        low, high = sorted(map(self.factor, larger.speedup_interval))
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
