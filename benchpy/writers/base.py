"""What every writer does."""

from typing import TextIO

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Record
from benchpy.model.run_info import RunInfo


class Writer:
    """Gets `start`, then the records in problem order, then `finish`, even after Ctrl-C.

    Each Row comes as soon as it is whole. A writer judges and computes nothing.
    """

    def __init__(self, stream: TextIO, info: RunInfo):
        self.stream, self.info = stream, info

    def start(self) -> None:
        pass

    def add(self, record: Record) -> None:
        pass

    def add_row(self, row: Row) -> None:
        pass

    def finish(self, summary: Summary) -> None:
        pass

    def write_lines(self, *lines: str) -> None:
        self.stream.writelines(f"{line}\n" for line in lines)
