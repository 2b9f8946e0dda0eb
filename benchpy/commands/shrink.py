"""Reduce failing problems to minimal lines."""

from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import PASS_WORDS, search_flags, words_argument
from benchpy.workflows.keywords import ShrinkKeywords

_HELP = f"""{__doc__}

Takes what `benchpy DRIVER` takes. Drops options and reduces sizes for as long as the same kind
of fault stays in the same implementation. Exits with 1 if a problem fails, as a run does.

\b
Example: benchpy shrink conv --lib 3.11 --dt=s8:s8:s32 ic1ih32iw64oc1oh16ow64kh2kw4sh2sw1pw1
"""
_PARAMETERS = [
    *search_flags(ShrinkKeywords),
    click.Argument(["driver"]),
    words_argument("[OPTIONS] DESCRIPTOR..."),
]


@click.command("shrink", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(driver: str, words: tuple[str, ...], jobs: int | None, **keywords: Any) -> int:
    with console_session(jobs) as session:
        return session.shrink(driver, words, **keywords).verdict.exit_status
