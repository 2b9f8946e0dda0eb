"""A timing worker for each target, of which one runs at a time."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from statistics import fmean, median
from typing import Any, NamedTuple

from benchpy.measure.interleaving import Batches
from benchpy.measure.sampling import Sampler, summarize
from benchpy.model.errors import ProblemEnded
from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.runner.environment import worker_environment
from benchpy.runner.jobs import Job, spoils_worker
from benchpy.runner.worker import Worker, WorkerDied

Outcome = dict[str, Any]
Schedule = Callable[[Sequence[Sampler]], list[Batches]]


class Timing(NamedTuple):
    """One job in one process. It has no batches if it failed or did not run."""

    outcome: Outcome
    batches: Batches

    @property
    def call_cost(self) -> int:
        return int(self.outcome["details"]["call_cost_ns"])


class Crew:
    """Workers have bound threads, and are paused except in their turn, since idle threads spin."""

    def __init__(self, memory: int):
        self._memory = memory  # of each worker
        self._workers: dict[Target, Worker] = {}
        self._starting: list[Target] = []
        self._turn: Target | None = None

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()
        self._starting, self._turn = [], None

    def time(self, jobs: Sequence[Job], schedule: Schedule) -> list[Timing]:
        """One problem on several targets. A job whose worker dies is tried once more."""
        ended: dict[Target, Outcome] = {}
        deaths: dict[Target, WorkerDied] = {}
        while True:
            prepared: dict[Target, Outcome] = {}
            try:
                timings = self._attempt(
                    [job for job in jobs if job.target not in ended], schedule, prepared
                )
                break
            except ProblemEnded as ending:
                assert self._turn
                failure = {"status": ending.status, "reason": str(ending)}
                ended[self._turn] = prepared.get(self._turn, {}) | failure
            except WorkerDied as death:
                assert self._turn
                self._workers.pop(self._turn).close()
                if deaths.pop(self._turn, None):
                    ended[self._turn] = death.outcome
                else:
                    deaths[self._turn] = death
                self._turn = None
        self._give_turn(None)
        for target, timing in timings.items():
            if spoils_worker(timing.outcome):
                self._workers.pop(target).close()
        timings |= {target: Timing(outcome, []) for target, outcome in ended.items()}
        for target, first in deaths.items():
            outcome = first.after_retry(timings[target].outcome)
            sound = outcome["status"] is Status.UNCHECKED
            timings[target] = Timing(outcome, timings[target].batches if sound else [])
        return [timings[job.target] for job in jobs]

    def _attempt(
        self, jobs: Sequence[Job], schedule: Schedule, prepared: dict[Target, Outcome]
    ) -> dict[Target, Timing]:
        self._start(job.target for job in jobs)
        for job in jobs:
            prepared[job.target] = self._call(job.target, "prepare", *job.request)
        ready = [t for t, outcome in prepared.items() if outcome["status"] is Status.UNCHECKED]
        timings = {target: Timing(outcome, []) for target, outcome in prepared.items()}
        sides = schedule([partial(self._call, t, "sample") for t in ready]) if ready else []
        for target, batches in zip(ready, sides, strict=True):
            times = array("q", chain.from_iterable(batches))
            fields = timing_fields(prepared[target], times)
            timings[target] = Timing(prepared[target] | fields, batches)
        for target in prepared:
            self._call(target, "release")
        return timings

    def launch(self, targets: Iterable[Target]) -> None:
        """Lets the workers of these targets start, without waiting for them."""
        for target in [target for target in targets if target not in self._workers]:
            environment = worker_environment(target.isa_cap, target.hints, target.threads, True)
            self._workers[target] = Worker(target.library.path, environment)
            self._workers[target].send("start", self._memory)
            self._starting.append(target)

    def _start(self, targets: Iterable[Target]) -> None:
        """Workers start side by side, and all are ready before anything is timed."""
        self.launch(targets)
        while self._starting:
            self._give_turn(target := self._starting.pop())
            self._workers[target].wait_until_idle()

    def _call(self, target: Target, method: str, *arguments: Any) -> Any:
        self._give_turn(target)
        return self._workers[target].call(method, *arguments)

    def _give_turn(self, target: Target | None) -> None:
        if target != self._turn:
            if self._turn:
                self._workers[self._turn].pause()
            if target:
                self._workers[target].resume()
            self._turn = target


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


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One job's outcome over several processes. A failure in any is the outcome."""
    for outcome in outcomes:
        if outcome["status"] is not Status.UNCHECKED:
            return outcome
    runs = [outcome["runs"] for outcome in outcomes]
    fastest = min(outcomes, key=lambda outcome: outcome["time_ms"]["min"])
    each = {key: [outcome["time_ms"][key] for outcome in outcomes] for key in fastest["time_ms"]}
    time_ms = fastest["time_ms"] | {
        "median": median(each["median"]),
        "mean": round(fmean(each["mean"], runs), 7),
        "max": max(each["max"]),
        "spread": median(each["spread"]),
    }
    return fastest | {"time_ms": time_ms, "runs": sum(runs), "create_ms": outcomes[0]["create_ms"]}
