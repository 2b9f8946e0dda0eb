"""Keeps a run that is too long for the screen in a file, unless it has one."""

import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from benchpy.model.comparison import Record
from benchpy.model.run_info import RunInfo
from benchpy.writers.jsonl import JsonlWriter
from benchpy.writers.summary import Summary


class Overflow:
    """Holds the records in memory until the screen is known to leave some out."""

    def __init__(self, info: RunInfo, kept_in: Sequence[Path]):
        self._info, self._kept_in = info, kept_in
        self._waiting: list[Record] = []
        self._writer: JsonlWriter | None = None

    def add(self, record: Record, is_hidden: bool = False) -> None:
        if self._kept_in or not (self._info.targets or self._info.comparison):
            return
        self._waiting.append(record)
        if is_hidden or self._writer:
            self._write()

    def _write(self) -> JsonlWriter:
        if not self._writer:
            self._writer = JsonlWriter(_new_file(), self._info)
            self._writer.start()
        for record in self._waiting:
            self._writer.add(record)
        self._waiting.clear()
        return self._writer

    def way_back(self, summary: Summary) -> str:
        """Tells how to see the records that the screen left out."""
        names = [str(path) for path in self._kept_in]
        if self._writer or self._waiting:
            writer = self._write()
            with writer.stream:
                writer.finish(summary)
            names = [writer.stream.name]
        if not names:  # a listing, which is quickly made again
            return "a pipe or -o FILE gets them all"
        return f"to see all: benchpy report {shlex.join(names)} | less"


def _new_file() -> TextIO:
    descriptor, name = tempfile.mkstemp(".jsonl", "benchpy-")
    os.close(descriptor)
    return open(name, "w", encoding="utf-8")
