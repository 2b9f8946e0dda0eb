"""The exceptions that end a command or a single problem."""

import difflib
import sys
from collections.abc import Iterable

from benchpy.model.fault import Fault
from benchpy.model.status import SkipCause, Status


class InputError(Exception):
    """Bad usage or input. A command ends with exit status 2."""


class UnusableLibrary(InputError):
    """A library cannot be found or loaded."""

    spec = ""  # the library as the user named it


class RunError(Exception):
    """A run could not go on, as when an output cannot be written. The exit status is 1."""


class ProblemEnded(Exception):
    """Ends one problem with `status`; the message is the reason."""

    status: Status
    fault: Fault | None = None
    skip_cause: SkipCause | None = None
    unimplemented_call: str | None = None


class Skipped(ProblemEnded):
    status = Status.SKIPPED

    def __init__(self, reason: str, cause: SkipCause = SkipCause.MEANINGLESS):
        super().__init__(reason)
        self.skip_cause = cause


class Unsupported(ProblemEnded):
    status = Status.UNSUPPORTED
    skip_cause = SkipCause.FEATURE

    def __init__(self, reason: str, cause: SkipCause | None = None, call: str | None = None):
        super().__init__(reason)
        self.skip_cause, self.unimplemented_call = cause or self.skip_cause, call


class LibraryTooOld(Unsupported):
    """A newer oneDNN may run the problem."""

    skip_cause = SkipCause.OLD_LIBRARY


class NoKernel(Unsupported):
    """The library was asked for a kernel, and answered that it has none."""

    skip_cause = SkipCause.NO_KERNEL


class FaultFound(ProblemEnded):
    fault: Fault

    def __init__(self, fault: Fault):
        super().__init__(fault)
        self.status, self.fault = fault.status, fault


class Refused(FaultFound):
    """The library answered a call with an error."""


def closest(word: str, known: Iterable[str]) -> str | None:
    """The likely meaning of a misspelt `word`, if it has one."""
    by_lower_case = {name.lower(): name for name in known if name}
    completions = [
        name for name in by_lower_case if len(word) > 3 and name.startswith(word.lower())
    ]
    close = completions or difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.6)
    return by_lower_case[close[0]] if close else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The tail of an error message: the likely meaning of `word`, or else all the choices."""
    names = [name for name in dict.fromkeys(known) if name]
    if meant := closest(word, names):
        return f"did you mean {meant}?"
    return otherwise or f"expected one of {', '.join(names)}"


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP came. There may be time only to finish the files."""


def refuse_windows() -> None:
    """Raises `InputError` on Windows, since workers need POSIX signals and descriptors."""
    if sys.platform == "win32":
        raise InputError(
            "benchpy cannot run oneDNN on Windows, where only report, compare and --mode=L work; "
            "use WSL"
        )
