"""Where problems come from: a driver's words, batches, or a program's own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from benchpy.drivers import driver_summaries, find_driver, get_driver, require_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Controls, Problem
from benchpy.model.rules import Rules
from benchpy.model.settings import Settings
from benchpy.model.variant import Swept
from benchpy.model.wording import counted
from benchpy.parsers.batch import Batch, Survey
from benchpy.parsers.log.window import STEADY, WHOLE_LOG, parse_window
from benchpy.parsers.pasted_lines import REPRO, pasted_problem, starts_status_line
from benchpy.parsers.settings import TEXT_OPTIONS, settings_from
from benchpy.parsers.text_files import STANDARD_INPUT, name_of
from benchpy.parsers.words import PLACEHOLDER, Word, WordError
from benchpy.replay.windows import read_steady_state
from benchpy.replay.workload import Workload, is_log, read_workload
from benchpy.runner.environment import default_option_values
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import KEYWORDS
from benchpy.workflows.sweeps import Sweep, start_of


@dataclass(frozen=True)
class Source:
    """Checked problems, which can be read more than once."""

    parts: Sequence[Iterable[Problem]]
    count: int
    drivers: Sequence[str]
    controls: Sequence[Controls]  # each set that some problem has
    files: Sequence[Path] = ()  # those that were read
    rules: Rules = field(default_factory=Rules)
    sweep: Sweep | None = None
    # Clauses for the verdict: what the input has lost, and what else it holds that will not run.
    gaps: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()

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
    return Source(
        parts=[problems],
        count=len(problems),
        drivers=list(drivers),
        controls=list(controls),
        files=files,
    )


def names_a_log(word: str) -> bool:
    """Whether a word in a driver's place is a verbose log, or `-` for one on standard input."""
    if word.removeprefix("--") in driver_summaries() or word.endswith((".yaml", ".yml")):
        return False
    if not os.path.isfile(word):
        return Path(word) == STANDARD_INPUT
    return is_log(Path(word))


def workload_for(context: Context, log: Path) -> Workload:
    """The part of a log that --window names. Raises `InputError`."""
    if (text := context.request.window) == STEADY:
        return read_steady_state(log)
    try:
        window = parse_window(text) if text else WHOLE_LOG
    except InputError as error:
        raise InputError(f"{context.observer.spell(KEYWORDS['window'], text)}: {error}") from None
    return read_workload(log, window)


def from_workload(
    workload: Workload, path: Path, observer: Observer, top: int | None = None
) -> Source:
    """The problems of a log that has been read, or the `top` costliest of them."""
    for message in workload.warnings():
        observer.warn(message)
    name = Path(workload.name).name
    entries, omissions = workload.costliest(top), workload.omissions(name)
    if cheaper := len(workload.entries) - len(entries):
        problems = counted(len(workload.entries), "problem")
        omissions = (f"--top {top} left out {cheaper:,} of {problems}", *omissions)
    source = from_problems((entry.problem for entry in entries), [path])
    return replace(source, gaps=workload.gaps(name), omissions=omissions)


def from_batches(batches: Sequence[Batch], swept: Sequence[Swept] = ()) -> Source:
    if swept:
        sweep = Sweep(batches, swept)
        if not sweep.problems:
            raise InputError("no problems to run; --match left none at any point of the sweep")
        parts, count = [sweep.problems], len(sweep.problems)
        return replace(from_batches(sweep.batches), parts=parts, count=count, sweep=sweep)
    surveys = [surveyed(batch) for batch in batches]
    count, written = sum(each.count for each in surveys), sum(each.unfiltered for each in surveys)
    unmatched = f"--match left out {written - count:,} of {counted(written, 'problem')}"
    return Source(
        parts=batches,
        count=count,
        omissions=(unmatched,) if count < written else (),
        drivers=list({driver: None for survey in surveys for driver in survey.drivers}),
        controls=list({controls: None for survey in surveys for controls in survey.controls}),
        files=list({path: None for survey in surveys for path in survey.files}),
    )


def batch_of(driver: str, words: Sequence[Word], swept: Sequence[Swept] = ()) -> Batch:
    """The batch of a driver's words. With a sweep, it is the one at the sweep's start."""
    grammar = require_driver(driver)
    return Batch(
        grammar,
        words,
        defaults=default_option_values(),
        grammars=find_driver,
        swept=start_of(swept),
    )


def surveyed(batch: Batch) -> Survey:
    """Checks a batch. Raises `InputError`."""
    try:
        return batch.survey()
    except WordError as error:
        if (path := error.word.file) and is_log(path):
            raise InputError(f"{path} is a verbose log; use: benchpy replay {path}") from None
        if not batch.swept and (found := PLACEHOLDER.search(error.word.text)):
            hint = f"{found[0]} needs its values, as in --sweep {found[1]}=1..64"
            raise error.word.error(hint) from None
        raise


def from_words(
    driver: str, words: Sequence[str], observer: Observer, swept: Sequence[Swept] = ()
) -> Source:
    """The problems of a driver's command line."""
    if pasted_driver := driver_of_pasted_line([driver, *words]):
        driver, words = pasted_driver, [driver, *words]
    batch = batch_of(driver, [Word(word, origin=observer.origin) for word in words], swept)
    check_batches([batch], observer)
    for option in TEXT_OPTIONS:
        if option.name in batch.survey().final_controls:
            printer = f"benchpy --{batch.grammar.name}"
            observer.warn(f"--{option.name} shapes benchdnn's text, which {printer} prints")
    return from_batches([batch], swept)


def driver_of_pasted_line(words: Sequence[str]) -> str:
    """The driver that a line of benchdnn's names, if the words start with such a line."""
    if not (REPRO in words[0] or starts_status_line(words[0])):
        return ""
    pasted = pasted_problem(" ".join(words))
    return pasted.driver if pasted else ""


def check_batches(batches: Sequence[Batch], observer: Observer, place: str = "") -> None:
    """Checks that the batches have problems, and that every option reaches one.

    Raises `InputError`.
    """
    surveys = [surveyed(batch) for batch in batches]
    # In a sweep these are only the first point's problems, and --match may keep later ones.
    if not any(survey.unfiltered if survey.swept else survey.count for survey in surveys):
        raise InputError(
            f"{place}no problems to run; {_why_none(batches[0].grammar.name, surveys)}"
        )
    for survey in surveys:
        for word in survey.unused if survey.unfiltered else ():
            raise word.error("options apply to what follows them, and no problem follows this one")
    for message in dict.fromkeys(message for survey in surveys for message in survey.warnings):
        observer.warn(message)
    for path in (path for survey in surveys if not survey.unfiltered for path in survey.files):
        observer.warn(f"{name_of(path)} holds no problem")


def _why_none(driver: str, surveys: Sequence[Survey]) -> str:
    if any(survey.unfiltered for survey in surveys):
        return "--match left none"
    if files := [name_of(path) for survey in surveys for path in survey.files]:
        return f"there is no descriptor in {', '.join(files)}"
    return f"try: benchpy {driver} {get_driver(driver).example}"
