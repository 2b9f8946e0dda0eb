"""Compare two stored runs, of benchpy or of benchdnn."""

from benchpy.commands.common.flags import flags
from benchpy.commands.common.judged_run import RunCommand
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.session import Session
from benchpy.workflows.keywords import CompareKeywords

_HELP = f"""{__doc__}

OLD and NEW are .jsonl files, what benchdnn printed, or verbose logs. A new failure fails the
comparison. So does a missing problem, except between logs, and one that only OLD verified.
Stored times were not paired and are weak evidence, so they fail it only with
--threshold; `benchpy gate` is the better judge of speed.
"""
_THRESHOLD = (
    f"Fail on a slowdown beyond this. Without it, those over {DEFAULT_THRESHOLD:g} are shown."
)
_MODE = "P says that only times matter, so NEW need not verify what OLD did. Default: CP."
_FLAGS = flags(CompareKeywords, helps={"threshold": _THRESHOLD, "mode": _MODE})
command = RunCommand(Session.compare, _HELP, _FLAGS, "old", "new")
