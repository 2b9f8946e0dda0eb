"""What every writer does."""

from collections.abc import Mapping
from typing import Any, TextIO

from benchpy.model.comparison import Comparison
from benchpy.model.result import Result
from benchpy.writers.summary import summary_for


class Writer:
    """Gets the run record, then the results in problem order, then `finish`, even after Ctrl-C."""

    def __init__(self, stream: TextIO):
        self.stream = stream

    def start(self, run: Mapping[str, Any]) -> None:
        pass

    def add(self, result: Result) -> None:
        raise NotImplementedError

    def add_comparison(self, comparison: Comparison) -> None:
        """Only in a run whose record has a `comparison`."""

    def finish(self) -> None:
        pass


class DocumentWriter(Writer):
    """Keeps everything, and writes it in `finish`."""

    def start(self, run: Mapping[str, Any]) -> None:
        self.run, self.summary = run, summary_for(run)
        self.results: list[Result] = []
        self.comparisons: list[Comparison] = []

    def add(self, result: Result) -> None:
        self.results.append(result)
        self.summary.add(result)

    def add_comparison(self, comparison: Comparison) -> None:
        self.comparisons.append(comparison)
        self.summary.add(comparison)
