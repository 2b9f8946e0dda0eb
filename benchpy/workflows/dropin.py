"""Runs a command line that was written for benchdnn, with its defaults and limits."""

import dataclasses
import os
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from benchpy.drivers import driver_summaries, find_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.settings import Mode, Settings
from benchpy.model.target import Target
from benchpy.parsers.batch import Batch, Survey
from benchpy.parsers.settings import benchdnn_ms, settings_from
from benchpy.parsers.words import Word
from benchpy.report import Stream
from benchpy.runner.candidates import Candidates
from benchpy.runner.engine import Engine
from benchpy.runner.environment import verbose_variable
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer
from benchpy.workflows.sources import batch_of, from_batches

_LEAST_MS, _MOST_MS = 10, 60_000
_ABSENT_DRIVERS = ("--self",)


class PendingProblems:
    """Hands out numbered problems, and keeps each until its results have been shown."""

    def __init__(self, batch: Batch, run_wide: Controls):
        self._batch, self._run_wide = batch, run_wide
        self._kept: deque[tuple[int, Problem]] = deque()

    def __iter__(self) -> Iterator[tuple[int, Problem]]:
        for index, problem in enumerate(self._batch):
            controls = _completed(problem.controls, self._run_wide)
            self._kept.append((index, problem.replace(controls=controls)))
            yield self._kept[-1]

    def at(self, index: int) -> Problem:
        while self._kept[0][0] < index:
            self._kept.popleft()
        return self._kept[0][1]


@dataclass(frozen=True, kw_only=True)
class DropinStream(Stream):
    """A Stream with the problems and controls that shape benchdnn's text."""

    problems: PendingProblems
    final_controls: Mapping[str, Any]


def dropin(context: Context, words: Sequence[str]) -> DropinStream:
    engine, observer, request = context.engine, context.observer, context.request
    batch = batch_of(_first_driver(words), [Word(word, origin=observer.origin) for word in words])
    source = from_batches([batch])
    _warn_of_idle_words(batch.survey(), observer)
    completed = [_completed(controls, request.controls) for controls in source.controls]
    source = dataclasses.replace(source, controls=completed)
    check_files(context, source)
    # The result file names one set of settings: the first that times, or else that runs.
    named = min(source.settings(()), key=_rank, default=request.settings)
    runs = source.count and named.mode is not Mode.LIST
    targets = []
    if runs:
        engine.start_ahead(request.selection, named.mode, source.drivers, source.count)
        targets = engine.targets(request.selection)
    _name_libraries(targets, bool(request.lib or os.environ.get("BENCHPY_LIB")), observer)
    info = replace(context.run_info(source, targets), settings=named, may_skip_all=True)
    problems = PendingProblems(batch, request.controls)
    if verbose_variable():
        running = _one_at_a_time(engine, problems, targets)
    else:
        running = engine.run(problems, Candidates(targets))
    results = context.stack.enter_context(closing(running))
    return DropinStream(
        info,
        results,
        request.output,
        problems=problems,
        final_controls=batch.survey().final_controls,
    )


def _one_at_a_time(
    engine: Engine, problems: PendingProblems, targets: Sequence[Target]
) -> Generator[Result, None, None]:
    """Starts a problem only when the one before has been shown.

    The library prints straight to standard output. So its lines come just before their problem's
    result, as in benchdnn, and are there even if it then crashes or hangs.
    """
    for index, problem in problems:
        mode = settings_from(problem.controls).mode
        # Targets are timed in turns with each other, and a listing is the same for all.
        is_shared = mode.times or mode is Mode.LIST
        for some in [targets] if is_shared else [[target] for target in targets]:
            yield from engine.run([(index, problem)], Candidates(some))


def _first_driver(words: Sequence[str]) -> str:
    drivers = driver_summaries()
    if absent := next((word for word in words if word in _ABSENT_DRIVERS), None):
        raise InputError(f"benchpy has no {absent} driver; it has {', '.join(drivers)}")
    if named := next((w for w in words if w.startswith("--") and find_driver(w[2:])), None):
        return named
    if misplaced := next((word for word in words if word in drivers), None):
        raise InputError(f"put the command first, as in: benchpy {misplaced} OPTIONS...")
    if not any(word.startswith("--batch") for word in words):
        raise InputError(f"name a driver: {', '.join(f'--{name}' for name in drivers)}")
    # A batch file may name its own. benchdnn's oldest scripts name none, and mean conv.
    return "conv"


def _warn_of_idle_words(survey: Survey, observer: Observer) -> None:
    """What is an error elsewhere passes here, as it does in benchdnn."""
    for message in dict.fromkeys(survey.warnings):
        observer.warn(message)
    for word in survey.unused:
        observer.warn(f"{word.text} has no effect: options apply to what follows them")
    if survey.unfiltered and not survey.count:
        observer.warn("no problems to run; --match left none")
    elif not survey.count:
        files = ", ".join(map(str, survey.files))
        observer.warn(f"no problems to run in {files}" if files else "no problems to run")


def _rank(settings: Settings) -> tuple[bool, bool]:
    return not settings.mode.times, settings.mode is Mode.LIST


@lru_cache(maxsize=256)
def _completed(controls: Controls, run_wide: Controls) -> Controls:
    """The controls with benchdnn's defaults, and within its limits."""
    controls = (("mode", Mode.VERIFY.value), *controls, *run_wide)
    settings = settings_from(controls)
    ms = min(max(settings.max_ms_per_prb or benchdnn_ms(settings.mode), _LEAST_MS), _MOST_MS)
    return tuple((dict(controls) | {"max-ms-per-prb": ms}).items())


def _name_libraries(targets: Sequence[Target], is_chosen: bool, observer: Observer) -> None:
    for library in dict.fromkeys(target.library for target in targets):
        wrap = f", under {library.wrap}" if library.wrap else ""
        observer.tell(f"oneDNN {library.version} ({library.threading}) at {library.path}{wrap}")
    if targets and not is_chosen:
        observer.warn("this is benchpy's default library; choose yours with --lib or BENCHPY_LIB")
