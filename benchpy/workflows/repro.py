"""From a failing problem to a C program that shows it, and to a bug report."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from benchpy.fuzz.findings import JobFinding, Symptom
from benchpy.libraries.discovery import known_libraries
from benchpy.model.errors import InputError, ProblemEnded, RunError
from benchpy.model.fault import FaultKind
from benchpy.model.program import LastStep, Program, ProgramOrder
from benchpy.model.records import replace
from benchpy.model.repro import SYMPTOMS, OnLibrary, Repro, Trial
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Mode
from benchpy.model.status import FAILURES, SUCCESSES, Status
from benchpy.model.target import Selection, Target, version_numbers
from benchpy.model.verdict import Tally
from benchpy.runner.compiling import try_program
from benchpy.runner.jobs import Job
from benchpy.store.output_files import new_file, numbered_names, writing_to
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.findings import Failure, jobs_with_results, minimize
from benchpy.workflows.sources import Source
from benchpy.writers.bug_report import bug_report, program_heading

_PROGRAM, _REPORT, _DATA = ".c", ".md", "-data.bin"
_DEFAULT_STEM = "repro"
_LONGEST_ISSUE = 65_536  # characters


def repro(context: Context, source: Source) -> Repro | None:
    outputs = context.request.output
    for path in outputs:
        if path.suffix not in (_PROGRAM, _REPORT):
            raise InputError(f"-o {path}: expected a program (.c) or a report (.md)")
    if context.request.settings.mode not in (Mode.VERIFY, Mode.VERIFY_AND_TIME):
        raise InputError("a program shows what verification finds; leave out --mode")
    request = dataclasses.replace(context.request.with_mode(Mode.VERIFY), output=())
    context = context.with_request(request)
    check_files(context, source, outputs)
    targets = context.engine.targets(request.selection)
    for library in (target.library for target in targets):
        if version_numbers(library.version) < [3]:
            raise InputError(
                f"oneDNN {library.version} has another C API than 3.x, on which programs are "
                "written; `benchpy shrink` gives a minimal line for any version"
            )
    if not (chosen := _first_failure(context, source, targets)):
        return None
    job, result = chosen
    if result.status in FAILURES:
        _check_that_it_is_a_bug(result)
        (finding,) = minimize(context, [chosen])
    else:
        finding = JobFinding(result, result, job=job)
    info = context.run_info(source, [finding.job.target])
    if outputs or not context.observer.writes_default_files:
        made = _written(context, finding, info, outputs)
    else:
        made = _written_to_a_new_file(context, finding, info)
    if made.files and (failures := context.engine.workers.end_wrappers()):
        raise RunError(f"{failures[0]}; wrote {', '.join(map(str, made.files))} all the same")
    return made


def _written_to_a_new_file(context: Context, finding: JobFinding, info: RunInfo) -> Repro:
    default = new_file(_DEFAULT_STEM + _PROGRAM)
    try:
        return _written(context, finding, info, [default])
    except BaseException:
        default.unlink()
        raise


def _written(
    context: Context, finding: JobFinding, info: RunInfo, outputs: Sequence[Path]
) -> Repro:
    """Makes the finding's program, tries it, and writes the files."""
    job, result = finding.job, finding.result
    program_name, data_name = _file_names(outputs)
    program = _program(context, job, result, info, program_name, data_name)
    libraries = [OnLibrary(job.target.library, result, try_program(program, job.target.library))]
    reports = [path for path in outputs if path.suffix == _REPORT]
    if reports or not libraries[0].trial.status:
        libraries += _on_other_libraries(context, job, program)
    made = Repro(
        finding,
        target=job.target,
        settings=job.settings,
        program=program,
        libraries=tuple(libraries),
    )
    contents = {path.with_name(data_name): program.data for path in outputs if program.data}
    for path in outputs:
        text = program.source
        if path in reports:
            text = bug_report(made, info, program_name, data_name)
            if len(text) > _LONGEST_ISSUE:
                context.observer.warn(f"{path} is too long for an issue; attach the program")
        contents[path] = text.encode()
    for path, content in contents.items():
        with writing_to(path):
            path.write_bytes(content)
    return dataclasses.replace(made, files=tuple(contents))


def _file_names(outputs: Sequence[Path]) -> tuple[str, str]:
    """The names of the program and of its data, after the first program or else the first report.

    The data lies beside each output. Nobody names its file, so it gets a name that is free.
    """
    programs = [path for path in outputs if path.suffix == _PROGRAM]
    stem = next((path.stem for path in (*programs, *outputs)), _DEFAULT_STEM)

    def is_free(name: str) -> bool:
        return not any(os.path.lexists(path.with_name(name)) for path in outputs)

    return stem + _PROGRAM, next(filter(is_free, numbered_names(stem + _DATA)))


def _first_failure(context: Context, source: Source, targets: Sequence[Target]) -> Failure | None:
    """The first problem that fails. With --force and no failure, it is the first that ran."""
    problems, tally = dict(enumerate(source)), Tally(context.run_info(source, targets))
    first_to_run, reason = None, ""
    with closing(jobs_with_results(context, problems, targets)) as finished:
        for job, result in finished:
            if result.status in FAILURES:
                if len(problems) > 1:
                    context.observer.tell(f"the first problem that fails is {result.problem}")
                return job, result
            tally.add(result)
            if result.status in SUCCESSES:
                first_to_run = first_to_run or (job, result)
            else:
                reason = reason or f" ({result.reason})"
    if context.request.force and first_to_run:
        return first_to_run
    context.observer.tell(f"{tally.counts()}{reason}; nothing failed, so no file was written")
    return None


def _check_that_it_is_a_bug(result: Result) -> None:
    if result.status is Status.ERROR:
        raise RunError(f"the problem could not be judged, so there is no program: {result.reason}")
    if result.fault and result.fault.kind not in SYMPTOMS:
        raise InputError(f"this is no bug of the library, so there is no program: {result.reason}")


def _program(
    context: Context, job: Job, result: Result, info: RunInfo, name: str, data_name: str
) -> Program:
    order = ProgramOrder(
        fault=result.fault,
        heading=program_heading(result, job.target, job.settings, info, name),
        data_file=data_name,
        hints=job.target.hints,
        guards_scratchpad=_shows_with_guarded_scratchpad(context, job, result),
    )
    try:
        return context.engine.program(job, order, _last_safe_step(result))
    except ProblemEnded as refusal:
        raise InputError(f"cannot write a program of {result.problem}: {refusal}") from None


def _shows_with_guarded_scratchpad(context: Context, job: Job, result: Result) -> bool:
    """Whether it shows with benchpy's scratchpad. The search for leaks uses the library's own."""
    if result.fault and (result.fault.kind is FaultKind.LEAK or result.fault.own_scratchpad):
        return False
    if not result.fault or "own-scratchpad" not in job.settings.check:
        return True
    others = tuple(check for check in job.settings.check if check != "own-scratchpad")
    without = job._replace(settings=replace(job.settings, check=others))
    again = _afresh(context, without)
    if again.fault and again.fault.own_scratchpad:
        return False
    return Symptom.of(again) == Symptom.of(result)


def _last_safe_step(result: Result) -> LastStep:
    """How far the library got without dying."""
    if not result.fault or result.status not in (Status.CRASHED, Status.TIMEOUT):
        return LastStep.EXECUTION
    if result.fault.call != "creation":
        return LastStep.CREATION
    return LastStep.DESCRIPTOR if result.impl else LastStep.NOTHING


def _afresh(context: Context, job: Job) -> Result:
    if skipped := job.skipped_outcome:
        return job.result(skipped)
    return job.result(context.engine.verifier().run_once(job, fresh=True))


def _on_other_libraries(context: Context, job: Job, program: Program) -> Iterator[OnLibrary]:
    own = job.target
    for found in known_libraries():
        selection = Selection((str(found.path),), (own.isa,), (own.threads,), own.library.wrap)
        if str(found.path) == own.library.path:
            continue
        context.observer.progress(f"trying oneDNN {found.version}")
        with suppress(InputError):  # one that does not load is not at hand
            (target,) = context.engine.targets(selection)
            result = _afresh(context, job._replace(target=target.with_hints(own.hints)))
            trial = Trial(None, result.reason)
            if result.status in FAILURES or result.status in SUCCESSES:
                trial = try_program(program, target.library)
            yield OnLibrary(target.library, result, trial)
    context.observer.progress("")
