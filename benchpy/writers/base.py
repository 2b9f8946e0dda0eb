"""What every writer does."""

from collections.abc import Mapping
from typing import Any, TextIO

from benchpy.model.result import Result


class Writer:
    """Gets the run record, then the results in problem order, then `finish`, even after Ctrl-C."""

    def __init__(self, stream: TextIO):
        self.stream = stream

    def start(self, run: Mapping[str, Any]) -> None:
        pass

    def add(self, result: Result) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        pass
