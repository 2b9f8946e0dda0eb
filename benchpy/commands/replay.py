"""Verify and time what an application's verbose log shows, and see where its time went."""

from benchpy.commands.common.judged_run import RunCommand, judging_flags
from benchpy.session import Session
from benchpy.workflows.keywords import ReplayKeywords

_HELP = f"""{__doc__}

LOG is the application's output, or - for standard input. --mode=L needs no library.

\b
Example: ONEDNN_VERBOSE=1 python model.py > model.log
         benchpy replay model.log --as-logged --window steady --top 10
"""
command = RunCommand(Session.replay, _HELP, judging_flags(ReplayKeywords), "log")
