"""The gate's statistics: screen every problem, then test the suspects on new samples."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import exp, sqrt
from statistics import fmean
from typing import NamedTuple, TypeVar

from benchpy.analysis.ratios import Estimate, estimate
from benchpy.model.comparison import Change

SCREENING_PAIRS = 3
DEFAULT_MAX_PAIRS = 72
_FALSE_ALARM_RATE = 0.05  # per run, were every problem slower by exactly its threshold
_FIRST_LOOK, _LOOK_GROWTH = 4, 1.5
LEAST_PAIRS = SCREENING_PAIRS + _FIRST_LOOK
_PATIENCE = 14  # new samples, after which a problem that does not look slower is let go

Key = TypeVar("Key", bound=Hashable)  # it names a problem
# Starts a fresh pair of processes, and gives log(new time / base time) for each of these
# problems. One that is left out of the answer can no longer be timed.
Draw = Callable[[Sequence[Key]], Mapping[Key, float]]


class Decision(NamedTuple):
    verdict: Change
    estimate: Estimate
    pairs: int

    def shows_slowdown(self, threshold: float) -> bool:
        """Whether the problem must not pass.

        Noise may hide whether a slowdown is beyond the threshold. One that is sure to exist, and
        measures twice the threshold, counts all the same.
        """
        if self.verdict is Change.INCONCLUSIVE:
            return self.estimate.low > 1 and self.estimate.ratio > 1 + 2 * threshold / 100
        return self.verdict is Change.REGRESSED


def decide(
    thresholds: Mapping[Key, float],
    draw: Draw[Key],
    max_pairs: int = DEFAULT_MAX_PAIRS,
    patient: bool = False,
) -> dict[Key, Decision]:
    """Draws samples until each problem has a verdict.

    `thresholds` are percentages, by problem. A `patient` test lets no open problem go early.
    """
    samples: dict[Key, list[float]] = {problem: [] for problem in thresholds}
    decisions: dict[Key, Decision] = {}
    looks, suspects = _looks(max_pairs - SCREENING_PAIRS), 0
    for pairs in range(1, max_pairs + 1):
        if not samples:
            break
        drawn = draw(list(samples))
        samples = {problem: [*samples[problem], value] for problem, value in drawn.items()}
        if (new := pairs - SCREENING_PAIRS) < 0:
            continue
        # Only new samples can show a change. They are independent of the choice of suspects,
        # so the error rate is shared among those alone, and among the looks at each.
        tail = _FALSE_ALARM_RATE / (suspects * len(looks)) if new in looks else None
        enough_decided = 2 * len(decisions) >= len(thresholds)
        impatient = new >= _PATIENCE and enough_decided and not patient
        for problem, values in list(samples.items()):
            limit = 1 + thresholds[problem] / 100
            decision = _judge(values, limit, tail, last=pairs == max_pairs, impatient=impatient)
            if decision:
                decisions[problem] = decision
                del samples[problem]
        suspects = suspects or len(samples)
    return decisions


def pursue(
    thresholds: Mapping[Key, float],
    earlier: Mapping[Key, Sequence[float]],
    draw: Draw[Key],
    max_pairs: int = DEFAULT_MAX_PAIRS,
) -> dict[Key, Decision]:
    """Tests the problems whose `earlier` samples look slower, for as long as they go on doing so.

    This is for a time that is too noisy to be shown `unchanged`. Only the problems that end as
    `regressed` or `inconclusive` have a decision.
    """
    samples = {problem: list(earlier[problem]) for problem in thresholds}

    def looks_slower(problem: Key) -> bool:
        values, limit = samples[problem], 1 + thresholds[problem] / 100
        if len(values) < _PATIENCE:  # a few unlucky samples must not let a real slowdown go
            return exp(fmean(values)) > sqrt(limit)
        return exp(fmean(values)) > limit and estimate(values).low > 1

    def draw_while_slower(problems: Sequence[Key]) -> dict[Key, float]:
        drawn = draw(problems)
        for problem, value in drawn.items():
            samples[problem].append(value)
        return {problem: value for problem, value in drawn.items() if looks_slower(problem)}

    suspects = {problem: thresholds[problem] for problem in filter(looks_slower, thresholds)}
    decisions = decide(suspects, draw_while_slower, max_pairs)
    slower = Change.REGRESSED, Change.INCONCLUSIVE
    return {problem: found for problem, found in decisions.items() if found.verdict in slower}


def _looks(most: int) -> list[int]:
    """The numbers of new samples at which a change may be declared: 4, 6, 9, 14, 21 ..."""
    looks = [_FIRST_LOOK]
    while looks[-1] < most:
        step = round(looks[-1] * _LOOK_GROWTH)
        looks.append(step if step * 1.2 < most else most)
    return looks


def _judge(
    values: list[float], limit: float, tail: float | None, last: bool, impatient: bool
) -> Decision | None:
    pairs, overall = len(values), estimate(values)
    corrected = estimate(values[SCREENING_PAIRS:], tail) if tail else None
    if corrected and corrected.low > limit:
        return Decision(Change.REGRESSED, corrected, pairs)
    if corrected and corrected.high < 1 / limit:
        return Decision(Change.IMPROVED, corrected, pairs)
    if overall.high < limit and overall.ratio >= 1 / limit:
        return Decision(Change.UNCHANGED, overall, pairs)
    if corrected and (last or (impatient and overall.ratio < limit)):
        for found in (corrected, overall):
            if found.high < limit:
                return Decision(Change.UNCHANGED, found, pairs)
        return Decision(Change.INCONCLUSIVE, corrected, pairs)
    return None
