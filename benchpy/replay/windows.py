"""Reads a part of a log: some of its lines, or its steady state."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from benchpy.model.errors import InputError
from benchpy.parsers.log_records import Log
from benchpy.parsers.log_window import Window
from benchpy.parsers.text_files import STANDARD_INPUT, name_of, text_lines
from benchpy.parsers.verbose import read_log
from benchpy.replay.workload import Workload, replayable_workload


def read_window(path: Path, window: Window) -> Workload:
    return replayable_workload(name_of(path), read_log(text_lines(path), window))


def read_steady_state(path: Path) -> Workload:
    """Reads the log twice: to find the steady state, and to count what is in it."""
    name = name_of(path)
    if path != STANDARD_INPUT and os.path.isfile(path):
        return _steady_part(name, read_log(text_lines(path)), text_lines(path))
    try:
        # A pipe can be read only once, and its text may be larger than the memory.
        with TemporaryFile("w+", encoding="utf-8", newline="\n") as copy:
            whole = read_log(_copied(text_lines(path), copy))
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
        replayable_workload(name, whole)  # that nothing ran at all is the more useful cause
        raise InputError(
            f"--window steady: {name} has no steady state, as no long part of it repeats "
            "earlier calls; record more passes, or choose lines with --window FIRST..LAST"
        )
    log = read_log(lines, whole.steady.window)
    log.steady = whole.steady  # taken alone, its first pass would seem new
    return replayable_workload(name, log)
