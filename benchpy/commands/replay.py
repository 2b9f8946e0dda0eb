"""Verify and time what an application's verbose log shows, and see where its time went."""

from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import flags
from benchpy.workflows.keywords import ReplayKeywords

_HELP = f"""{__doc__}

LOG is the application's output, or - for standard input. --mode=L needs no library.

\b
Example: ONEDNN_VERBOSE=1 python model.py > model.log
         benchpy replay model.log --as-logged --window steady --top 10
"""


@click.command("replay", help=_HELP, params=flags(ReplayKeywords, "jobs"))
@click.argument("log")
def command(log: str, jobs: int | None, **keywords: Any) -> int:
    with console_session(jobs) as session:
        return session.replay(log, **keywords).verdict.exit_status
