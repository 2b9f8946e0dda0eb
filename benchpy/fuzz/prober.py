"""Runs one job at a time. Unlike the pool it does not retry a crash, which here is expected."""

from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.model.target import Target
from benchpy.runner.environment import worker_environment
from benchpy.runner.jobs import Job
from benchpy.runner.machine import free_memory
from benchpy.runner.worker import Worker, WorkerDied


class Prober:
    def __init__(self) -> None:
        self._workers: dict[Target, Worker] = {}

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def run(self, job: Job) -> Result:
        target = job.target
        if target not in self._workers:
            environment = worker_environment(target.isa_cap, target.hints, target.threads)
            self._workers[target] = Worker(target.library.path, environment)
            self._workers[target].send("start", free_memory())
        try:
            result = job.result(self._workers[target].call("verify", [job.request])[0])
        except WorkerDied as death:
            self._workers.pop(target).close()
            return job.result(death.outcome)
        # Once oneDNN has failed to generate a kernel, it fails on every later one.
        if result.status is Status.INVALID and result.impl:
            self._workers.pop(target).close()
        return result

    def run_afresh(self, job: Job) -> Result:
        self.close()
        return self.run(job)
