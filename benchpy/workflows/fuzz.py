"""Searches a driver for library bugs with random problems."""

import dataclasses
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import count, islice
from math import inf
from pathlib import Path
from time import monotonic

from benchpy.drivers import require_driver
from benchpy.drivers.common.base import Driver
from benchpy.fuzz.generator import Pins, ProblemGenerator
from benchpy.fuzz.search import MANY_THREADS, ROUND, THREADS, rotation
from benchpy.model.errors import InputError, Terminated
from benchpy.model.finding import Finding
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.settings import Mode
from benchpy.model.table import Section
from benchpy.model.target import Target
from benchpy.model.verdict import Tally, is_failure
from benchpy.parsers.options import Scope
from benchpy.parsers.words import Word, with_values_joined
from benchpy.report import Stream
from benchpy.runner.environment import default_option_values, library_variable
from benchpy.runner.jobs import Job
from benchpy.store.output_files import new_file
from benchpy.workflows.alternatives import AllImplementations
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.findings import (
    Failure,
    jobs_with_results,
    minimize,
    untimed,
    without_batch_files,
)
from benchpy.workflows.request import DEFAULT_FUZZ_SECONDS
from benchpy.workflows.run import run
from benchpy.workflows.sources import Source, from_problems
from benchpy.writers.findings import reported

_TIMEOUT = 15.0  # drawn problems are small


def fuzz(context: Context, driver_name: str, words: Sequence[str]) -> Stream:
    driver, request = require_driver(driver_name), untimed(context.request)
    request = dataclasses.replace(request, controls=(("timeout", _TIMEOUT), *request.controls))
    if data := request.settings.data:
        raise InputError(f"--data {data}: fuzz draws its own shapes, which no arrays would fit")
    given = list(with_values_joined(Word(word, origin=context.observer.origin) for word in words))
    graphs = [
        word for word in given if word.text.startswith("--") and driver.is_descriptor(word.text)
    ]
    pins = _pins(driver, [word for word in given if word not in graphs])
    generator = ProblemGenerator(driver, request.settings.seed, pins, graphs)
    sample = from_problems([generator.problem(0)])  # impossible pins are bad input
    if request.settings.mode is Mode.LIST:
        listed = from_problems(map(generator.problem, range(request.count or ROUND)))
        return run(context.with_request(request), listed)
    request, batch_files = without_batch_files(request)
    context = context.with_request(request)
    check_files(context, sample, batch_files)
    search = _Search(context, sample)
    problems = map(generator.problem, islice(count(), request.count))
    results = context.stack.enter_context(closing(search.results(problems)))

    def sections() -> list[Section]:
        results.close()  # after Ctrl-C, its workers may still be busy
        return search.concluded(batch_files)

    return Stream(
        search.info,
        results,
        request.output,
        sections,
        on_interrupt=search.note_interrupt,
        findings=search.findings,
    )


def _pins(driver: Driver, words: Sequence[Word]) -> Pins:
    defaults = default_option_values()
    pins = {o: (defaults[o.name],) for o in driver.options if o.name in defaults}
    for word in words:
        try:
            if not word.text.startswith("--") or word.text.startswith("--batch"):
                raise InputError("fuzz draws its own problems; benchpy shrink takes yours")
            option, pins[option] = driver.read_option(word.text)
            if option.scope in (Scope.FILTER, Scope.CONTROL, Scope.OLDER):
                raise InputError("fuzz has no use for this option")
        except InputError as error:
            raise word.error(error) from None
    return pins


def _usable_targets(context: Context) -> list[Target]:
    """One target for each ISA that is asked for, or else for each that the CPU has."""
    request = context.request
    is_capped = request.isa or library_variable("MAX_CPU_ISA")[1]
    isas = request.isa if is_capped else ("all",)
    found = context.engine.targets(
        request.selection._replace(isas=isas, threads=request.threads[:1])
    )
    if all(target.unavailable for target in found):
        raise InputError(found[0].unavailable)
    return [target for target in found if not target.unavailable]


class _Search:
    def __init__(self, context: Context, sample: Source):
        request = context.request
        self._context, self._usable = context, _usable_targets(context)
        self._threads = request.threads or THREADS
        self._many_threads = () if request.threads else MANY_THREADS
        counts = *self._threads, *self._many_threads
        varied = [dataclasses.replace(t, threads=n) for t in self._usable for n in counts]
        self._targets = list(dict.fromkeys([*self._usable, *varied]))
        self._seconds = request.seconds or (inf if request.count else DEFAULT_FUZZ_SECONDS)
        # Only a count that no time limit can cut short is a promise.
        promised = 0 if request.seconds else request.count or 0
        info = context.run_info(sample, self._targets)
        has_ending = info.has_ending or not promised
        self.info = replace(
            info, problems=promised, drawn=True, scattered=True, has_ending=has_ending
        )
        self._default_file = f"fuzz-{sample.drivers[0]}-{info.seed}.txt"
        self.findings: list[Finding] = []
        self._failures: list[Failure] = []
        self._tally = Tally(self.info)
        self._impls: set[str] = set()
        self._visited: set[Target] = set()
        self._started = monotonic()

    def results(self, problems: Iterator[Problem]) -> Generator[Result, None, None]:
        context, request = self._context, self._context.request
        seed = request.settings.seed
        for target in rotation(self._usable, self._threads, seed, self._many_threads):
            if not (drawn := list(islice(problems, ROUND))):
                return
            if request.all_impls:
                drawn = list(AllImplementations(context, from_problems(drawn), [target]).source)
            numbered = dict(enumerate(drawn, self._tally.statuses.total()))
            self._visited.add(target)
            with closing(jobs_with_results(context, numbered, [target])) as finished:
                for job, result in finished:
                    self._add(job, result)
                    yield result
                    if monotonic() - self._started > self._seconds:
                        return
            # There are dozens of targets, whose workers would all stay in memory.
            context.engine.workers.discard_idle()

    def _add(self, job: Job, result: Result) -> None:
        self._tally.add(result)
        self._impls.add(result.impl)
        if is_failure(self.info, result):
            self._failures.append((job, result))

    def note_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        """Only Ctrl-C leaves time to shrink. SIGKILL tends to follow SIGTERM within seconds."""
        if isinstance(interrupt, Terminated):
            request = dataclasses.replace(self._context.request, shrink_seconds=0)
            self._context = self._context.with_request(request)

    def concluded(self, batch_files: Sequence[Path]) -> list[Section]:
        """Shrinks what failed. Gives the counts, and then the findings."""
        isas = " ".join(dict.fromkeys(t.isa for t in self._targets if t in self._visited))
        threads = ",".join(map(str, sorted({target.threads for target in self._visited})))
        counts: Section = [
            f"{self._tally.statuses.total():,} problems in {monotonic() - self._started:.0f} s "
            f"with seed {self.info.seed}, on {len(self._impls - {''})} implementations",
            f"ISAs: {isas}; threads: {threads}",
            self._tally.counts(),
        ]
        self.findings += minimize(self._context, self._failures)
        if self.findings and not batch_files and self._context.observer.writes_default_files:
            batch_files = [new_file(self._default_file)]
        return [counts, *reported(self.findings, batch_files)]
