"""Runs problems on targets, and yields their Results in problem order."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby, islice

from benchpy.model.problem import Controls, Problem
from benchpy.model.result import Result
from benchpy.model.status import SUCCESSES, Status
from benchpy.model.target import Target
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.settings import settings_from
from benchpy.runner.jobs import Job
from benchpy.runner.machine import free_memory
from benchpy.runner.pool import Pool
from benchpy.runner.timer import Timer

_CHUNK = 32  # problems verified in parallel before they are timed alone


def run(
    problems: Iterable[tuple[int, Problem]],
    targets: Sequence[Target],
    controls: Controls = (),
    jobs: int | None = None,
) -> Generator[Result, None, None]:
    """`problems` come with their indices. `controls` beat the problems' own.

    Close the iterator to end the workers early.
    """
    memory = free_memory()
    with closing(Pool(jobs, memory)) as pool, closing(Timer(memory)) as timer:
        for settings, group in groupby(problems, lambda p: settings_from(p[1].controls + controls)):
            if settings.mode == "L":
                yield from (_listed(index, problem) for index, problem in group)
                continue
            rows = (
                [
                    Job(index, problem, _placed(t, problem, index < settings.start), settings)
                    for t in targets
                ]
                for index, problem in group
            )
            if settings.times:
                while chunk := list(islice(rows, _CHUNK)):
                    yield from _verify_then_time(pool, timer, chunk)
            else:
                finished = pool.run(job for row in rows for job in row)
                yield from (job.result(outcome) for job, outcome in finished)


def _listed(index: int, problem: Problem) -> Result:
    line = str(problem)
    return Result(index, problem.driver, line, None, None, None, Status.LISTED, name=problem.name)


def _placed(target: Target, problem: Problem, too_early: bool) -> Target:
    if too_early:
        return replace(target, unavailable="before --start")
    return target.with_hints(problem[ISA_HINTS])


def _verify_then_time(pool: Pool, timer: Timer, rows: list[list[Job]]) -> Iterator[Result]:
    timer.expect(rows[0])
    jobs = [job for row in rows for job in row]
    to_verify = [job for job in jobs if job.settings.verifies or job.target.unavailable]
    verdicts = {(job.number, job.target): outcome for job, outcome in pool.run(to_verify)}
    for row in rows:
        outcomes = {job.target: verdicts.get((job.number, job.target), {}) for job in row}
        fit = [job for job in row if outcomes[job.target].get("status") in (None, *SUCCESSES)]
        for job, timed in zip(fit, timer.time(fit), strict=True):
            verdict = outcomes[job.target]
            merged = verdict | timed
            merged["details"] = verdict.get("details", {}) | timed.get("details", {})
            if verdict and timed["status"] is Status.UNCHECKED:
                merged["status"] = verdict["status"]
            outcomes[job.target] = merged
        yield from (job.result(outcomes[job.target]) for job in row)
