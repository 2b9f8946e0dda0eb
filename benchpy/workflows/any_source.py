"""The problems of words that may name a driver, a suite or a verbose log."""

from collections.abc import Sequence
from pathlib import Path

from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError
from benchpy.parsers.text_files import STANDARD_INPUT
from benchpy.replay.workload import is_log
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request
from benchpy.workflows.sources import Source, from_problems, from_words, logged_problems
from benchpy.workflows.suites import from_suite


def from_anything(
    words: Sequence[str], request: Request, observer: Observer
) -> tuple[Source, Request]:
    """The problems of a driver and its arguments, of a suite, or of a verbose log."""
    if not words[0]:
        raise InputError("name a driver first, or a suite, as in: conv --batch resnet50")
    first, *rest = words
    if first.removeprefix("--") in driver_summaries():
        return from_words(first, rest, observer), request
    path = Path(first)
    if path == STANDARD_INPUT or (path.suffix not in (".yaml", ".yml") and is_log(path)):
        _refuse_more(rest, "a log")
        return from_problems(logged_problems(path, observer), [path]), request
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
