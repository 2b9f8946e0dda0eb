"""Runs the gate: verifies both sides, then times them in fresh pairs of processes."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from random import Random
from statistics import median
from typing import NamedTuple

from benchpy.measure.changes import compare_statuses
from benchpy.measure.decision import DEFAULT_MAX_PAIRS, Decision, decide
from benchpy.measure.interleaving import interleave, log_ratio, usual_best
from benchpy.model.comparison import Comparison, Verdict
from benchpy.model.problem import Controls, Problem
from benchpy.model.result import Result
from benchpy.model.rules import Rules
from benchpy.model.status import SUCCESSES, Status
from benchpy.model.target import Target
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.settings import settings_from
from benchpy.runner.crew import Crew, Outcome, combined
from benchpy.runner.jobs import Job
from benchpy.runner.machine import free_memory
from benchpy.runner.pool import Pool

# With few problems left, starting a pair costs more than timing them. Each is then prepared
# several times in it, which evens out the luck of where its buffers lie.
_VISITS_PER_PAIR, _MOST_REPEATS = 9, 3


class Plan(NamedTuple):
    sides: Sequence[tuple[Target, Target]]  # base and new, for each ISA and thread count
    controls: Controls
    rules: Rules = Rules()
    strict: bool = False
    max_pairs: int = DEFAULT_MAX_PAIRS
    jobs: int | None = None


@dataclass
class _Side:
    job: Job
    verified: Outcome = field(default_factory=dict)
    timed: list[Outcome] = field(default_factory=list)
    nanoseconds: list[int] = field(default_factory=list)

    @property
    def sound(self) -> bool:
        outcomes = (self.verified, *self.timed)
        return all(outcome.get("status", Status.UNCHECKED) in SUCCESSES for outcome in outcomes)

    def result(self) -> Result:
        timed = combined(self.timed) if self.timed else {}
        outcome = {"status": Status.UNCHECKED} | timed | self.verified
        if not self.sound:
            outcome |= timed
        outcome["details"] = self.verified.get("details", {}) | timed.get("details", {})
        return self.job.result(outcome)


_Case = tuple[_Side, _Side]


def run(
    problems: Iterable[Problem], plan: Plan, progress: Callable[[str], None] = lambda _: None
) -> Generator[Result | Comparison, None, None]:
    """For each problem and pair of targets: the base's Result, the new one's, their Comparison."""
    cases = [
        (_side(index, problem, base, plan), _side(index, problem, new, plan))
        for index, problem in enumerate(problems)
        for base, new in plan.sides
    ]
    memory = free_memory()
    _verify([side for case in cases for side in case], plan, memory, progress)
    thresholds = {
        number: plan.rules.threshold_for(str(base.job.problem))
        for number, (base, new) in enumerate(cases)
        if base.sound and new.sound and base.job.settings.times
    }
    draw = _Pairs(cases, memory // 2, progress).draw
    decisions = decide(thresholds, draw, plan.max_pairs, patient=plan.strict)
    progress("")
    for number, case in enumerate(cases):
        base, new = (plan.rules.mark(side.result()) for side in case)
        comparison = compare_statuses(base, new)
        if absent := _absent_isa(*(side.job.target for side in case)):
            comparison.verdict, comparison.blocks, comparison.reason = Verdict.MISSING, True, absent
        elif number in decisions:
            _add_times(comparison, case, decisions[number], plan.strict)
            comparison.threshold = thresholds[number]
        yield from (base, new, comparison)


def _side(index: int, problem: Problem, target: Target, plan: Plan) -> _Side:
    target = target.with_hints(problem[ISA_HINTS])
    return _Side(Job(index, problem, target, settings_from(problem.controls + plan.controls)))


def _absent_isa(base: Target, new: Target) -> str:
    return new.unavailable or base.unavailable


def _verify(
    sides: Sequence[_Side], plan: Plan, memory: int, progress: Callable[[str], None]
) -> None:
    sides = [side for side in sides if side.job.settings.verifies or side.job.target.unavailable]
    with closing(Pool(plan.jobs, memory)) as pool:
        for done, (_, outcome) in enumerate(pool.run(side.job for side in sides)):
            sides[done].verified = outcome
            progress(f"verifying: {done + 1:,} of {len(sides):,}")


class _Pairs:
    def __init__(self, cases: Sequence[_Case], memory: int, progress: Callable[[str], None]):
        self._cases, self._memory, self._progress = cases, memory, progress
        self._rng, self._started = Random(), 0

    def draw(self, numbers: Sequence[int]) -> dict[int, float]:
        self._started += 1
        repeats = max(1, min(_VISITS_PER_PAIR // len(numbers), _MOST_REPEATS))
        visits = self._rng.sample([*numbers] * repeats, len(numbers) * repeats)
        samples: dict[int, list[float]] = {number: [] for number in numbers}
        with closing(Crew(self._memory)) as crew:
            for done, number in enumerate(visits):
                self._progress(f"pair {self._started}: {done // repeats:,} of {len(numbers):,}")
                if number not in samples:
                    continue
                if (sample := self._visit(crew, self._cases[number])) is None:
                    del samples[number]
                else:
                    samples[number].append(sample)
        return {number: median(values) for number, values in samples.items()}

    def _visit(self, crew: Crew, case: _Case) -> float | None:
        step = self._rng.choice((1, -1))  # which side starts and allocates first
        jobs = [side.job for side in case[::step]]
        base, new = crew.time(jobs, partial(interleave, rng=self._rng))[::step]
        for side, timing in zip(case, (base, new), strict=True):
            side.timed.append(timing.outcome)
        if not (base.batches and new.batches):
            return None
        # One cost for both, lest a slowdown in the call itself be taken off.
        cost = min(base.call_cost, new.call_cost)
        for side, timing in zip(case, (base, new), strict=True):
            side.nanoseconds.append(max(usual_best(timing.batches) - cost, 1))
        return log_ratio(base.batches, new.batches, cost)


def _add_times(comparison: Comparison, case: _Case, decision: Decision, strict: bool) -> None:
    comparison.verdict, found, comparison.pairs = decision
    comparison.ratio, comparison.interval = found.ratio, [found.low, found.high]
    comparison.confidence = found.confidence
    comparison.base_ms, comparison.new_ms = (median(side.nanoseconds) / 1e6 for side in case)
    comparison.blocks = decision.verdict is Verdict.REGRESSED or (
        strict and decision.verdict is Verdict.INCONCLUSIVE
    )
