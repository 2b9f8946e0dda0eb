"""Runs untimed jobs on parallel workers."""

import heapq
from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from itertools import islice
from typing import NamedTuple

from benchpy.model.outcome import Outcome
from benchpy.model.target import Target
from benchpy.native.status_page import MAX_POSITIONS
from benchpy.runner.environment import Launch, Purpose
from benchpy.runner.jobs import Job
from benchpy.runner.process import Worker, WorkerDied
from benchpy.runner.workers import Workers
from benchpy.worker.messages import Allowance, Verify

_LOOKAHEAD = 4096  # jobs
_LEAST_BATCH = 16  # jobs
_MOST_CORES = 8  # for one job's reference


class _Entry(NamedTuple):
    place: int  # in the order of the jobs
    job: Job


class Verifier:
    """Keeps at most `size` workers busy, whatever their targets. They share the allowance."""

    def __init__(self, workers: Workers, size: int, allowance: Allowance):
        self._workers, self._size, self._allowance = workers, size, allowance
        self._share = allowance._replace(memory=allowance.memory // size)

    def run(self, jobs: Iterable[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Yields each job with its outcome, in order.

        A job that a worker died on is tried once more, alone in a fresh worker. One that
        needs more than a worker's share of the memory runs alone too.
        """
        source = map(_Entry._make, enumerate(jobs))
        order: deque[_Entry] = deque()
        schedule = _Schedule(self._workers, self._size, self._share, self._allowance.memory)
        try:
            while True:
                for entry in islice(source, _LOOKAHEAD - len(order)):
                    order.append(entry)
                    schedule.add(entry)
                if not order:
                    return
                while schedule.alone and not schedule.is_busy:
                    (place, job), death = schedule.alone.pop()
                    outcome = self._retry(job, death) if death else self._with_all_memory(job)
                    schedule.outcomes[place] = outcome
                schedule.dispatch()
                while order and order[0].place in schedule.outcomes:
                    place, job = order.popleft()
                    yield job, schedule.outcomes.pop(place)
                schedule.collect()
                schedule.dispatch()
        finally:
            schedule.abandon()

    def run_once(self, job: Job, fresh: bool = False) -> Outcome:
        """Runs one job with all the memory, and does not retry it: here a crash is expected."""
        if fresh:
            self._workers.discard_idle()
        try:
            return self._alone(job, self._allowance, fresh)
        except WorkerDied as death:
            return death.outcome

    def _with_all_memory(self, job: Job) -> Outcome:
        self._workers.discard_idle()  # they keep some of theirs
        try:
            return self._alone(job, self._allowance, fresh=True, keep=False)
        except WorkerDied as death:
            return self._retry(job, death)

    def _retry(self, job: Job, first: WorkerDied) -> Outcome:
        if first.is_refusal:
            return first.outcome
        try:
            return first.after_retry(self._alone(job, self._allowance, fresh=True, keep=False))
        except WorkerDied as second:
            return second.outcome

    def _alone(self, job: Job, allowance: Allowance, fresh: bool, keep: bool = True) -> Outcome:
        worker = self._workers.lease(Launch.of(job.target, Purpose.VERIFY), fresh)
        is_reusable = False
        try:
            (outcome,) = worker.call(Verify([job.task], allowance))
            is_reusable = not outcome.breaks_worker
            return outcome
        finally:
            if keep and is_reusable:
                self._workers.give_back(worker)
            else:
                self._workers.discard(worker)


class _Schedule:
    """The jobs of one run that are waiting, in a worker, or done."""

    def __init__(self, workers: Workers, size: int, share: Allowance, all_memory: int):
        self._workers, self._size, self._allowance = workers, size, share
        self._all_memory = all_memory
        self._waiting: defaultdict[Target, list[_Entry]] = defaultdict(list)  # heaps
        self._busy: dict[Worker, tuple[Verify, list[_Entry]]] = {}
        self._batch_limit = MAX_POSITIONS
        self.outcomes: dict[int, Outcome] = {}  # by place
        # Jobs that need the machine to themselves: after a worker's death, or for its memory.
        self.alone: list[tuple[_Entry, WorkerDied | None]] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._busy)

    def add(self, entry: _Entry) -> None:
        if skipped := entry.job.skipped_outcome:
            self.outcomes[entry.place] = skipped
        else:
            heapq.heappush(self._waiting[entry.job.target], entry)

    def dispatch(self) -> None:
        """Hands out the earliest jobs, unless one waits to have the machine to itself."""
        while not self.alone and len(self._busy) < self._size and any(self._waiting.values()):
            queue = min(filter(None, self._waiting.values()), key=lambda heap: heap[0].place)
            count = min(-(-len(queue) // (2 * self._size)), self._batch_limit)
            batch = [heapq.heappop(queue) for _ in range(count)]
            worker = self._workers.lease(Launch.of(batch[0].job.target, Purpose.VERIFY))
            allowance = self._allowance
            if not self._busy and not any(self._waiting.values()):  # no other worker has a job
                allowance = allowance._replace(cores=min(self._size, _MOST_CORES))
            message = Verify([entry.job.task for entry in batch], allowance)
            self._busy[worker] = message, batch
            worker.send(message)

    def collect(self) -> None:
        """Waits for an answer. The jobs that a worker did not answer go back to waiting."""
        if not self._busy:
            return
        for worker in self._workers.launcher.wait_for_answers(self._busy):
            message, batch = self._busy[worker]
            try:
                finished = worker.receive(message)
            except WorkerDied as death:
                self.alone.append((batch.pop(min(death.position, len(batch) - 1)), death))
                finished = []
            del self._busy[worker]
            # A worker answers after a short while, and what it did not get to was sent in vain.
            self._batch_limit = min(2 * len(finished) + _LEAST_BATCH, MAX_POSITIONS)
            if finished and not finished[-1].breaks_worker:
                self._workers.give_back(worker)
            else:
                self._workers.discard(worker)
            for entry, outcome in zip(batch, finished, strict=False):
                if outcome.needed_bytes and outcome.needed_bytes <= self._all_memory:
                    self.alone.append((entry, None))
                else:
                    self.outcomes[entry.place] = outcome
            for entry in batch[len(finished) :]:
                self.add(entry)

    def abandon(self) -> None:
        while self._busy:
            self._workers.discard(self._busy.popitem()[0])
