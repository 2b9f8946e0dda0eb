"""A failure with the C program that shows it, and what came of running that."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchpy.model.finding import Finding
from benchpy.model.program import Program
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import FAILURES, Status
from benchpy.model.target import LibraryInfo, Target


class Trial(NamedTuple):
    """A program, built against a library and run."""

    status: Status | None  # None if it was not run, or could not tell
    output: str  # what it printed, or why it was not run
    compiler: str = ""  # its own name and version

    def agrees_with(self, result: Result) -> bool:
        return self.status is (result.status if result.status in FAILURES else Status.PASSED)


class OnLibrary(NamedTuple):
    """What benchpy and the program make of the problem on one library."""

    library: LibraryInfo
    result: Result
    trial: Trial


@dataclass(frozen=True)
class Repro:
    finding: Finding
    target: Target
    settings: Settings
    program: Program
    libraries: tuple[OnLibrary, ...]  # the target's comes first
    files: tuple[Path, ...] = ()

    @property
    def result(self) -> Result:
        return self.finding.result

    @property
    def decisive(self) -> OnLibrary:
        """Where the program has run on a library that ends as the target's does, if anywhere."""
        alike = (each for each in self.libraries if each.result.status is self.result.status)
        return next((each for each in alike if each.trial.status), self.libraries[0])

    @property
    def confirmed(self) -> bool | None:
        """Whether the program ended as the problem did in benchpy. None if it could not be run."""
        trial = self.decisive.trial
        return trial.agrees_with(self.result) if trial.status else None
