"""`benchpy --DRIVER ...`: benchdnn's command line, defaults, text and exit status."""

import sys

from benchpy.commands.common.judged_run import RunCommand, judging_flags
from benchpy.report import Stream
from benchpy.session import Session
from benchpy.workflows.dropin import DropinStream
from benchpy.workflows.keywords import DropinKeywords
from benchpy.writers.benchdnn import BenchdnnWriter


def _screen(stream: Stream) -> BenchdnnWriter:
    assert isinstance(stream, DropinStream)
    return BenchdnnWriter(sys.stdout, stream.info, stream.problems.at, stream.final_controls)


_FLAGS = judging_flags(DropinKeywords)
command = RunCommand(Session.run_as_benchdnn, "", _FLAGS, words="WORDS...", screen=_screen)
