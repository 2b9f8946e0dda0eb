"""What `fuzz` and `shrink` share: from failures to minimal lines, on the screen and in a file."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import click

from benchpy.commands.common.run_options import RunOptions, parsed_by, run_parameters
from benchpy.fuzz.findings import Finding, distinct, shrink
from benchpy.fuzz.prober import Prober
from benchpy.model.errors import InputError, OutputError
from benchpy.model.problem import Controls, Problem
from benchpy.model.result import Result
from benchpy.model.target import Target
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.settings import settings_from
from benchpy.parsers.values import Real
from benchpy.report import FORMATS, check_outputs, check_writable
from benchpy.runner.jobs import Job


def finding_parameters() -> list[click.Parameter]:
    """The run-wide options that mean something when nothing is timed."""
    useless = ("outputs", "max_ms_per_prb", "fix_times_per_prb")
    return [
        click.Option(
            ["--shrink-seconds"],
            metavar="N",
            default="30",
            callback=parsed_by(Real(0, 1e8)),
            help="The longest that one failure is shrunk. Default: 30.",
        ),
        click.Option(
            ["-o", "--output", "outputs"],
            metavar="FILE",
            multiple=True,
            type=click.Path(path_type=Path),
            help=f"The batch file to write; or results, if it ends in {', '.join(FORMATS)}.",
        ),
        *(parameter for parameter in run_parameters() if parameter.name not in useless),
    ]


def untimed(options: RunOptions, *defaults: tuple[str, object]) -> Controls:
    mode = dict(options.controls).get("mode", "C")
    if mode in ("P", "F", "S"):
        raise InputError(f"--mode={mode} only times, and this command looks for failures; use C")
    return (*defaults, *options.controls, ("mode", "C" if mode == "CP" else mode))


def split_outputs(
    paths: Sequence[Path], words: Sequence[str] = ()
) -> tuple[list[Path], list[Path]]:
    """Result files and batch files. Raises `InputError` for one that cannot be written."""
    results = [path for path in paths if path.suffix.lower() in FORMATS]
    batches = [path for path in paths if path not in results]
    check_outputs(results)
    inputs = {Path(word.removeprefix("--batch=")).resolve() for word in words}
    for path in batches:
        if path.resolve() in inputs:
            raise InputError(f"-o {path}: this would overwrite the input")
        check_writable(path)
    return results, batches


def minimize(failures: Sequence[tuple[Job, Result]], seconds: float) -> list[Finding]:
    """Ctrl-C ends the shrinking, and keeps the failures as they are."""
    interrupted = False

    def one(job: Job, result: Result) -> Finding:
        nonlocal interrupted
        try:
            if not interrupted and seconds:
                click.echo(f"shrinking #{result.index}: {result.status}, {result.impl}", err=True)
                return shrink(job, result, prober.run, prober.run_afresh, seconds)
        except KeyboardInterrupt:
            interrupted = True
        return Finding(job, result, result)

    with closing(Prober()) as prober:
        return distinct(failures, one)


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


def show(findings: Sequence[Finding]) -> None:
    for finding in findings:
        click.echo(
            "\n"
            + "\n  ".join([*_description(finding), finding.result.repro or finding.result.problem])
        )


def save(findings: Sequence[Finding], path: Path) -> None:
    """A batch file. ISA and threads hold for a whole run, so the comments have them."""
    lines = ["# Each comment ends with the command that repeats the failure below it."]
    for finding in findings:
        comments = [*_description(finding), *(finding.result.repro or "").splitlines()]
        lines += ["", *(f"# {comment}" for comment in comments)]
        lines.append(f"--reset {finding.result.problem.partition(' ')[2]}")
    try:
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"\nWrote {path}")


def job_of(result: Result, problem: Problem, target: Target, options: RunOptions) -> Job:
    """The job that came to `result`."""
    target = target.with_hints(problem[ISA_HINTS])
    return Job(result.index, problem, target, settings_from(problem.controls + options.controls))
