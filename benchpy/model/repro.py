"""A failure with the C program that shows it, and what came of running that."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchpy.model.fault import FaultKind
from benchpy.model.finding import Finding
from benchpy.model.program import Program
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.model.target import LibraryInfo, Target

# The faults that a program can show, and what a report says that the library does.
SYMPTOMS = {
    FaultKind.WRONG_RESULT: "gives a wrong result",
    FaultKind.NAN: "gives a wrong result",
    FaultKind.LOST_PRECISION: "loses precision",
    FaultKind.ERROR_NORM: "loses precision",
    FaultKind.UNWRITTEN: "leaves elements unwritten",
    FaultKind.READS_OLD_OUTPUT: "reads its uninitialized output",
    FaultKind.READS_OLD_SCRATCHPAD: "reads its uninitialized scratchpad",
    FaultKind.READS_OLD_REGISTERS: "reads an uninitialized register",
    FaultKind.NOT_REPEATABLE: "gives varying results",
    FaultKind.CHANGED_INPUT: "changes an input",
    FaultKind.WRITE_BEFORE_START: "writes out of bounds",
    FaultKind.WRITE_PAST_END: "writes out of bounds",
    FaultKind.WRITE_INTO_GAPS: "writes between elements",
    FaultKind.DIRTY_PADDING: "leaves padding dirty",
    FaultKind.WRONG_DESCRIPTOR: "misdescribes a tensor",
    FaultKind.STALE_CACHE: "takes another problem's kernel from the cache",
    FaultKind.LEAK: "leaks memory",
    FaultKind.REFUSED: "answers with an error",
    FaultKind.CRASH: "crashes",
    FaultKind.EXCEPTION: "crashes",
    FaultKind.DAMAGED_HEAP: "crashes",
    FaultKind.TIMEOUT: "hangs",
}
# A program does not tell these from the more general kind.
_SHOWN_AS = {
    FaultKind.NAN: FaultKind.WRONG_RESULT,
    FaultKind.LOST_PRECISION: FaultKind.WRONG_RESULT,
    FaultKind.READS_OLD_OUTPUT: FaultKind.NOT_REPEATABLE,
    FaultKind.READS_OLD_SCRATCHPAD: FaultKind.NOT_REPEATABLE,
    FaultKind.READS_OLD_REGISTERS: FaultKind.NOT_REPEATABLE,
}
_ProgramFault = tuple[str, str]  # the kind, and the tensor or the status that it concerns


def _ending(result: Result) -> tuple[Status, _ProgramFault | None]:
    """The status with which a program should end, and its fault unless the status tells enough."""
    if not (fault := result.fault):
        return Status.PASSED, ("none", "")
    if result.status in (Status.CRASHED, Status.TIMEOUT) or fault.kind is FaultKind.STALE_CACHE:
        return result.status, None
    subject = fault.answer if fault.kind is FaultKind.REFUSED else fault.tensor
    return result.status, (_SHOWN_AS.get(fault.kind, fault.kind), subject)


class Trial(NamedTuple):
    """A program, built against a library and run."""

    status: Status | None  # None if it was not run, or could not tell
    output: str  # what it printed for people, or why it was not run
    compiler: str = ""  # its own name and version
    faults: tuple[_ProgramFault, ...] = ()  # if it passed, `none` or `declined`

    def agrees_with(self, result: Result) -> bool:
        """Whether it shows the same kind of fault in the same tensor, or likewise none."""
        status, fault = _ending(result)
        return self.status is status and fault in (None, *self.faults)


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
        """The run that decides whether the program shows the fault.

        It is the first run on a library where benchpy ends as on the target's, or else the target's
        own.
        """
        alike = (each for each in self.libraries if _ending(each.result) == _ending(self.result))
        return next((each for each in alike if each.trial.status), self.libraries[0])

    @property
    def confirmed(self) -> bool | None:
        """Whether the program ended as the problem did in benchpy. None if it could not tell."""
        trial = self.decisive.trial
        return trial.agrees_with(self.result) if trial.status else None
