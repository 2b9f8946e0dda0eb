"""Fail if a new library is wrong or slower than a base."""

from benchpy.commands.common.judged_run import RunCommand, judging_flags
from benchpy.session import Session
from benchpy.workflows.keywords import GateKeywords

_HELP = f"""{__doc__}

Both sides are verified, and then timed in turns, over fresh pairs of processes.
The problems are a driver's, with its usual arguments, a suite's, or a verbose log's.

\b
Examples: benchpy gate --base 3.12 --new build/ conv --batch resnet50
          benchpy gate --base main/ --new pr/ models -o gate.md
"""
_FLAGS = judging_flags(GateKeywords)
command = RunCommand(Session.gate, _HELP, _FLAGS, "driver_or_suite_or_log", words="[ARGUMENTS]...")
