"""The one timer. It times candidates, each a problem on a target, while nothing else runs."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from random import Random
from typing import Self

from benchpy.measure.interleaving import interleave, log_ratio
from benchpy.measure.ratios import estimate
from benchpy.measure.sampling import collect, planned_turns, pooled
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.status import Status
from benchpy.runner.jobs import Job
from benchpy.runner.timing_pool import Samples, TimingPool
from benchpy.runner.workers import Workers
from benchpy.worker.messages import Allowance

# Times differ from process to process, so each candidate's interval rests on this many.
_PROCESSES = 3


class PairedTimer:
    """Candidates take short turns, so that all meet the same disturbances."""

    def __init__(self, workers: Workers, allowance: Allowance):
        self._workers, self._allowance, self._rng = workers, allowance, Random()
        self._stack = ExitStack()
        self._pools = [
            self._stack.enter_context(TimingPool(workers, allowance)) for _ in range(_PROCESSES)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def expect(self, candidates: Sequence[Job]) -> None:
        """Lets a lone candidate's worker start while its problems are still being verified."""
        if len(candidates) == 1 and not candidates[0].foregone:
            self._pools[0].launch(candidates)

    def time(self, candidates: Sequence[Job]) -> list[Outcome]:
        """Each candidate's outcome, with its speed-up over the first one that could be timed."""
        if len(candidates) > 1 and (plans := planned_turns(candidates[0].settings, _PROCESSES)):
            return self._side_by_side(candidates, plans)
        return [self._alone(job) for job in candidates]

    def fresh_pool(self) -> TimingPool:
        """New processes for `take_turns`, whose samples are independent of all earlier ones."""
        return TimingPool(self._workers, self._allowance, fresh=True)

    def take_turns(
        self, pool: TimingPool, candidates: Sequence[Job], turns: Sequence[tuple[float, int]] = ()
    ) -> list[Samples]:
        """One round in one process each. Chance decides who starts and allocates first."""
        order = self._rng.sample(range(len(candidates)), len(candidates))
        schedule = partial(interleave, rng=self._rng, turns=turns)
        timed = pool.time([candidates[position] for position in order], schedule)
        return [timed[order.index(position)] for position in range(len(candidates))]

    def _alone(self, job: Job) -> Outcome:
        (samples,) = self._pools[0].time([job], lambda sides: [[collect(sides[0], job.settings)]])
        return samples.outcome

    def _side_by_side(
        self, candidates: Sequence[Job], plans: Sequence[Sequence[tuple[float, int]]]
    ) -> list[Outcome]:
        rounds: list[list[Samples]] = [[] for _ in candidates]

        def sound() -> list[int]:
            return [i for i, earlier in enumerate(rounds) if all(s.batches for s in earlier)]

        for pool, turns in zip(self._pools, plans, strict=True):
            positions = sound()
            timed = self.take_turns(pool, [candidates[i] for i in positions], turns)
            for position, samples in zip(positions, timed, strict=True):
                rounds[position].append(samples)
        outcomes = [combined([samples.outcome for samples in side]) for side in rounds]
        complete = sound()
        for position in complete[1:]:
            pairs = zip(rounds[complete[0]], rounds[position], strict=True)
            found = estimate([-paired_log_ratio(first, other) for first, other in pairs])
            interval = found.low, found.high
            outcomes[position] = replace(
                outcomes[position], speedup=found.ratio, speedup_interval=interval
            )
        return outcomes


def shared_call_cost(base: Samples, other: Samples) -> int:
    """One cost for both sides, lest a slowdown in the call itself be taken off."""
    return min(base.call_cost, other.call_cost)


def paired_log_ratio(base: Samples, other: Samples) -> float:
    """The logarithm of `other`'s time over `base`'s, from the turns that they shared."""
    return log_ratio(base.batches, other.batches, shared_call_cost(base, other))


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One candidate's outcome over several processes. A failure in any is the outcome."""
    for outcome in outcomes:
        if outcome.status is not Status.UNCHECKED:
            return outcome
    timings = [outcome.time_ms for outcome in outcomes if outcome.time_ms]
    runs = [outcome.runs or 0 for outcome in outcomes]
    fastest = outcomes[timings.index(min(timings, key=lambda timing: timing.min))]
    return replace(
        fastest, time_ms=pooled(timings, runs), runs=sum(runs), create_ms=outcomes[0].create_ms
    )
