"""Reads the steady state of a log."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from benchpy.model.errors import InputError
from benchpy.parsers.log.records import Log
from benchpy.parsers.text_files import STANDARD_INPUT, name_of
from benchpy.replay.workload import Workload, checked_log, log_lines, replayable_workload


def read_steady_state(path: Path) -> Workload:
    """Reads the log twice: to find the steady state, and to count what is in it."""
    name = name_of(path)
    if path != STANDARD_INPUT and os.path.isfile(path):
        return _steady_part(name, checked_log(log_lines(path)), log_lines(path))
    try:
        # A pipe can be read only once, and its text may be larger than the memory.
        with TemporaryFile("w+", encoding="utf-8", newline="") as copy:
            whole = checked_log(_copied(log_lines(path), copy))
            copy.seek(0)
            return _steady_part(name, whole, copy)
    except OSError as error:
        raise InputError(
            f"--window steady needs a temporary copy of {name}: {error.strerror}"
        ) from None


def _copied(lines: Iterable[str], copy: IO[str]) -> Iterator[str]:
    for line in lines:
        copy.write(line)
        yield line


def _steady_part(name: str, whole: Log, lines: Iterable[str]) -> Workload:
    if not whole.steady:
        # That nothing ran at all is the more useful cause.
        left_out = replayable_workload(name, whole).left_out()
        cause = (
            f"--window steady: {name} has no steady state, as no long part of it repeats "
            "earlier calls; record more passes, or choose lines with --window FIRST..LAST"
        )
        raise InputError("\n".join([cause, *left_out]))
    log = checked_log(lines, whole.steady.window)
    log.steady = whole.steady  # taken alone, its first pass would seem new
    log.lost = whole.lost  # a lost call may belong to the steady state, wherever that was found
    return replayable_workload(name, log)
