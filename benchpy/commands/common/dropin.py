"""`benchpy --DRIVER ...`: benchdnn's command line, defaults, text and exit status."""

import sys
from typing import Any

import click

from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import PASS_WORDS, flags, words_argument
from benchpy.report import Stream
from benchpy.workflows.dropin import DropinStream
from benchpy.workflows.keywords import DropinKeywords
from benchpy.writers.benchdnn import BenchdnnWriter

_PARAMETERS = [*flags(DropinKeywords, "jobs"), words_argument("WORDS...")]


@click.command("benchpy", params=_PARAMETERS, context_settings=PASS_WORDS, add_help_option=False)
def command(words: tuple[str, ...], jobs: int | None, **keywords: Any) -> int:
    with console_session(jobs, _screen) as session:
        return session.run_as_benchdnn(words, **keywords).verdict.exit_status


def _screen(stream: Stream) -> BenchdnnWriter:
    assert isinstance(stream, DropinStream)
    return BenchdnnWriter(sys.stdout, stream.info, stream.problems.at, stream.final_controls)
