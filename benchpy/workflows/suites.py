"""The problems of a suite, and what it adds to a request."""

from collections.abc import Sequence
from dataclasses import replace

from benchpy.drivers import driver_summaries
from benchpy.libraries.discovery import find_library
from benchpy.model.errors import InputError, suggest
from benchpy.model.variant import Swept
from benchpy.parsers.batch import Batch
from benchpy.parsers.suite import SuiteLog, SuiteRun, bundled_suites, find_suite, read_suite
from benchpy.parsers.words import Word
from benchpy.replay.workload import read_workload
from benchpy.report import Stream
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request
from benchpy.workflows.run import run as run_source
from benchpy.workflows.sources import Source, batch_of, check_batches, from_batches, from_workload


def from_suite(
    name: str, request: Request, observer: Observer, other_names: Sequence[str] = ()
) -> tuple[Source, Request]:
    """A suite's problems, and the request with the suite's values where it has none."""
    if not (path := find_suite(name)):
        listed = f"the bundled suites are {', '.join(bundled_suites())}"
        hint = suggest(name, [*bundled_suites(), *other_names], listed)
        raise InputError(f"{name}: no such {'driver or suite' if other_names else 'suite'}; {hint}")
    suite = read_suite(path, driver_summaries())
    for spec in () if request.lib else suite.selection.libs:
        try:
            find_library(spec)
        except InputError as error:
            raise InputError(f"{suite.lib_place}: {error}") from None
    batches: list[Batch] = []
    gaps: list[str] = []
    omissions: list[str] = []
    for run in suite.runs:
        if isinstance(run, SuiteLog):
            logged = _logged(run, observer)
            batches += _as_batches(logged, run.place)
            gaps += logged.gaps
            omissions += logged.omissions
        else:
            batches += _batches(run, request.sweep, observer)
    source = from_batches(batches, request.sweep)
    source = replace(source, gaps=tuple(gaps), omissions=(*source.omissions, *omissions))
    for pattern in suite.rules.patterns:
        if not any(pattern.is_in(str(problem)) for problem in source):
            observer.warn(f"{pattern.place}: the pattern matches no problem")
    request = replace(
        request,
        lib=request.lib or suite.selection.libs,
        isa=request.isa or suite.selection.isas,
        threads=request.threads or suite.selection.threads,
        controls=suite.controls + request.controls,
    )
    files = [path, *source.files, *(run.path for run in suite.runs if isinstance(run, SuiteLog))]
    return replace(source, files=files, rules=suite.rules), request


def _logged(run: SuiteLog, observer: Observer) -> Source:
    path = run.path.absolute()  # so that `-` is a file too
    try:
        return from_workload(read_workload(path), path, observer)
    except InputError as error:
        raise InputError(f"{run.place}: {error}") from None


def _as_batches(source: Source, place: str) -> list[Batch]:
    lines = (str(problem).split() for problem in source)
    return [batch_of(line[0], [Word(text, origin=place) for text in line[1:]]) for line in lines]


def _batches(run: SuiteRun, swept: Sequence[Swept], observer: Observer) -> list[Batch]:
    batches = [batch_of(run.driver, words, swept) for words in run.command_lines]
    check_batches(batches or [batch_of(run.driver, [])], observer, f"{run.place}: ")
    return batches


def run_suite(context: Context, name: str) -> Stream:
    source, request = from_suite(name, context.request, context.observer)
    return run_source(context.with_request(request), source)
