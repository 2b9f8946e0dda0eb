"""The problems of words that may name a driver, a suite or a verbose log."""

from collections.abc import Sequence
from pathlib import Path

from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request
from benchpy.workflows.sources import (
    Source,
    driver_of_pasted_line,
    from_log,
    from_words,
    names_a_log,
)
from benchpy.workflows.suites import from_suite


def from_anything(
    words: Sequence[str], request: Request, observer: Observer
) -> tuple[Source, Request]:
    """The problems of a driver and its arguments, of a suite, or of a verbose log."""
    if not words[0]:
        raise InputError("name a driver first, or a suite, as in: conv --batch resnet50")
    first, *rest = words
    if first.removeprefix("--") in driver_summaries() or driver_of_pasted_line(words):
        return from_words(first, rest, observer), request
    if names_a_log(first):
        _refuse_more(rest, "a log")
        return from_log(Path(first), observer), request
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
