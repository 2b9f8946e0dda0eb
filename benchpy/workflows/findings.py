"""What `fuzz` and `shrink` share: the road from failures to minimal lines."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from benchpy.fuzz.findings import JobFinding, distinct, shrink
from benchpy.model.errors import InputError, Skipped
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.settings import Mode
from benchpy.model.target import Target
from benchpy.model.wording import joined
from benchpy.report import FORMATS
from benchpy.runner.candidates import Candidates
from benchpy.runner.jobs import Job
from benchpy.workflows.checks import check_data
from benchpy.workflows.context import Context
from benchpy.workflows.request import Request

Failure = tuple[Job, Result]


def untimed(request: Request) -> Request:
    """The request in mode C, unless it names another mode that does not time."""
    mode = request.settings.mode
    if mode.times and not mode.verifies:
        raise InputError(f"--mode={mode} only times, and this command looks for failures; use C")
    return request.with_mode(Mode.VERIFY if mode.times else mode)


def without_batch_files(request: Request) -> tuple[Request, list[Path]]:
    """The request with only its result files as outputs, and the other outputs."""
    results = tuple(path for path in request.output if path.suffix.lower() in FORMATS)
    return replace(request, output=results), [p for p in request.output if p not in results]


def jobs_with_results(
    context: Context, problems: Mapping[int, Problem], targets: Sequence[Target]
) -> Generator[tuple[Job, Result], None, None]:
    """Runs numbered problems, and yields each Result with its job. Close it to end early."""
    controls, by_id = context.request.controls, {target.id: target for target in targets}
    with closing(context.engine.run(problems.items(), Candidates(targets, controls))) as results:
        for result in results:
            problem, target = problems[result.index], by_id[result.target]
            yield Job.of(result.index, problem, target, controls), result


def minimize(context: Context, failures: Sequence[Failure]) -> list[JobFinding]:
    """Shrinks the failures to distinct findings.

    Ctrl-C ends the shrinking, and keeps the failures as they are.
    """
    verifier, seconds = context.engine.verifier(), context.request.shrink_seconds
    interrupted = False

    def trial(job: Job, fresh: bool = False) -> Result:
        try:
            check_data(job.problem, job.settings)
        except InputError as error:  # a simpler problem that the user's arrays do not fit
            return job.result(Outcome().ended_by(Skipped(str(error))))
        return job.result(verifier.run_once(job, fresh))

    def minimized(job: Job, result: Result) -> JobFinding:
        nonlocal interrupted
        try:
            if seconds and not interrupted:
                ending = joined(result.status, result.impl, separator=", ")
                context.observer.tell(f"shrinking #{result.index}: {ending}")
                return shrink(job, result, trial, lambda step: trial(step, fresh=True), seconds)
        except KeyboardInterrupt:
            interrupted = True
        return JobFinding(result, result, job=job)

    return distinct(failures, minimized)
