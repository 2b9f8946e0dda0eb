"""Asks workers which implementations a problem has."""

from benchpy.model.choices import Choices
from benchpy.model.problem import Problem
from benchpy.model.target import Target
from benchpy.parsers.options import ISA_HINTS
from benchpy.runner.environment import worker_environment
from benchpy.runner.worker import Worker, WorkerDied


class Inspector:
    """`in_detail` adds the layouts, and the library's reasons for passing over implementations."""

    def __init__(self, target: Target, timeout: float, in_detail: bool = False):
        self._target, self._timeout, self._in_detail = target, timeout, in_detail
        self._workers: dict[str, Worker] = {}  # by ISA hint

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def choices(self, problem: Problem) -> Choices:
        hints = self._target.with_hints(problem[ISA_HINTS]).hints
        if hints not in self._workers:
            self._workers[hints] = self._start(hints)
        try:
            request = str(problem), self._in_detail, self._timeout
            choices: Choices = self._workers[hints].call("inspect", *request)
        except WorkerDied as death:
            self._workers.pop(hints).close()
            return Choices(status=death.outcome["status"], reason=death.outcome["reason"])
        return choices

    def _start(self, hints: str) -> Worker:
        target = self._target
        environment = worker_environment(target.isa_cap, hints, target.threads)
        environment["ONEDNN_VERBOSE"] = "dispatch,check" if self._in_detail else "0"
        worker = Worker(target.library.path, environment)
        worker.send("start", 0)  # it allocates no tensors
        return worker
