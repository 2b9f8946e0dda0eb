"""`benchpy --DRIVER ...`: benchdnn's command line, defaults, text and exit status."""

import sys
from typing import Any

import click

from benchpy.commands.common.flags import PASS_WORDS, words_argument
from benchpy.commands.common.judged_run import exit_status, judging_flags
from benchpy.report import Stream
from benchpy.session import Session
from benchpy.workflows.dropin import DropinStream
from benchpy.workflows.keywords import DropinKeywords
from benchpy.writers.benchdnn import BenchdnnWriter

_PARAMETERS = [*judging_flags(DropinKeywords), words_argument("WORDS...")]


@click.command("benchpy", params=_PARAMETERS, context_settings=PASS_WORDS, add_help_option=False)
def command(words: tuple[str, ...], **keywords: Any) -> int:
    return exit_status(Session.run_as_benchdnn, words, screen=_screen, **keywords)


def _screen(stream: Stream) -> BenchdnnWriter:
    assert isinstance(stream, DropinStream)
    return BenchdnnWriter(sys.stdout, stream.info, stream.problems.at, stream.final_controls)
