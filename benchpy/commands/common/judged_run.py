"""The commands that make one call of a Session, and exit with its verdict."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from benchpy.commands.common.console import Screen, console_session, usual
from benchpy.commands.common.flags import PASS_WORDS, RareOption, flags, words_argument

if TYPE_CHECKING:
    from benchpy.finished_run import Run

_BISECT_FLAG = RareOption(
    ["--bisect"],
    is_flag=True,
    help="Exit for `git bisect run`: 0 for a good build, 1 for a bad one, 125 for one that cannot "
    "be loaded or judged, and 128 to stop at any other error.",
)


def judging_flags(declared: Any) -> list[click.Parameter]:
    """The flags of the TypedDict `declared`, with --jobs and --bisect."""
    return [*flags(declared, "jobs"), _BISECT_FLAG]


class RunCommand(click.Command):
    """Gives `call` its arguments in order, and then any `words`, which click does not parse."""

    def __init__(
        self,
        call: Callable[..., "Run"],
        description: str,
        options: Sequence[click.Parameter],
        *arguments: str,
        words: str = "",
        screen: Screen = usual,
    ):
        self._call, self._screen = call, screen
        self._arguments = [click.Argument([name]) for name in arguments]
        if words:
            self._arguments.append(words_argument(words))
        parameters, settings = [*options, *self._arguments], PASS_WORDS if words else None
        super().__init__(None, settings, self._run, parameters, help=description)

    def _run(self, jobs: int | None = None, bisect: bool = False, **keywords: Any) -> int:
        arguments = [keywords.pop(str(each.name)) for each in self._arguments]

        def make_run() -> "Run":
            with console_session(jobs, self._screen, keeps_records=bisect) as session:
                return self._call(session, *arguments, **keywords)

        if bisect:
            from benchpy.commands.common.bisecting import bisection_status

            return bisection_status(make_run, keywords)
        return make_run().verdict.exit_status
