"""Fail if a new library is wrong or slower than a base."""

from typing import Any

import click

from benchpy.commands.common.flags import PASS_WORDS, words_argument
from benchpy.commands.common.judged_run import exit_status, judging_flags
from benchpy.session import Session
from benchpy.workflows.keywords import GateKeywords

_HELP = f"""{__doc__}

Both sides are verified, and then timed in turns, over fresh pairs of processes.
The problems are a driver's, with its usual arguments, a suite's, or a verbose log's.

\b
Examples: benchpy gate --base 3.12 --new build/ conv --batch resnet50
          benchpy gate --base main/ --new pr/ models -o gate.md
"""
_PARAMETERS = [*judging_flags(GateKeywords), words_argument("DRIVER ARGUMENTS... | SUITE | LOG")]


@click.command("gate", help=_HELP, params=_PARAMETERS, context_settings=PASS_WORDS)
def command(words: tuple[str, ...], **keywords: Any) -> int:
    first, *rest = words or [""]
    return exit_status(Session.gate, first, rest, **keywords)
