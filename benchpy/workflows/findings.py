"""What `fuzz` and `shrink` share: from failures to minimal lines, and to a batch file of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchpy.fuzz.findings import Finding, distinct, shrink
from benchpy.model.errors import InputError, Skipped
from benchpy.model.outcome import Outcome
from benchpy.model.result import Result
from benchpy.model.settings import Mode
from benchpy.model.table import Section
from benchpy.report import FORMATS, Stream
from benchpy.runner.jobs import Job
from benchpy.store.output_files import writing_to
from benchpy.workflows.checks import check_data
from benchpy.workflows.context import Context
from benchpy.workflows.request import Request

Failure = tuple[Job, Result]


@dataclass(frozen=True)
class FindingsStream(Stream):
    findings: list[Finding] = field(default_factory=list)  # whole once the sections were asked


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


def minimize(context: Context, failures: Sequence[Failure]) -> list[Finding]:
    """Ctrl-C ends the shrinking, and keeps the failures as they are."""
    verifier, seconds = context.engine.verifier(), context.request.shrink_seconds
    interrupted = False

    def trial(job: Job, fresh: bool = False) -> Result:
        try:
            check_data(job.problem, job.settings)
        except InputError as error:  # a simpler problem that the user's arrays do not fit
            return job.result(Outcome().ended_by(Skipped(str(error))))
        return job.result(verifier.run_once(job, fresh))

    def minimized(job: Job, result: Result) -> Finding:
        nonlocal interrupted
        try:
            if seconds and not interrupted:
                context.observer.tell(f"shrinking #{result.index}: {result.status}, {result.impl}")
                return shrink(job, result, trial, lambda step: trial(step, fresh=True), seconds)
        except KeyboardInterrupt:
            interrupted = True
        return Finding(job, result, result)

    return distinct(failures, minimized)


def reported(findings: Sequence[Finding], batch_files: Sequence[Path]) -> list[Section]:
    """Writes the batch files. Gives a section for each finding and each file."""
    sections: list[Section] = []
    for finding in findings:
        title, *details = *_description(finding), finding.result.repro or finding.result.problem
        sections.append([title, *(f"  {line}" for line in details)])
    for path in batch_files:
        save_batch(findings, path)
        sections.append([f"Wrote {path}"])
    return sections


def save_batch(findings: Sequence[Finding], path: Path) -> None:
    """Writes a batch file. ISA and threads hold for a whole run, so the comments have them."""
    lines = ["# Each comment ends with the command that repeats the failure below it."]
    for finding in findings:
        comments = [*_description(finding), *(finding.result.repro or "").splitlines()]
        lines += ["", *(f"# {comment}" for comment in comments)]
        lines.append(f"--reset {finding.result.problem.partition(' ')[2]}")
    with writing_to(path):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")


def _description(finding: Finding) -> Iterator[str]:
    result = finding.result
    yield f"{result.status.upper()}: {' '.join(result.reason.split())}"
    place = f"oneDNN {result.lib}, {result.isa}, threads: {result.threads}"
    yield ", ".join(filter(None, [place, result.impl, f"failures like it: {finding.count:,}"]))
    if not finding.repeats:
        yield "not shrunk: alone in a fresh worker it did not fail in this way"
    elif not finding.minimal:
        yield "may not be minimal: shrinking stopped early"
    if finding.original.problem != result.problem:
        yield f"found as: {finding.original.problem}"
