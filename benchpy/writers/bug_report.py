"""A failure as an issue for oneDNN's tracker, under the headings of its template."""

import platform
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchpy.drivers import get_driver, parse_problem
from benchpy.known_bugs.catalogue import known_bug
from benchpy.libraries.builds import Build
from benchpy.libraries.frameworks import framework_of
from benchpy.model.fault import FaultKind
from benchpy.model.records import replace
from benchpy.model.repro import SYMPTOMS, OnLibrary, Repro, Trial
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Settings
from benchpy.model.status import FAILURES, Status
from benchpy.model.target import LibraryInfo, Target
from benchpy.model.wording import counted, joined, printable
from benchpy.parsers.settings import repro_flags
from benchpy.writers.markdown import text

_LONGEST_OUTPUT = 40  # lines


def program_heading(
    result: Result, target: Target, settings: Settings, info: RunInfo, source_file: str
) -> tuple[str, ...]:
    """The paragraphs with which a program begins. One that starts with blanks is a command."""
    return (
        f"{_summary(result, target)} benchpy {info.benchpy} wrote this program from:",
        f"  {_benchpy_command(result, target, settings)}",
        *([f"It found: {result.fault}."] if result.fault else []),
        "Build and run it with:",
        f"  {_build_command(source_file)}",
    )


def confirmation(repro: Repro) -> str:
    """One sentence on whether the program did what benchpy saw."""
    library, _, trial = repro.decisive
    if trial.status is None:
        return f"The program {_why_no_answer(trial)}: {trial.output.splitlines()[-1]}."
    built = f"built against {_name(library)}, the program"
    if repro.confirmed and repro.result.fault:
        return f"Confirmed: {built} shows the same fault."
    if repro.confirmed:
        return f"As expected: {built} finds no fault."
    if trial.status is Status.PASSED:
        return f"Not confirmed: {built} finds no fault."
    return f"Not confirmed: {built} fails, but not as the problem does in benchpy."


def _why_no_answer(trial: Trial) -> str:
    return "could not tell" if trial.compiler else "was not run"


def bug_report(repro: Repro, info: RunInfo, source_file: str, data_file: str) -> str:
    sections = {
        "Summary": _opening(repro),
        "Version": _version(repro),
        "Environment": _environment(repro, info),
        "Steps to reproduce": _steps(repro, source_file, data_file),
        "Observed behavior": _observed(repro),
        "Expected behavior": _expected(repro.result),
    }
    blocks = (block for title, body in sections.items() for block in (f"# {title}", *body))
    return "\n\n".join(blocks) + "\n"


def _summary(result: Result, target: Target) -> str:
    doing = SYMPTOMS[result.fault.kind] if result.fault else "is right"
    where = f" in {result.impl}" if result.impl else ""
    return (
        f"On {_name(target.library)}, {result.driver} {doing}{where}, "
        f"with {target.isa} and {counted(target.threads, 'thread')}."
    )


def _opening(repro: Repro) -> Iterator[str]:
    yield text(_summary(repro.result, repro.target))
    yield _fenced(" ".join(_without_folders(repro.result.problem.split())))
    if repro.result.status in FAILURES and not repro.finding.repeats:
        yield "It did not fail in this way on a second try, so it may depend on chance."
    if fault := repro.result.fault:
        yield text(f"benchpy found: {fault}.")
    if bug := known_bug(repro.result.known_bug or ""):
        yield text(f"It matches {bug.id} in benchpy's catalogue of known bugs: {bug.summary}")
        if bug.source:
            yield text(f"The catalogue traces that to {bug.source}. {bug.cause}")
        if bug.guide:
            yield text(f"The library should perhaps refuse it. {bug.guide}")


def _version(repro: Repro) -> Iterator[str]:
    library = repro.target.library
    yield text(f"{_name(library)}, commit {library.commit or 'unknown'}")
    if len(repro.libraries) > 1:
        yield "The same problem on this library and on the others at hand, on the same target:"
        rows = [["library", "benchpy", "implementation", "the program"], ["---"] * 4]
        rows += [[text(cell) for cell in _row(each)] for each in repro.libraries]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(on: OnLibrary) -> list[str]:
    library, result, trial = on
    program = str(trial.status or _why_no_answer(trial))
    if ("declined", "") in trial.faults:
        program = str(Status.UNSUPPORTED)
    return [f"{_name(library)} ({library.runtime})", result.status, result.impl, program]


def _environment(repro: Repro, info: RunInfo) -> Iterator[str]:
    target, variables = repro.target, info.environment or {}
    facts = {
        "CPU": info.cpu.name if info.cpu else "",
        "ISA in use": joined(target.isa, (target.hints != "none" and target.hints) or None),
        "Threads": f"{target.threads} ({target.library.threading})",
        "Implementation": repro.result.impl,
        "OS": platform.platform(),
        "Compiler of the program": repro.decisive.trial.compiler,
        "Run under": Path(shlex.split(wrap)[0]).name if (wrap := target.library.wrap) else "",
        "Variables": " ".join(f"{k}={v}" for k, v in variables.items() if "/" not in v),
    }
    yield "\n".join(f"- {name}: {text(value)}" for name, value in facts.items() if value)


def _steps(repro: Repro, source_file: str, data_file: str) -> Iterator[str]:
    yield (
        f"Save the program below as {text(source_file)}. It sets the ISA and OpenMP's threads, "
        "prints the first differences, and exits with 0 once the library is right."
    )
    if repro.program.data:
        yield f"It reads the attached file {text(data_file)} from the current folder."
    yield _fenced(_build_command(source_file), "sh")
    yield text(confirmation(repro))
    program = _fenced(repro.program.source.rstrip("\n"), "c")
    yield f"<details><summary>The program</summary>\n\n{program}\n\n</details>"
    yield from _in_benchdnn(repro.result, repro.target)
    yield "The same problem in benchpy, which found it:"
    yield _fenced(_benchpy_command(repro.result, repro.target, repro.settings), "sh")


def _in_benchdnn(result: Result, target: Target) -> Iterator[str]:
    problem, driver = parse_problem(result.problem), get_driver(result.driver)
    lacking = [
        f"--{option.name}"
        for option in driver.problem_options
        if not option.is_in_benchdnn and option.word(problem[option])
    ]
    if result.nth_impl:
        lacking.append("--nth-impl")
    if lacking or not driver.is_in_benchdnn:
        what = " and ".join(lacking) if driver.is_in_benchdnn else "such a driver for CPUs"
        yield f"benchdnn cannot state this problem, since it lacks {what}."
        return
    yield "The same problem in benchdnn. It may pass there, with other data and other checks:"
    variables = f"ONEDNN_MAX_CPU_ISA={target.isa.upper()} OMP_NUM_THREADS={target.threads}"
    if target.hints != "none":
        variables += f" ONEDNN_CPU_ISA_HINTS={target.hints.upper()}"
    words = _without_folders(result.problem.split())
    yield _fenced(f"{variables} benchdnn {shlex.join(words)}", "sh")
    if any(word.startswith("--case=") for word in words):
        yield "Both that command and benchpy's need the graph's file, which is no file of oneDNN's."


def _benchpy_command(result: Result, target: Target, settings: Settings) -> str:
    """It names the library as another user could, since a path means nothing to a reader."""
    library = target.library
    name = framework_of(library.path) or Build(library.version, is_threadpool=bool(library.pool))
    words = [f"--lib={name}", f"--isa={target.isa}"]
    words += [flag for flag in target.flags if flag.startswith(("--threads=", "--cpu-isa-hints="))]
    words += repro_flags(replace(settings, dump="", jit_dump="", jit_profile=None))
    words += result.problem.split()[1:]
    return shlex.join(["benchpy", result.driver, *_without_folders(words)])


def _build_command(source_file: str) -> str:
    return f"cc {shlex.quote(source_file)} -ldnnl -lm && ./a.out"


def _without_folders(words: Iterable[str]) -> list[str]:
    """Where the reporter keeps files is no part of a report."""
    return [
        re.sub(r"(?<=[=,])/[^=,]*/", "", word) if word.startswith("--") else word for word in words
    ]


def _name(library: LibraryInfo) -> str:
    framework = framework_of(library.path)
    return f"oneDNN {library.version}" + (f" in {framework}" if framework else "")


def _observed(repro: Repro) -> Iterator[str]:
    trial = repro.decisive.trial
    if trial.compiler:
        yield "The program prints:"
        yield _fenced("\n".join(trial.output.splitlines()[-_LONGEST_OUTPUT:]))
    else:
        yield text(f"{repro.result.fault or repro.result.status}.")
    if lines := repro.program.verbose:
        yield "With `ONEDNN_VERBOSE=2`, the library logs:"
        yield _fenced("\n".join(lines))


def _expected(result: Result) -> Iterator[str]:
    if result.fault and result.fault.kind is FaultKind.LEAK:
        yield "The memory in use stops growing when the same step is repeated."
        return
    yield (
        "Each output holds the values that the program lists, within their bounds, whatever the "
        "buffers held before. Its padding is zero, and no other memory is touched. The values "
        "come from the operation's definition, computed with numpy, and the bounds allow for "
        "rounding."
    )
    if result.fault and result.fault.unpromised:
        yield f"The developer guide does not promise {text(result.fault.unpromised)}."
    yield "If the library does not support the problem, it should answer `unimplemented`."


def _fenced(code: str, language: str = "") -> str:
    """A fence that is longer than any run of backticks inside."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return "\n".join([fence + language, *map(printable, code.split("\n")), fence])
