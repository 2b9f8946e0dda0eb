"""The exceptions that end a command or a single problem."""

import difflib
from collections.abc import Iterable

from benchpy.model.status import Status


class InputError(Exception):
    """Bad usage or input. The command ends with exit status 2."""


class OutputError(Exception):
    """An output could not be written while results were arriving. The exit status is 1."""


class ProblemEnded(Exception):
    """Ends one problem with `status`; the message is the reason."""

    status: Status


class Skipped(ProblemEnded):
    status = Status.SKIPPED


class Unsupported(ProblemEnded):
    status = Status.UNSUPPORTED


class Refused(ProblemEnded):
    status = Status.INVALID


class Fault(ProblemEnded):
    status = Status.FAILED


def closest(word: str, known: Iterable[str]) -> str | None:
    """The likely meaning of a misspelt `word`, if it has one."""
    by_lower_case = {name.lower(): name for name in known if name}
    completions = [
        name for name in by_lower_case if len(word) > 3 and name.startswith(word.lower())
    ]
    close = completions or difflib.get_close_matches(word.lower(), by_lower_case, 1, 0.6)
    return by_lower_case[close[0]] if close else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The tail of an error message: the likely meaning of `word`, or else all the choices."""
    names = [name for name in dict.fromkeys(known) if name]
    if meant := closest(word, names):
        return f"did you mean {meant}?"
    return otherwise or f"expected one of {', '.join(names)}"
