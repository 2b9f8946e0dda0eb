"""Where a command's problems come from, and its stored results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, tee
from pathlib import Path

from benchpy.commands.common.run_options import RunOptions
from benchpy.commands.common.running import read_batch, warn
from benchpy.drivers import driver_summaries, get_driver
from benchpy.libraries.discovery import find_library
from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Problem
from benchpy.model.rules import ExpectedFailure, Rules, Threshold
from benchpy.parsers.perf import read_perf
from benchpy.parsers.results import StoredRun, read_results, text_file
from benchpy.parsers.suite import Entry, bundled_suites, find_suite, read_suite
from benchpy.replay.stored import as_stored_run
from benchpy.replay.workload import is_log, read_workload
from benchpy.runner.targets import ISA, THREADS


@dataclass(frozen=True)
class Source:
    """Checked problems, which can be read more than once, and how to run them."""

    parts: Sequence[Iterable[Problem]]
    count: int
    drivers: Sequence[str]
    options: RunOptions
    rules: Rules = field(default_factory=Rules)

    def __iter__(self) -> Iterator[Problem]:
        return chain.from_iterable(self.parts)


def problem_source(words: Sequence[str], options: RunOptions) -> Source:
    """`words` are a driver and its arguments, a suite, or a verbose log."""
    first = words[0].removeprefix("--") if words else ""
    if first in driver_summaries():
        batch, count = read_batch(first, words[1:])
        return Source([batch], count, [first], options)
    if words and (
        words[0] == "-" or (not words[0].endswith((".yaml", ".yml")) and is_log(Path(words[0])))
    ):
        return _log_source(words, options)
    if not words or words[0].startswith("-"):
        cause = f"{words[0]}: no such option here; " if words else ""
        raise InputError(f"{cause}name a driver first, or a suite, as in: conv --batch resnet50")
    source = suite_source(words[0], options, driver_summaries())
    if words[1:]:
        raise InputError(f"{words[1]}: a suite takes only the options of a whole run; see --help")
    return source


def _log_source(words: Sequence[str], options: RunOptions) -> Source:
    if words[1:]:
        raise InputError(f"{words[1]}: a log takes only the options of a whole run; see --help")
    workload = read_workload(Path(words[0]))
    for message in workload.left_out():
        warn(message)
    problems = [entry.problem for entry in workload.entries]
    return Source([problems], len(problems), [*{p.driver: None for p in problems}], options)


def suite_source(name: str, options: RunOptions, other_names: Iterable[str] = ()) -> Source:
    """The command line's options beat the suite's."""
    if not (path := find_suite(name)):
        hint = suggest(name, [*bundled_suites(), *other_names])
        if not hint.endswith("?"):
            hint = f"the bundled suites are {', '.join(bundled_suites())}"
        raise InputError(f"{name}: no such {'driver or ' * bool(other_names)}suite; {hint}")
    suite = read_suite(path, driver_summaries(), {"isa": ISA, "threads": THREADS})
    for spec in () if options.libs else suite.matrix.get("lib", ()):
        try:
            find_library(spec)
        except InputError as error:
            raise InputError(f"{suite.lib_place}: {error}") from None
    batches, counts = zip(*map(_read_entry, suite.entries), strict=True)
    options = replace(
        options,
        libs=options.libs or suite.matrix.get("lib", ()),
        isas=options.isas or suite.matrix.get("isa", ()),
        threads=options.threads or suite.matrix.get("threads", ()),
        controls=suite.controls + options.controls,
    )
    drivers, rules = [entry.driver for entry in suite.entries], suite.rules
    source = Source(batches, sum(counts), drivers, options, rules)
    for rule in chain[Threshold | ExpectedFailure](rules.thresholds, rules.expected_failures):
        if not any(rule.pattern.search(str(problem)) for problem in source):
            warn(f"{rule.place}: the pattern matches no problem")
    return source


def _read_entry(entry: Entry) -> tuple[Iterable[Problem], int]:
    try:
        return read_batch(entry.driver, entry.words)
    except InputError as error:
        cause = str(error).removeprefix("command line: ")
        places = (place for word, place in entry.places.items() if cause.startswith(f"{word}: "))
        raise InputError(f"{next(places, entry.place)}: {cause}") from None


def stored_run(path: Path) -> StoredRun:
    """A result file of benchpy's, what benchdnn printed, or a verbose log."""
    with text_file(path) as file:
        ahead, lines = tee(file)  # a pipe can be read only once
        first = next((line for line in ahead if line.strip()), "")
        del ahead
        if first.lstrip().startswith("{") or not first or path.suffix == ".jsonl":
            stored = read_results(path, lines)
        elif is_log(path) and not _has_perf_lines(path):
            stored = as_stored_run(read_workload(path))
        else:
            stored = read_perf(path, lines, _identify)
    for message in stored.warnings:
        warn(message)
    return stored


def _has_perf_lines(path: Path) -> bool:
    """benchdnn's output can have verbose lines among its own."""
    with text_file(path) as lines:
        return any(line.startswith("perf,") for line in lines)


def _identify(repro: str) -> tuple[str, str, str]:
    """benchdnn's repro line as our canonical line; as it stands, if we cannot read it."""
    words = repro.split()
    # Its own settings stand before the driver.
    start = next((i for i, word in enumerate(words) if "=" not in word), 0)
    driver, *rest = words[start].removeprefix("--"), *words[start + 1 :]
    if driver in driver_summaries() and rest:
        try:
            problem = get_driver(driver).problem(" ".join([f"--{driver}", *rest]))
        except (InputError, ValueError):
            return driver, " ".join(words[start:]), ""
        return driver, str(problem), problem.name
    return driver, " ".join(words[start:]), ""
