"""The flags and the exit status of the commands that judge a library."""

from collections.abc import Callable
from typing import Any

import click

from benchpy.commands.common.bisecting import BISECT_FLAG, bisection_status
from benchpy.commands.common.console import Screen, console_session, usual
from benchpy.commands.common.flags import flags
from benchpy.finished_run import Run


def judging_flags(declared: Any) -> list[click.Parameter]:
    """The flags of the TypedDict `declared`, and those that `exit_status` takes for itself."""
    return [*flags(declared, "jobs"), BISECT_FLAG]


def exit_status(
    call: Callable[..., Run],
    *arguments: Any,
    jobs: int | None,
    bisect: bool,
    screen: Screen = usual,
    **keywords: Any,
) -> int:
    """Makes one call of a Session, such as `Session.gate`."""

    def make_run() -> Run:
        with console_session(jobs, screen, keeps_records=bisect) as session:
            return call(session, *arguments, **keywords)

    if bisect:
        return bisection_status(make_run, keywords)
    return make_run().verdict.exit_status
