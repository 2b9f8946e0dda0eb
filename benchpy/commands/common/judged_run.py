"""The flags and the exit status of the commands that judge a library."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from benchpy.commands.common.console import Screen, console_session, usual
from benchpy.commands.common.flags import RareOption, flags

if TYPE_CHECKING:
    from benchpy.finished_run import Run

_BISECT_FLAG = RareOption(
    ["--bisect"],
    is_flag=True,
    help="Exit for `git bisect run`: 0 for a good build, 1 for a bad one, 125 for one that cannot "
    "be loaded or judged, and 128 to stop at any other error.",
)


def judging_flags(declared: Any) -> list[click.Parameter]:
    """The flags of the TypedDict `declared`, and those that `exit_status` takes for itself."""
    return [*flags(declared, "jobs"), _BISECT_FLAG]


def exit_status(
    call: Callable[..., "Run"],
    *arguments: Any,
    jobs: int | None,
    bisect: bool,
    screen: Screen = usual,
    **keywords: Any,
) -> int:
    """Makes one call of a Session, such as `Session.gate`."""

    def make_run() -> "Run":
        with console_session(jobs, screen, keeps_records=bisect) as session:
            return call(session, *arguments, **keywords)

    if bisect:
        from benchpy.commands.common.bisecting import bisection_status

        return bisection_status(make_run, keywords)
    return make_run().verdict.exit_status
