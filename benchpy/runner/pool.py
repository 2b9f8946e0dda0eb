"""Runs untimed jobs on parallel workers."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.runner.environment import worker_environment
from benchpy.runner.jobs import Job, spoils_worker
from benchpy.runner.machine import usable_cores
from benchpy.runner.marker import Marker
from benchpy.runner.worker import Worker, WorkerDied

Outcome = dict[str, Any]
_Entry = tuple[int, Job]  # with its place in the order
_LOOKAHEAD = 4096
_MOST_BY_DEFAULT = 16


class Pool:
    """At most `size` workers are busy at a time, whatever their targets."""

    def __init__(self, size: int | None, memory: int):
        self._size, self._memory = size or min(usable_cores(), _MOST_BY_DEFAULT), memory
        self._idle: defaultdict[Target, list[Worker]] = defaultdict(list)
        self._busy: dict[Any, tuple[Worker, list[_Entry]]] = {}

    def close(self) -> None:
        for worker, _ in self._busy.values():
            worker.close()
        for workers in self._idle.values():
            for worker in workers:
                worker.close()
        self._idle.clear()
        self._busy.clear()

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
        """In the order of `jobs`. Those that a worker died on are tried once more, alone."""
        source = enumerate(jobs)
        order: deque[_Entry] = deque()
        waiting: defaultdict[Target, list[_Entry]] = defaultdict(list)
        outcomes: dict[int, Outcome] = {}
        deaths: list[tuple[_Entry, WorkerDied]] = []
        while True:
            for entry in islice(source, _LOOKAHEAD - len(order)):
                order.append(entry)
                if reason := entry[1].target.unavailable:
                    outcomes[entry[0]] = {"status": Status.SKIPPED, "reason": reason}
                else:
                    heapq.heappush(waiting[entry[1].target], entry)
            if not order:
                return
            while deaths and not self._busy:
                (place, job), death = deaths.pop()
                outcomes[place] = self._retry(job, death)
            if not deaths:
                self._dispatch(waiting)
            while order and order[0][0] in outcomes:
                place, job = order.popleft()
                yield job, outcomes.pop(place)
            for connection in wait(self._busy) if self._busy else ():
                worker, batch = self._busy[connection]
                try:
                    finished = worker.receive()
                    outcomes.update(zip((place for place, _ in batch), finished, strict=False))
                    if spoils_worker(finished[-1]):
                        worker.close()
                    else:
                        self._idle[batch[0][1].target].append(worker)
                    del batch[: len(finished)]
                except WorkerDied as death:
                    deaths.append((batch.pop(min(death.position, len(batch) - 1)), death))
                del self._busy[connection]
                for entry in batch:
                    heapq.heappush(waiting[entry[1].target], entry)
            if not deaths:
                self._dispatch(waiting)

    def _dispatch(self, waiting: dict[Target, list[_Entry]]) -> None:
        while len(self._busy) < self._size and any(waiting.values()):
            queue = min(filter(None, waiting.values()), key=lambda entries: entries[0][0])
            count = min(-(-len(queue) // (2 * self._size)), Marker.MAX_POSITIONS)
            batch = [heapq.heappop(queue) for _ in range(count)]
            idle = self._idle[target := batch[0][1].target]
            worker = idle.pop() if idle else self._start(target)
            self._busy[worker.connection] = worker, batch
            worker.send("verify", [job.request for _, job in batch])

    def _start(self, target: Target) -> Worker:
        blas_threads = max(1, usable_cores() // self._size)
        environment = worker_environment(
            target.isa_cap, target.hints, target.threads, blas_threads=blas_threads
        )
        worker = Worker(target.library.path, environment)
        worker.send("start", self._memory // self._size)
        return worker

    def _retry(self, job: Job, first: WorkerDied) -> Outcome:
        worker = self._start(job.target)
        try:
            return first.after_retry(worker.call("verify", [job.request])[0])
        except WorkerDied as second:
            return second.outcome
        finally:
            worker.close()
