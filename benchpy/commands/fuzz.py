"""Search a driver for library bugs with random problems."""

from benchpy.commands.common.flags import search_flags
from benchpy.commands.common.judged_run import RunCommand
from benchpy.session import Session
from benchpy.workflows.keywords import FuzzKeywords

_HELP = f"""{__doc__}

Draws problems that favour edges, verifies them on every usable ISA and several thread counts,
shrinks what fails and writes a batch file. A driver's option, such as --dt=f32,bf16, limits the
search to its values. --mode=L lists the problems.

\b
Example: benchpy fuzz conv --seconds 60 --seed 1
"""
_OWN_HELPS = {
    "isa": "ISA caps, named as in ONEDNN_MAX_CPU_ISA. Default: all that the CPU has.",
    "threads": "The library's threads. Default: 1, 2, 3, 4 and 7, and at times 32 to 128.",
    "seed": "Seed of the problems, their targets and their data. Default: 0.",
    "timeout": "Seconds of library calls allowed per problem. Default: 15.",
    "data": "Refused here, since no arrays would fit the drawn shapes.",
}
_FLAGS = search_flags(FuzzKeywords, _OWN_HELPS)
command = RunCommand(Session.fuzz, _HELP, _FLAGS, "driver", words="[--OPTION=VALUES]...")
