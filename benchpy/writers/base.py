"""What every writer does."""

from typing import TextIO

from benchpy.model.comparison import Record
from benchpy.model.run_info import RunInfo
from benchpy.writers.summary import Summary


class Writer:
    """Gets `start`, then the records in problem order, then `finish`, even after Ctrl-C.

    A writer judges nothing. It shows the verdict that the summary brings.
    """

    def __init__(self, stream: TextIO, info: RunInfo):
        self.stream, self.info = stream, info

    def start(self) -> None:
        pass

    def add(self, record: Record) -> None:
        pass

    def finish(self, summary: Summary) -> None:
        pass

    def write_lines(self, *lines: str) -> None:
        self.stream.writelines(f"{line}\n" for line in lines)
