"""The problems of words that may name a driver, a suite or a verbose log."""

from collections.abc import Sequence
from pathlib import Path

from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError
from benchpy.workflows.context import Context
from benchpy.workflows.logged_target import as_logged
from benchpy.workflows.sources import (
    Source,
    driver_of_pasted_line,
    from_words,
    from_workload,
    names_a_log,
    workload_for,
)
from benchpy.workflows.suites import from_suite


def from_anything(words: Sequence[str], context: Context) -> tuple[Source, Context]:
    """The problems of a driver and its arguments, of a suite, or of a verbose log."""
    if not words[0]:
        raise InputError("name a driver first, or a suite, as in: conv --batch resnet50")
    first, *rest = words
    observer, request = context.observer, context.request
    if names_a_log(first):
        _refuse_more(rest, "a log")
        workload = workload_for(context, Path(first))
        source = from_workload(workload, Path(first), observer, request.top)
        return source, as_logged(context, workload.log.header) if request.as_logged else context
    if request.top or request.as_logged or request.window:
        raise InputError(f"{first} is no verbose log, which --top, --as-logged and --window need")
    if first.removeprefix("--") in driver_summaries() or driver_of_pasted_line(words):
        return from_words(first, rest, observer), context
    if first.startswith("-"):
        raise InputError(
            f"{first}: no such option here; "
            "name a driver first, or a suite, as in: conv --batch resnet50"
        )
    source, request = from_suite(first, request, observer, list(driver_summaries()))
    _refuse_more(rest, "a suite")
    return source, context.with_request(request)


def _refuse_more(words: Sequence[str], what: str) -> None:
    if words:
        raise InputError(f"{words[0]}: {what} takes only the options of a whole run; see --help")
