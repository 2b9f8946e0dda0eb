"""Reduce failing problems to minimal lines."""

from benchpy.commands.common.flags import search_flags
from benchpy.commands.common.judged_run import RunCommand
from benchpy.session import Session
from benchpy.workflows.keywords import ShrinkKeywords

_HELP = f"""{__doc__}

Takes what `benchpy DRIVER` takes. Drops options and reduces sizes for as long as the same kind
of fault stays in the same implementation. Exits with 1 if a problem fails, as a run does.

\b
Example: benchpy shrink conv --lib 3.11 --dt=s8:s8:s32 ic1ih32iw64oc1oh16ow64kh2kw4sh2sw1pw1
"""
_FLAGS = search_flags(ShrinkKeywords)
command = RunCommand(Session.shrink, _HELP, _FLAGS, "driver", words="[OPTIONS] DESCRIPTOR...")
