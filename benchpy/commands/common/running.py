"""The road from a command's words to its exit status."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from platform import node
from typing import Any

import click

from benchpy import __version__
from benchpy.commands.common.all_impls import AllImplementations
from benchpy.commands.common.resuming import Resumed, fingerprint
from benchpy.commands.common.run_options import RunOptions
from benchpy.drivers import find_driver, get_driver
from benchpy.model.attributes import FpMath
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import Problem
from benchpy.model.result import SCHEMA, Result
from benchpy.model.settings import Settings
from benchpy.model.shard import Shard
from benchpy.model.target import Target
from benchpy.parsers.attribute_options import FPMATH_MODE
from benchpy.parsers.batch import Batch
from benchpy.report import check_outputs, report
from benchpy.runner import manager
from benchpy.runner.cluster import Cluster, Request
from benchpy.runner.environment import library_variable, recorded_environment
from benchpy.runner.machine import cpu_name, usable_cores
from benchpy.runner.peaks import with_peaks


def warn(message: str) -> None:
    click.echo(f"warning: {message}", err=True)


def option_defaults() -> dict[str, Any]:
    """A variable that changes results becomes part of each problem."""
    variable, mode = library_variable("DEFAULT_FPMATH_MODE")
    try:
        return {"attr-fpmath": FpMath(FPMATH_MODE.parse(mode))} if mode else {}
    except InputError as error:
        raise InputError(f"variable {variable}: {error}") from None


def read_batch(driver: str, args: Sequence[str]) -> tuple[Batch, int]:
    """The checked problems of a command line, and their number. Raises `InputError`."""
    batch = Batch(get_driver(driver), args, option_defaults(), find_driver)
    survey = batch.survey()
    if not survey.count:
        example = f"benchpy {driver} {get_driver(driver).example}"
        cause = "--match left none" if survey.unfiltered else f"try: {example}"
        raise InputError(f"no problems to run; {cause}")
    for word in survey.unused:
        raise word.error("options apply to what follows them, and no problem follows this one")
    for message in dict.fromkeys(survey.warnings):
        warn(message)
    return batch, survey.count


def check_data(problems: Iterable[Problem], settings: Settings) -> None:
    """Raises `InputError` unless --data suits every problem and the dumps can be written."""
    if settings.data:
        from benchpy.verify.real_data import check_arrays

        for problem in problems:
            with suppress(ProblemEnded):
                tensors = get_driver(problem.driver).plan(problem).tensors
                check_arrays(settings.data, tensors.values(), str(problem))
    for option, folder in (("--dump", settings.dump), ("--jit-dump", settings.jit_dump)):
        try:
            if folder:
                Path(folder).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{option} {folder}: {error.strerror}") from None


def run_record(
    options: RunOptions, targets: Sequence[Target], count: int, drivers: Iterable[str]
) -> dict[str, Any]:
    """The first record of a result file."""
    return {
        "type": "run",
        "schema": SCHEMA,
        "benchpy": __version__,
        "command": ["benchpy", *sys.argv[1:]],
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": node(),
        "cpu": {"name": cpu_name(), "cores": usable_cores()},
        "libraries": [asdict(library) for library in dict.fromkeys(t.library for t in targets)],
        "targets": [
            {"lib": t.library.label, "isa": t.isa, "threads": t.threads, "hints": t.hints}
            for t in targets
        ],
        "environment": recorded_environment(),
        "seed": options.settings.seed,
        "settings": asdict(options.settings),
        "problems": count,
        "timed": options.settings.times,
        "memory_bound": all(get_driver(name).memory_bound for name in drivers),
    }


def _shows_peaks(options: RunOptions, targets: Sequence[Target]) -> bool:
    """Measuring them takes about a second, which a quick look at one target is spared."""
    kept = any(path.suffix.lower() in (".jsonl", ".html") for path in options.outputs)
    return options.settings.mode in ("CP", "P") and (len(targets) > 1 or kept)


def run_problems(
    problems: Iterable[Problem],
    count: int,
    drivers: Iterable[str],
    options: RunOptions,
    mark: Callable[[Result], Result] | None = None,
) -> int:
    """Runs and reports, reading `problems` more than once. Returns the exit status."""
    check_outputs(options.outputs)
    check_data(problems, options.settings)
    with ExitStack() as stack:
        cluster = _cluster(options, stack)
        targets: list[Target] = []
        host = {}
        if cluster:
            targets, host["cpu"] = cluster.describe()
        elif options.settings.mode != "L":
            targets = options.targets()
        every = None
        if options.all_impls:
            timeout = options.settings.timeout
            every = AllImplementations(problems, targets or options.targets(), timeout)
            problems, count = every.problems, len(every.problems)
        shard = options.shard or Shard()
        run = run_record(options, targets, shard.size(count), drivers) | host
        if options.shard:
            # Shards may run on different CPUs, so the names tell their runs apart, not the targets.
            run |= {"shard": shard, "named": {"isa": options.isas, "threads": options.threads}}
        if any(path.suffix.lower() == ".jsonl" for path in options.outputs):
            run["fingerprint"] = fingerprint(problems)
        resumed = Resumed.among(options.outputs, run) if options.resume else None
        first = resumed.first_open if resumed else 0
        chosen = ((i, problem) for i, problem in enumerate(problems) if i >= first and shard.has(i))
        results: Iterable[Result] = stack.enter_context(
            closing(
                cluster.run(chosen, shard.size(count), targets)
                if cluster
                else manager.run(chosen, targets, options.controls, options.jobs)
            )
        )
        if not cluster and _shows_peaks(options, targets):
            results = with_peaks(results, targets)
        results = map(mark, results) if mark else results
        results = resumed.followed_by(results) if resumed else results
        outputs = [path for path in options.outputs if not resumed or path != resumed.path]
        status = report(run, every.watch(results) if every else results, outputs, options.fail_on)
    if every and targets:
        click.echo("\n".join(every.verdicts()))
    return status if run["problems"] else 0  # more shards than problems


def _cluster(options: RunOptions, stack: ExitStack) -> Cluster | None:
    if not options.scheduler or options.settings.mode == "L":
        return None
    if options.all_impls:
        raise InputError("--all-impls depends on the CPU, so it cannot go with --scheduler")
    request = Request(options.libs, options.isas, options.threads, options.controls, options.jobs)
    return stack.enter_context(closing(Cluster(options.scheduler, request)))
