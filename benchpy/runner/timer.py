"""Times jobs, one worker at a time, while nothing else of ours runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from benchpy.measure.sampling import collect, summarize
from benchpy.model.errors import ProblemEnded
from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.runner.environment import worker_environment
from benchpy.runner.jobs import Job
from benchpy.runner.worker import Worker, WorkerDied

Outcome = dict[str, Any]


class Timer:
    """Keeps a worker with bound threads for each target, paused except in its turn."""

    def __init__(self, memory: int):
        self._memory = memory
        self._workers: dict[Target, Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._workers.clear()

    def time(self, jobs: Sequence[Job]) -> list[Outcome]:
        """The outcomes of one problem on its targets."""
        return [self._time_with_retry(job) for job in jobs]

    def _time_with_retry(self, job: Job) -> Outcome:
        try:
            return self._time(job)
        except WorkerDied as first:
            try:
                return first.after_retry(self._time(job))
            except WorkerDied as second:
                return second.outcome

    def _time(self, job: Job) -> Outcome:
        worker = self._worker(job.target)
        worker.resume()
        try:
            outcome: Outcome = worker.call("prepare", *job.request)
            if outcome["status"] is Status.UNCHECKED:
                try:
                    times = collect(partial(worker.call, "sample"), job.settings)
                    outcome |= timing_fields(outcome, times)
                except ProblemEnded as ending:
                    outcome |= {"status": ending.status, "reason": str(ending)}
            worker.call("release")
        except WorkerDied:
            del self._workers[job.target]
            raise
        worker.pause()
        return outcome

    def _worker(self, target: Target) -> Worker:
        if target not in self._workers:
            environment = worker_environment(target.isa_cap, target.hints, target.threads, True)
            self._workers[target] = Worker(target.library.path, environment)
            self._workers[target].send("start", self._memory)
        return self._workers[target]


def timing_fields(prepared: Outcome, times: Sequence[int]) -> Outcome:
    """Rates are those of the fastest run, as in benchdnn."""
    time_ms = summarize(times, prepared["details"]["call_cost_ns"])
    nanoseconds = time_ms["min"] * 1e6
    return {
        "time_ms": time_ms,
        "runs": len(times),
        "gflops": None if prepared["ops"] is None else prepared["ops"] / nanoseconds,
        "gbps": (prepared["input_bytes"] + prepared["output_bytes"]) / nanoseconds,
    }
