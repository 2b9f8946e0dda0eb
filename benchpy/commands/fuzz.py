"""Search a driver for library bugs with random problems."""

from collections import Counter
from collections.abc import Generator as Stream
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count as count_up
from itertools import islice
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import click

from benchpy.commands.common import findings
from benchpy.commands.common.all_impls import AllImplementations
from benchpy.commands.common.driver_argument import PASS_WORDS, driver_arguments
from benchpy.commands.common.run_options import RunOptions, parsed_by
from benchpy.commands.common.running import option_defaults, run_problems, run_record
from benchpy.drivers import get_driver
from benchpy.fuzz.generator import Generator, Pins
from benchpy.fuzz.search import ROUND, THREADS, is_failure, rotation
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.status import SUCCESSES, Status
from benchpy.model.target import Target
from benchpy.parsers.options import Scope
from benchpy.parsers.values import POSITIVE, Real
from benchpy.report import write
from benchpy.runner import manager
from benchpy.runner.environment import library_variable
from benchpy.runner.jobs import Job
from benchpy.writers.cells import heading

_HELP = f"""{__doc__}

Draws problems that favour edges, verifies them on every usable ISA and several thread counts,
shrinks what fails and writes a batch file. A driver's option, such as --dt=f32,bf16, limits the
search to its values. --mode=L lists the problems.

\b
Example: benchpy fuzz conv --seconds 60 --seed 1
"""
_DEFAULT_SECONDS = 60
_TIMEOUT = 15.0  # drawn problems are small
_PARAMETERS = [
    click.Option(
        ["--seconds"],
        metavar="N",
        callback=parsed_by(Real(0.001, 1e8)),
        help=f"Search for this long, then shrink. Default: {_DEFAULT_SECONDS}, without --count.",
    ),
    click.Option(["--count"], metavar="N", callback=parsed_by(POSITIVE), help="Draw this many."),
    *findings.finding_parameters(),
    *driver_arguments("[--OPTION=VALUES]..."),
]


@click.command("fuzz", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(
    driver: str,
    words: tuple[str, ...],
    seconds: float | None,
    count: int | None,
    shrink_seconds: float,
    **parameters: Any,
) -> int:
    options = RunOptions.take(parameters)
    options = replace(options, controls=findings.untimed(options, ("timeout", _TIMEOUT)))
    seed = options.settings.seed
    generator = Generator(get_driver(driver), seed, _pins(driver, words))
    generator.problem(0)  # impossible pins are bad input
    if options.settings.mode == "L":
        count = count or ROUND
        return run_problems([*map(generator.problem, range(count))], count, [driver], options)
    result_files, batch_files = findings.split_outputs(options.outputs)
    search = _Search(options)
    run = run_record(options, search.targets, count or 0, [driver])
    click.echo("\n".join(heading(run)[: len(run["libraries"])]))
    problems = map(generator.problem, islice(count_up(), count))
    results = search.results(problems, seconds or (inf if count else _DEFAULT_SECONDS))
    with closing(results), suppress(KeyboardInterrupt):  # Ctrl-C goes on to what was found
        write(run, results, result_files, None, lambda _: None)
    click.echo("\n".join(search.summary()))
    found = findings.minimize(search.failures, shrink_seconds)
    findings.show(found)
    for path in batch_files or [Path(f"fuzz-{driver}-{seed}.txt")] * bool(found):
        findings.save(found, path)
    return int(bool(found) or not search.ran)


def _pins(driver: str, words: Sequence[str]) -> Pins:
    grammar, defaults = get_driver(driver), option_defaults()
    pins = {o: (defaults[o.name],) for o in grammar.options if o.name in defaults}
    for word in words:
        try:
            if not word.startswith("--") or word.startswith("--batch"):
                raise InputError("fuzz draws its own problems; benchpy shrink takes yours")
            option, pins[option] = grammar.read_option(word)
            if option.scope in (Scope.FILTER, Scope.CONTROL):
                raise InputError("fuzz has no use for this option")
        except InputError as error:
            raise InputError(f"command line: {word}: {error}") from None
    return pins


class _Search:
    def __init__(self, options: RunOptions):
        self._options = options
        capped = options.isas or library_variable("MAX_CPU_ISA")[1]
        usable = replace(
            options, isas=options.isas if capped else ("all",), threads=options.threads[:1]
        ).targets()
        self._usable = [target for target in usable if not target.unavailable]
        if not self._usable:
            raise InputError(usable[0].unavailable)
        self._threads = options.threads or THREADS
        self.targets = [*self._usable]
        self.targets += [replace(t, threads=n) for t in self._usable for n in self._threads]
        self.targets = list(dict.fromkeys(self.targets))
        self.failures: list[tuple[Job, Result]] = []
        self._counts: Counter[Status] = Counter()
        self._impls: set[str] = set()
        self._visited: set[Target] = set()
        self._started = monotonic()

    @property
    def ran(self) -> bool:
        return any(self._counts[status] for status in SUCCESSES)

    def results(self, problems: Iterator[Problem], seconds: float) -> Stream[Result, None, None]:
        options, settings = self._options, self._options.settings
        for target in rotation(self._usable, self._threads, settings.seed):
            if not (drawn := list(islice(problems, ROUND))):
                return
            if options.all_impls:
                drawn = AllImplementations(drawn, [target], settings.timeout).problems
            numbered = dict(enumerate(drawn, self._counts.total()))
            self._visited.add(target)
            with closing(
                manager.run(numbered.items(), [target], options.controls, options.jobs)
            ) as results:
                for result in results:
                    self._counts[result.status] += 1
                    self._impls.add(result.impl)
                    if is_failure(result) or result.status in options.fail_on:
                        job = findings.job_of(result, numbered[result.index], target, options)
                        self.failures.append((job, result))
                    yield result
                    if monotonic() - self._started > seconds:
                        return

    def summary(self) -> list[str]:
        counts = self._counts
        isas = " ".join(dict.fromkeys(t.isa for t in self.targets if t in self._visited))
        threads = ",".join(map(str, sorted({target.threads for target in self._visited})))
        return [
            f"{counts.total():,} problems in {monotonic() - self._started:.0f} s with seed "
            f"{self._options.settings.seed}, on {len(self._impls - {''})} implementations",
            f"ISAs: {isas}; threads: {threads}",
            ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status]),
            *["Nothing could run."] * (not self.ran and not self.failures),
        ]
