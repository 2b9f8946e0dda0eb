"""A timing worker for each candidate, of which one runs at a time."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

from benchpy.model.errors import ProblemEnded
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.model.wording import joined
from benchpy.runner.environment import Launch, Purpose
from benchpy.runner.interleaving import Batches
from benchpy.runner.jobs import Job
from benchpy.runner.process import Worker, WorkerDied
from benchpy.runner.sampling import Sampler, is_disturbed, summarize
from benchpy.runner.workers import Workers
from benchpy.worker.messages import (
    Allowance,
    Answer,
    Loss,
    Message,
    Prepare,
    Release,
    Sample,
    TellLosses,
    TimeCreation,
)

# Decides which candidate runs when and for how long, and gives the batches of each.
Schedule = Callable[[Sequence[Job], Sequence[Sampler]], list[Batches]]
_NOT_IN_TURNS = "timed by itself, since the memory does not hold all sides at once"


class Samples(NamedTuple):
    """The times of one candidate in one process.

    There are no batches if it failed or did not run.
    """

    outcome: Outcome
    batches: Batches
    creation_ns: int = 0  # the least, where creation was timed
    took_turns: bool = True  # or else its batches are no pairs with those of the others
    stolen: Sequence[float] = ()  # the share of each batch that other work took

    @property
    def call_cost(self) -> int:
        return self.outcome.call_cost_ns or 0


class _Seat(NamedTuple):
    """A candidate's place in the pool. Candidates on one target each get their own worker."""

    target: Target
    number: int


class TimingPool:
    """A timing worker for each candidate.

    The workers have bound threads. They are paused between turns, since idle threads spin.
    """

    def __init__(self, workers: Workers, allowance: Allowance, fresh: bool = False):
        """Starts empty. A `fresh` pool has processes that nothing else has used, or will use."""
        self._workers, self._allowance, self._fresh = workers, allowance, fresh
        self._seated: dict[_Seat, Worker] = {}
        self._starting: list[_Seat] = []
        self._turn: _Seat | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        is_amid_a_turn = self._turn is not None
        while self._seated:
            worker = self._seated.popitem()[1]
            if self._fresh or is_amid_a_turn:
                self._workers.discard(worker)
            else:
                worker.pause()
                self._workers.give_back(worker)

    def time(
        self, candidates: Sequence[Job], schedule: Schedule, creations: int = 0
    ) -> list[Samples]:
        """Times the candidates in turns, and then as many `creations` of each.

        One whose worker dies is tried once more. When a candidate drops out, the others start
        over, so that all their turns are shared. Candidates that do not fit in the memory together
        are timed one after the other.
        """
        seats = _seats(candidates)
        ended: dict[_Seat, Outcome] = {}
        deaths: dict[_Seat, WorkerDied] = {}
        while True:
            left = {s: job for s, job in zip(seats, candidates, strict=True) if s not in ended}
            prepared: dict[_Seat, Outcome] = {}
            try:
                samples = self._attempt(left, schedule, creations, prepared)
                break
            except ProblemEnded as ending:
                assert self._turn
                ended[self._turn] = prepared.get(self._turn, Outcome()).ended_by(ending)
            except WorkerDied as death:
                assert self._turn
                seat, self._turn = self._turn, None
                self._workers.discard(self._seated.pop(seat))
                if deaths.pop(seat, None):
                    ended[seat] = death.outcome
                else:
                    deaths[seat] = death
        self._give_turn(None)
        samples |= {seat: Samples(outcome, []) for seat, outcome in ended.items()}
        for seat, found in samples.items():
            if found.outcome.breaks_worker:
                self._workers.discard(self._seated.pop(seat))
        for seat, first in deaths.items():
            outcome = first.after_retry(samples[seat].outcome)
            is_sound = outcome.status is Status.UNCHECKED
            batches = samples[seat].batches if is_sound else []
            samples[seat] = samples[seat]._replace(outcome=outcome, batches=batches, creation_ns=0)
        return [samples[seat] for seat in seats]

    def _attempt(
        self,
        jobs: Mapping[_Seat, Job],
        schedule: Schedule,
        creations: int,
        prepared: dict[_Seat, Outcome],
    ) -> dict[_Seat, Samples]:
        self._launch(jobs)
        memory = self._allowance.memory
        for seat, job in jobs.items():
            share = self._allowance._replace(memory=memory // len(jobs))
            prepared[seat] = self._call(seat, Prepare(job.task, share))
            if len(jobs) > 1 and 0 < (prepared[seat].needed_bytes or 0) <= memory:
                return self._one_by_one(jobs, schedule, creations, prepared)
        ready = [seat for seat in jobs if prepared[seat].status is Status.UNCHECKED]
        samples = {seat: Samples(prepared[seat], []) for seat in jobs}
        samplers = [partial(self._sample, seat) for seat in ready]
        sides = schedule([jobs[seat] for seat in ready], samplers) if ready else []
        created = [{s: self._call(s, TimeCreation()) for s in ready} for _ in range(creations)]
        for seat, batches in zip(ready, sides, strict=True):
            outcome = _with_times(prepared[seat], batches)
            losses = self._call(seat, TellLosses())
            if is_disturbed(stolen := _share_of(losses)):
                outcome = replace(outcome, disturbed=True, stolen=round(stolen, 2))
            creation_ns = min((turn[seat] for turn in created), default=0)
            shares = [_share_of([loss]) for loss in losses[-len(batches) :]]  # after the warm-up
            samples[seat] = Samples(outcome, batches, creation_ns, stolen=shares)
        for seat in jobs:
            self._call(seat, Release())
        return samples

    def _one_by_one(
        self,
        jobs: Mapping[_Seat, Job],
        schedule: Schedule,
        creations: int,
        prepared: dict[_Seat, Outcome],
    ) -> dict[_Seat, Samples]:
        """Gives each candidate all the memory. A failure that is already known stands."""
        samples = {
            seat: Samples(outcome, [])
            for seat, outcome in prepared.items()
            if outcome.status is not Status.UNCHECKED and not outcome.needed_bytes
        }
        for seat in jobs:
            self._call(seat, Release())
        self._workers.discard_idle()  # they keep some of their memory
        for seat in [seat for seat in jobs if seat not in samples]:
            found = self._attempt({seat: jobs[seat]}, schedule, creations, prepared)[seat]
            if found.batches:
                outcome = replace(found.outcome, note=joined(found.outcome.note, _NOT_IN_TURNS))
                found = found._replace(outcome=outcome, took_turns=False)
            samples[seat] = found
        return samples

    def _launch(self, jobs: Mapping[_Seat, Job]) -> None:
        """New workers start side by side, and all are ready before any is timed."""
        for seat, job in jobs.items():
            if seat not in self._seated:
                worker = self._workers.lease(Launch.of(seat.target, Purpose.TIME), self._fresh)
                self._seated[seat] = worker
                self._starting.append(seat)
                worker.resume()
                worker.preload([job.problem.driver])
                worker.send(Release())
        while self._starting:
            self._give_turn(seat := self._starting.pop())
            self._seated[seat].receive(Release())
        self._workers.finish_starting()

    def _sample(self, seat: _Seat, ms: float, runs: int) -> Sequence[int]:
        return self._call(seat, Sample(ms, runs))

    def _call(self, seat: _Seat, message: Message[Answer]) -> Answer:
        self._give_turn(seat)
        return self._seated[seat].call(message)

    def _give_turn(self, seat: _Seat | None) -> None:
        if seat != self._turn:
            if self._turn:
                self._seated[self._turn].pause()
            if seat:
                self._seated[seat].resume()
            self._turn = seat


def _seats(candidates: Sequence[Job]) -> list[_Seat]:
    targets = [job.target for job in candidates]
    return [_Seat(target, targets[:place].count(target)) for place, target in enumerate(targets)]


def _share_of(losses: Sequence[Loss]) -> float:
    return sum(loss.stolen for loss in losses) / max(sum(loss.elapsed for loss in losses), 1)


def _with_times(prepared: Outcome, batches: Batches) -> Outcome:
    """Adds the times, and the rates of the fastest run, as benchdnn gives them."""
    times = array("q", chain.from_iterable(batches))
    timing = summarize(times, prepared.call_cost_ns or 0)
    nanoseconds = timing.min * 1e6
    return replace(
        prepared,
        time_ms=timing,
        runs=len(times),
        gflops=None if prepared.ops is None else prepared.ops / nanoseconds,
        gbps=((prepared.input_bytes or 0) + (prepared.output_bytes or 0)) / nanoseconds,
    )
