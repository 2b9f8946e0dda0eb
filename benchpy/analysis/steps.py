"""Finds lasting steps in a problem's times from run to run."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple

LEAST_CHANGE = 0.05
_LEAST_NOISE = 0.005
_LONG_HISTORY = 8  # from here on a level must last for three runs, and before for two


class Step(NamedTuple):
    position: int  # of the first run at the new level
    before: float
    after: float

    @property
    def ratio(self) -> float:
        return self.after / self.before


def _noise_of(times: Sequence[float], steps: int = 0) -> float:
    """The usual relative error of one time, if its largest few changes are `steps`."""
    changes = sorted((abs(log(b / a)) for a, b in pairwise(times)), reverse=True)[steps:]
    return median(changes) / 0.954 if changes else 0  # the median of |x - y| for normal x and y


def usual_noise(histories: Iterable[Sequence[float]]) -> float:
    """A few runs of one problem may agree by chance, which those of all problems do not."""
    return median([_noise_of(times) for times in histories if len(times) > 1] or [0])


def lasting_steps(times: Sequence[float], least_noise: float) -> list[Step]:
    """`least_noise` is the `usual_noise` of these times and their like."""
    values = [log(time) for time in times]
    noise = max(_noise_of(times, steps=1), least_noise, _LEAST_NOISE)
    # In standard errors. A longer history has more places at which chance may look like a step.
    sure = 3.5 + 0.4 * log(len(values))
    shortest = 3 if len(values) >= _LONG_HISTORY else 2
    edges = [0, *_splits(_without_outliers(values), 0, len(values), noise), len(values)]
    while len(edges) > 2:
        levels = [values[start:end] for start, end in pairwise(edges)]
        strengths = [_strength(*pair, sure * noise, shortest) for pair in pairwise(levels)]
        if min(strengths) >= 1:
            return [
                Step(edge, exp(median(before)), exp(median(after)))
                for edge, (before, after) in zip(edges[1:], pairwise(levels), strict=False)
            ]
        del edges[strengths.index(min(strengths)) + 1]
    return []


def _without_outliers(values: Sequence[float]) -> list[float]:
    """A running median, which removes one odd run and keeps a step where it is."""
    inner = [median(values[place - 1 : place + 2]) for place in range(1, len(values) - 1)]
    return [inner[0], *inner, inner[-1]] if inner else list(values)


def _splits(values: Sequence[float], start: int, end: int, noise: float) -> list[int]:
    """More places than there are steps: the best split of a range, and those of both parts."""
    sums, count = list(accumulate(values[start:end])), end - start

    def contrast(left: int) -> float:
        difference = sums[left - 1] / left - (sums[-1] - sums[left - 1]) / (count - left)
        return abs(difference) * sqrt(left * (count - left) / count)

    best = max(range(1, count), key=contrast, default=0)
    if not best or contrast(best) < noise:
        return []
    edge = start + best
    return [*_splits(values, start, edge, noise), edge, *_splits(values, edge, end, noise)]


def _strength(
    before: Sequence[float], after: Sequence[float], margin: float, shortest: int
) -> float:
    """At least 1 for a step that is high, sure and lasting. Weaker ones are given up first."""
    height = abs(median(after) - median(before))
    by_chance = margin * sqrt(1 / len(before) + 1 / len(after))
    strength = height / max(log(1 + LEAST_CHANGE), by_chance)
    lasts = _lasts(before, median(after), shortest) and _lasts(after, median(before), shortest)
    return strength if lasts else strength / (1 + strength)


def _lasts(values: Sequence[float], other_level: float, shortest: int) -> bool:
    """Whether enough runs lie at their own level, which a few odd ones could have made up."""
    level = median(values)
    return sum(abs(value - level) < abs(level - other_level) / 2 for value in values) >= shortest
