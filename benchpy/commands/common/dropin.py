"""`benchpy --DRIVER ...`: benchdnn's command line, defaults, text and exit status."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import Any

import click

from benchpy.commands.common.run_options import RunOptions, run_parameters
from benchpy.commands.common.running import check_data, option_defaults, run_record, warn
from benchpy.drivers import driver_summaries, find_driver, get_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Controls, Problem
from benchpy.model.target import Target
from benchpy.parsers.batch import Batch
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.settings import settings_from
from benchpy.report import check_outputs, write
from benchpy.runner import manager
from benchpy.writers.benchdnn import BenchdnnWriter, benchdnn_ms

# These of benchpy's own options hold wherever they stand. benchdnn's are all positional.
_RUN_WIDE = (
    *("libs", "isas", "threads", "jobs", "outputs", "fail_on", "seed", "timeout"),
    *("fill", "data", "dump", "primitive_cache_capacity", "jit_dump", "jit_profile"),
)
_LEAST_MS, _MOST_MS = 10, 60_000


def first_driver(words: Sequence[str]) -> Grammar | None:
    return next(filter(None, (find_driver(w[2:]) for w in words if w.startswith("--"))), None)


def dropin_command() -> click.Command:
    words = click.Argument(["words"], nargs=-1, type=click.UNPROCESSED)
    parameters = [parameter for parameter in run_parameters() if parameter.name in _RUN_WIDE]
    return click.Command(
        "benchpy",
        {"ignore_unknown_options": True},
        _run,
        [*parameters, words],
        add_help_option=False,
    )


def _run(words: tuple[str, ...], **parameters: Any) -> int:
    options = RunOptions.take(parameters)
    batch = _read(words)
    survey = batch.survey()
    for message in dict.fromkeys(survey.warnings):
        warn(message)
    for word in survey.unused:
        warn(f"{word.text} has no effect: options apply to what follows them")
    if not survey.count:
        warn("no problems to run" + "; --match left none" * bool(survey.unfiltered))
    check_outputs(options.outputs)
    check_data(batch, options.settings)
    # The result file names one set of settings: the first that times, or else that runs.
    in_force = [_completed(controls, options.controls) for controls in survey.controls]
    in_force.sort(key=lambda c: (not settings_from(c).times, settings_from(c).mode == "L"))
    runs = bool(in_force) and settings_from(in_force[0]).mode != "L"
    targets = options.targets() if runs else []
    _name_libraries(targets, chosen=bool(options.libs or os.environ.get("BENCHPY_LIB")))
    recorded = replace(options, controls=in_force[0]) if in_force else options
    run = run_record(recorded, targets, survey.count, survey.drivers)
    pending = _Pending(batch, options.controls)
    screen = BenchdnnWriter(sys.stdout, pending.at, survey.final_controls, options.fail_on)
    with closing(manager.run(pending, targets, (), options.jobs)) as results:
        write(run, results, options.outputs, screen, lambda result: None)
    return screen.exit_status


def _read(words: Sequence[str]) -> Batch:
    driver = first_driver(words)
    if absent := next((w for w in words if w in ("--graph", "--brgemm", "--sdpa", "--self")), None):
        raise InputError(f"benchpy has no {absent} driver; it has {', '.join(driver_summaries())}")
    if not driver and (misplaced := next((w for w in words if w in driver_summaries()), None)):
        raise InputError(f"put the command first, as in: benchpy {misplaced} OPTIONS...")
    if not driver and not any(word.startswith("--batch") for word in words):
        drivers = ", ".join(f"--{name}" for name in driver_summaries())
        raise InputError(f"name a driver: {drivers}")
    # A batch file may name its own. benchdnn's oldest scripts name none, and mean conv.
    return Batch(driver or get_driver("conv"), words, option_defaults(), find_driver)


@lru_cache(maxsize=256)
def _completed(controls: Controls, run_wide: Controls) -> Controls:
    """With benchdnn's defaults, and within its limits."""
    named: dict[str, Any] = {"mode": "C", **dict(controls), **dict(run_wide)}
    ms = named.get("max-ms-per-prb") or benchdnn_ms(named["mode"])
    named["max-ms-per-prb"] = min(max(ms, _LEAST_MS), _MOST_MS)
    return tuple(named.items())


def _name_libraries(targets: Sequence[Target], chosen: bool) -> None:
    for library in dict.fromkeys(target.library for target in targets):
        click.echo(f"oneDNN {library.version} ({library.runtime}) at {library.path}", err=True)
    if targets and not chosen:
        warn("this is the bundled library; choose yours with --lib or BENCHPY_LIB")


class _Pending:
    """Hands out numbered problems, and keeps each until its results have been printed."""

    def __init__(self, batch: Batch, run_wide: Controls):
        self._batch, self._run_wide = batch, run_wide
        self._kept: deque[tuple[int, Problem]] = deque()

    def __iter__(self) -> Iterator[tuple[int, Problem]]:
        for index, problem in enumerate(self._batch):
            controls = _completed(problem.controls, self._run_wide)
            self._kept.append((index, replace(problem, controls=controls)))
            yield self._kept[-1]

    def at(self, index: int) -> Problem:
        while self._kept[0][0] < index:
            self._kept.popleft()
        return self._kept[0][1]
