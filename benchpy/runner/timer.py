"""The one timer. It times candidates, each a problem on a target, while nothing else runs."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from random import Random
from statistics import median
from typing import Self

from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.status import Status
from benchpy.runner.interleaving import Batches, interleave, log_ratio, usual_best
from benchpy.runner.jobs import Job
from benchpy.runner.sampling import Sampler, collect, most_tries, planned_turns, pooled
from benchpy.runner.timing_pool import Samples, Schedule, TimingPool
from benchpy.runner.workers import Workers
from benchpy.worker.messages import Allowance

# Times differ from process to process, so each candidate's interval rests on this many.
_PROCESSES = 3
_PATIENCE = 3  # after this many rounds that stayed disturbed, trying again only wastes time


class PairedTimer:
    """Candidates take short turns, so that all meet the same disturbances."""

    def __init__(self, workers: Workers, allowance: Allowance):
        self._workers, self._allowance, self._rng = workers, allowance, Random()
        self._stack, self._disturbed_in_a_row = ExitStack(), 0
        self._pools = [
            self._stack.enter_context(TimingPool(workers, allowance)) for _ in range(_PROCESSES)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def time(self, candidates: Sequence[Job]) -> list[Outcome]:
        """Each candidate's outcome. Those that took turns have their times in each process."""
        if len(candidates) > 1 and (plans := planned_turns(candidates[0].settings, _PROCESSES)):
            return self._side_by_side(candidates, plans)
        return [self._alone(job) for job in candidates]

    def fresh_pool(self) -> TimingPool:
        """New processes for `take_turns`, whose samples are independent of all earlier ones."""
        return TimingPool(self._workers, self._allowance, fresh=True)

    def take_turns(
        self,
        pool: TimingPool,
        candidates: Sequence[Job],
        schedule: Schedule | None = None,
        creations: int = 0,
    ) -> list[Samples]:
        """Times one round, in one process each. Chance decides who starts and allocates first."""
        order = self._rng.sample(range(len(candidates)), len(candidates))
        schedule = schedule or (lambda _, samplers: interleave(samplers, self._rng))
        timed = pool.time([candidates[position] for position in order], schedule, creations)
        return [timed[order.index(position)] for position in range(len(candidates))]

    def _calm_round(
        self, pool: TimingPool, candidates: Sequence[Job], schedule: Schedule
    ) -> list[Samples]:
        """A round that was not disturbed, or else the least disturbed of a few."""
        is_hopeless = self._disturbed_in_a_row >= _PATIENCE
        tried = []
        for _ in range(1 if is_hopeless else most_tries(candidates[0].settings)):
            found = self.take_turns(pool, candidates, schedule)
            if not all(samples.batches for samples in found):  # a failure is never tried away
                return found
            if not any(samples.outcome.disturbed for samples in found):
                self._disturbed_in_a_row = 0
                return found
            tried.append(found)
        self._disturbed_in_a_row += 1
        return min(tried, key=lambda found: max(each.outcome.stolen or 0 for each in found))

    def _alone(self, job: Job) -> Outcome:
        def schedule(_: Sequence[Job], samplers: Sequence[Sampler]) -> list[Batches]:
            return [[collect(samplers[0], job.settings)]]

        return self._calm_round(self._pools[0], [job], schedule)[0].outcome

    def _in_turns(
        self, turns: Sequence[tuple[float, int]], jobs: Sequence[Job], samplers: Sequence[Sampler]
    ) -> list[Batches]:
        """Samples the jobs in turns.

        Only candidates for the same work on the same target can fall behind each other.
        """
        if len({job.settings.cold_cache for job in jobs}) > 1:
            # A cold side empties the caches, and a warm one needs hundreds of runs to refill them.
            # So each side has one long turn, as if it were timed alone.
            ms, runs = sum(ms for ms, _ in turns), sum(runs for _, runs in turns)
            settings = replace(
                jobs[0].settings, max_ms_per_prb=ms, fix_times_per_prb=0 if ms else runs
            )
            return [[collect(sampler, settings)] for sampler in samplers]
        contests = [(job.target, job.row) for job in jobs]
        return interleave(samplers, self._rng, turns, contests)

    def _side_by_side(
        self, candidates: Sequence[Job], plans: Sequence[Sequence[tuple[float, int]]]
    ) -> list[Outcome]:
        rounds: list[list[Outcome]] = [[] for _ in candidates]
        running, behind = list(range(len(candidates))), set[int]()
        for pool, turns in zip(self._pools, plans, strict=True):
            if not running:
                break
            jobs = [candidates[position] for position in running]
            timed = self._calm_round(pool, jobs, partial(self._in_turns, turns))
            most_turns = max(len(samples.batches) for samples in timed)
            for position, samples in zip([*running], timed, strict=True):
                rounds[position].append(samples.outcome)
                if not samples.batches:
                    running.remove(position)
                elif _fell_behind(samples, most_turns):
                    running.remove(position)
                    behind.add(position)
        outcomes = [combined(side) for side in rounds]
        for position, outcome in enumerate(outcomes):
            if position in behind:
                outcomes[position] = replace(outcome, fell_behind=True)
            elif outcome.time_ms:
                medians = tuple(each.time_ms.typical for each in rounds[position] if each.time_ms)
                outcomes[position] = replace(outcome, process_ms=medians)
        return outcomes


def _fell_behind(samples: Samples, most_turns: int) -> bool:
    was_stopped = samples.took_turns and len(samples.batches) < most_turns
    return was_stopped and not samples.outcome.disturbed


def shared_call_cost(base: Samples, other: Samples) -> int:
    """One cost for both sides, lest a slowdown in the call itself be taken off."""
    return min(base.call_cost, other.call_cost)


def paired_log_ratio(base: Samples, other: Samples) -> float:
    """The logarithm of `other`'s time over `base`'s, from the turns that they shared."""
    cost = shared_call_cost(base, other)
    if not (base.took_turns and other.took_turns):
        return log_ratio([[usual_best(base.batches)]], [[usual_best(other.batches)]], cost)
    return log_ratio(base.batches, other.batches, cost)


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One candidate's outcome over several processes. A failure in any is the outcome."""
    for outcome in outcomes:
        if outcome.status is not Status.UNCHECKED:
            return outcome
    timings = [outcome.time_ms for outcome in outcomes if outcome.time_ms]
    runs = [outcome.runs or 0 for outcome in outcomes]
    fastest = outcomes[timings.index(min(timings, key=lambda timing: timing.min))]
    creations = [outcome.create_ms for outcome in outcomes if outcome.create_ms]
    stolen = [outcome.stolen for outcome in outcomes if outcome.stolen]
    is_disturbed = _PROCESSES * len(stolen) >= len(outcomes)  # the gate has many, and sheds a few
    pool_costs = [outcome.pool_ms for outcome in outcomes if outcome.pool_ms is not None]
    return replace(
        fastest,
        pool_ms=median(pool_costs) if pool_costs else None,
        time_ms=pooled(timings, runs),
        runs=sum(runs),
        create_ms=min(creations, key=lambda creation: creation.total, default=None),
        disturbed=is_disturbed or None,
        stolen=max(stolen) if is_disturbed else None,
    )
