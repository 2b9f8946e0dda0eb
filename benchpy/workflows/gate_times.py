"""The gate's verdict on each problem's times: the typical call, the mean, and creation."""

from collections.abc import Mapping
from math import exp, sqrt
from statistics import fmean

from benchpy.analysis.changes import clear_of_pool
from benchpy.analysis.decision import decide, pursue
from benchpy.analysis.ratios import estimate
from benchpy.model.comparison import Change, Comparison
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.wording import joined, number
from benchpy.workflows.gate_pairs import Pairs, Question, Time
from benchpy.workflows.request import Request


class TimeVerdicts:
    def __init__(self, pairs: Pairs, thresholds: Mapping[int, float], request: Request):
        """Times the cases that have a threshold, until all are decided."""
        self._pairs, self._strict = pairs, request.strict
        asked = {Question(case, Time.TYPICAL): percent for case, percent in thresholds.items()}
        if (percent := request.create_threshold) is not None:
            asked |= {Question(case, Time.CREATION): percent for case in thresholds}
        self._decisions = decide(asked, pairs.draw, request.max_pairs, patient=request.strict)
        means = {
            Question(case, Time.MEAN): percent
            for case, percent in thresholds.items()
            if self._mean_tells_more(case, percent)
        }
        self._decisions |= pursue(means, pairs.samples, pairs.draw, request.max_pairs)
        self._thresholds = asked | means

    def _mean_tells_more(self, case: int, percent: float) -> bool:
        """Whether the mean has grown by half the threshold more than a typical call that passes."""
        typical = self._decisions.get(Question(case, Time.TYPICAL))
        if typical is None or typical.shows_slowdown(percent):
            return False
        mean_ratio = exp(fmean(self._pairs.samples[Question(case, Time.MEAN)]))
        return mean_ratio > typical.estimate.ratio * sqrt(1 + percent / 100)

    def added_to(self, comparison: Comparison, case: int, base: Result, new: Result) -> Comparison:
        comparison = clear_of_pool(self._of_execution(comparison, case), base, new, self._strict)
        return self._with_creation(comparison, Question(case, Time.CREATION))

    def _blocks(self, question: Question) -> bool:
        decision = self._decisions[question]
        if self._strict and decision.verdict is Change.INCONCLUSIVE:
            return True
        return decision.shows_slowdown(self._thresholds[question])

    def _of_execution(self, comparison: Comparison, case: int) -> Comparison:
        question, reason = Question(case, Time.TYPICAL), comparison.reason
        if Question(case, Time.MEAN) in self._decisions:
            typical = self._decisions[question].estimate.ratio
            told = f"mean times, since some calls are slow; a typical call is {typical - 1:+.1%}"
            question, reason = Question(case, Time.MEAN), joined(reason, told)
        decision, threshold = self._decisions[question], self._thresholds[question]
        if decision.verdict is Change.INCONCLUSIVE and decision.shows_slowdown(threshold):
            reason = joined(reason, "it is surely slower, and measures over twice the threshold")
        found, base_ms = decision.estimate, self._pairs.base_ms(question)
        return replace(
            comparison,
            verdict=decision.verdict,
            blocks=self._blocks(question),
            reason=reason,
            threshold=threshold,
            pairs=len(self._pairs.samples[question]),
            ratio=found.ratio,
            interval=(found.low, found.high),
            confidence=found.confidence,
            base_ms=base_ms,
            new_ms=base_ms * found.ratio,
        )

    def _with_creation(self, comparison: Comparison, question: Question) -> Comparison:
        """Adds the times of creation. If they were judged too, the worse verdict stands."""
        decision = self._decisions.get(question)
        if len(samples := self._pairs.samples[question]) < 2:
            return comparison
        found = decision.estimate if decision else estimate(samples)
        base_ms = self._pairs.base_ms(question)
        comparison = replace(
            comparison,
            create_ratio=found.ratio,
            create_interval=(found.low, found.high),
            base_create_ms=base_ms,
            new_create_ms=base_ms * found.ratio,
        )
        if not decision or decision.verdict not in (Change.REGRESSED, Change.INCONCLUSIVE):
            return comparison
        times = f"{number(base_ms)} ms to {number(base_ms * found.ratio)} ms"
        reason = f"creation {decision.verdict}: {times} ({found.low:.2f}x to {found.high:.2f}x)"
        has_regressed = comparison.verdict is Change.REGRESSED
        return replace(
            comparison,
            verdict=Change.REGRESSED if has_regressed else decision.verdict,
            blocks=comparison.blocks or self._blocks(question),
            reason=joined(comparison.reason, reason),
        )
