"""Verify and time what an application's verbose log shows, and see where its time went."""

from typing import Any

import click

from benchpy.commands.common.judged_run import exit_status, judging_flags
from benchpy.session import Session
from benchpy.workflows.keywords import ReplayKeywords

_HELP = f"""{__doc__}

LOG is the application's output, or - for standard input. --mode=L needs no library.

\b
Example: ONEDNN_VERBOSE=1 python model.py > model.log
         benchpy replay model.log --as-logged --window steady --top 10
"""


@click.command("replay", help=_HELP, params=judging_flags(ReplayKeywords))
@click.argument("log")
def command(log: str, **keywords: Any) -> int:
    return exit_status(Session.replay, log, **keywords)
