"""Where problems come from: a driver's words, a suite, a verbose log, or a program."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from benchpy.drivers import driver_summaries, find_driver, get_driver, require_driver
from benchpy.libraries.discovery import find_library
from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Controls, Problem
from benchpy.model.rules import Rules
from benchpy.model.settings import Settings
from benchpy.parsers.batch import Batch, Survey
from benchpy.parsers.settings import TEXT_OPTIONS, settings_from
from benchpy.parsers.suite import SuiteRun, bundled_suites, find_suite, read_suite
from benchpy.parsers.text_files import STANDARD_INPUT
from benchpy.parsers.words import Word, WordError
from benchpy.replay.workload import Workload, is_log, read_workload
from benchpy.runner.environment import default_option_values
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request


@dataclass(frozen=True)
class Source:
    """Checked problems, which can be read more than once."""

    parts: Sequence[Iterable[Problem]]
    count: int
    drivers: Sequence[str]
    controls: Sequence[Controls]  # each set that some problem has
    files: Sequence[Path] = ()  # those that were read
    rules: Rules = field(default_factory=Rules)
    # Stored runs may have read a suite so that a batch's settings reached those after it.
    parts_with_leaks: Sequence[Iterable[Problem]] = ()

    def __iter__(self) -> Iterator[Problem]:
        return chain.from_iterable(self.parts)

    def settings(self, run_wide: Controls) -> list[Settings]:
        """All the settings that problems will run under."""
        return list(dict.fromkeys(settings_from(own + run_wide) for own in self.controls))


def from_problems(problems: Iterable[Problem], files: Sequence[Path] = ()) -> Source:
    problems = list(problems)
    for problem in problems:
        if not isinstance(problem, Problem):
            raise InputError(f"expected a driver's name or Problems, but found {problem!r}")
    if not problems:
        raise InputError("no problems to run")
    drivers = dict.fromkeys(problem.driver for problem in problems)
    controls = dict.fromkeys(problem.controls for problem in problems)
    return Source([problems], len(problems), list(drivers), list(controls), files)


def from_batches(batches: Sequence[Batch]) -> Source:
    surveys = [surveyed(batch) for batch in batches]
    return Source(
        batches,
        sum(survey.count for survey in surveys),
        list({driver: None for survey in surveys for driver in survey.drivers}),
        list({controls: None for survey in surveys for controls in survey.controls}),
        list({path: None for survey in surveys for path in survey.files}),
    )


def batch_of(driver: str, words: Sequence[Word]) -> Batch:
    return Batch(require_driver(driver), words, default_option_values(), find_driver)


def surveyed(batch: Batch) -> Survey:
    """Checks a batch. Raises `InputError`."""
    try:
        return batch.survey()
    except WordError as error:
        if (path := error.word.file) and is_log(path):
            raise InputError(f"{path} is a verbose log; use: benchpy replay {path}") from None
        raise


def from_words(driver: str, words: Sequence[str], observer: Observer) -> Source:
    """The problems of a driver's command line."""
    batch = batch_of(driver, [Word(word, origin=observer.origin) for word in words])
    _check_batches([batch], observer)
    for option in TEXT_OPTIONS:
        if option.name in batch.survey().final_controls:
            printer = f"benchpy --{batch.grammar.name}"
            observer.warn(f"--{option.name} shapes benchdnn's text, which {printer} prints")
    return from_batches([batch])


def _check_batches(batches: Sequence[Batch], observer: Observer, place: str = "") -> None:
    """Raises `InputError` unless the batches have problems, and every option reaches one."""
    surveys = [surveyed(batch) for batch in batches]
    if not any(survey.count for survey in surveys):
        raise InputError(
            f"{place}no problems to run; {_why_none(batches[0].grammar.name, surveys)}"
        )
    for survey in surveys:
        for word in survey.unused if survey.unfiltered else ():
            raise word.error("options apply to what follows them, and no problem follows this one")
    for message in dict.fromkeys(message for survey in surveys for message in survey.warnings):
        observer.warn(message)
    for path in (path for survey in surveys if not survey.unfiltered for path in survey.files):
        observer.warn(f"{path} holds no problem")


def _why_none(driver: str, surveys: Sequence[Survey]) -> str:
    if any(survey.unfiltered for survey in surveys):
        return "--match left none"
    if files := [str(path) for survey in surveys for path in survey.files]:
        return f"there is no descriptor in {', '.join(files)}"
    return f"try: benchpy {driver} {get_driver(driver).example}"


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
    source = from_batches([batch for run in suite.runs for batch in _batches(run, observer)])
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
    leaking = [_as_one_batch(run) for run in suite.runs]
    files = [path, *source.files]
    return replace(source, files=files, rules=suite.rules, parts_with_leaks=leaking), request


def _as_one_batch(run: SuiteRun) -> Batch:
    words = [word for line in run.command_lines for word in (Word("--reset"), *line)]
    return batch_of(run.driver, words)


def _batches(run: SuiteRun, observer: Observer) -> list[Batch]:
    batches = [batch_of(run.driver, words) for words in run.command_lines]
    _check_batches(batches or [batch_of(run.driver, [])], observer, f"{run.place}: ")
    return batches


def logged_workload(path: Path, observer: Observer) -> Workload:
    workload = read_workload(path)
    for message in workload.left_out():
        observer.warn(message)
    return workload


def from_anything(
    words: Sequence[str], request: Request, observer: Observer
) -> tuple[Source, Request]:
    """`words` are a driver and its arguments, a suite, or a verbose log."""
    if not words[0]:
        raise InputError("name a driver first, or a suite, as in: conv --batch resnet50")
    first, *rest = words
    if first.removeprefix("--") in driver_summaries():
        return from_words(first, rest, observer), request
    path = Path(first)
    if path == STANDARD_INPUT or (path.suffix not in (".yaml", ".yml") and is_log(path)):
        _refuse_more(rest, "a log")
        entries = logged_workload(path, observer).entries
        return from_problems((entry.problem for entry in entries), [path]), request
    if first.startswith("-"):
        raise InputError(
            f"{first}: no such option here; "
            "name a driver first, or a suite, as in: conv --batch resnet50"
        )
    found = from_suite(first, request, observer, list(driver_summaries()))
    _refuse_more(rest, "a suite")
    return found


def _refuse_more(words: Sequence[str], what: str) -> None:
    if words:
        raise InputError(f"{words[0]}: {what} takes only the options of a whole run; see --help")
