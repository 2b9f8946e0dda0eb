"""The value of --window: which lines of a log are read."""

import re
from typing import NamedTuple

from benchpy.model.errors import InputError

STEADY = "steady"


class Window(NamedTuple):
    """Line numbers, counted from 1. Both ends are part of it."""

    first: int = 1
    last: int | None = None  # None is the end of the log

    def __str__(self) -> str:
        return f"{self.first}..{self.last or ''}"


WHOLE_LOG = Window()


def parse_window(text: str) -> Window:
    """Reads FIRST..LAST, where either end may be open. Raises `InputError`."""
    if not (match := re.fullmatch(r"([0-9]{0,18})\.\.([0-9]{0,18})", text)):
        raise InputError(f"expected line numbers, as in 100..500, 100.. or ..500, or `{STEADY}`")
    first, last = int(match[1] or 1), int(match[2]) if match[2] else None
    if 0 in (first, last):
        raise InputError("lines are counted from 1")
    if last is not None and last < first:
        raise InputError(f"the last line, {last}, comes before the first, {first}")
    return Window(first, last)
