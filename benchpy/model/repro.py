"""A failure with the C program that shows it, and what came of running that."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchpy.model.fault import Fault, FaultKind
from benchpy.model.finding import Finding
from benchpy.model.program import Program
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.model.target import LibraryInfo, Target


class Wording(NamedTuple):
    """The words for one kind of fault."""

    symptom: str  # what the library does, as a report says it
    sign: str = ""  # what a program prints of it, where its exit status does not tell


_WRONG = Wording("gives a wrong result", "wrong result in {tensor}")
_VARIES = "of {tensor} differ between runs"
_CRASHES = Wording("crashes")
# The faults that a program can show.
WORDINGS = {
    FaultKind.WRONG_RESULT: _WRONG,
    FaultKind.NAN: _WRONG,
    FaultKind.LOST_PRECISION: _WRONG._replace(symptom="loses precision"),
    FaultKind.ERROR_NORM: Wording("loses precision", "the norm of the error of {tensor}"),
    FaultKind.UNWRITTEN: Wording("leaves elements unwritten", "unwritten elements in {tensor}"),
    FaultKind.READS_OLD_OUTPUT: Wording("reads its uninitialized output", _VARIES),
    FaultKind.READS_OLD_SCRATCHPAD: Wording("reads its uninitialized scratchpad", _VARIES),
    FaultKind.READS_OLD_REGISTERS: Wording("reads an uninitialized register", _VARIES),
    FaultKind.NOT_REPEATABLE: Wording("gives varying results", _VARIES),
    FaultKind.CHANGED_INPUT: Wording("changes an input", "wrote to the input {tensor}"),
    FaultKind.WRITE_BEFORE_START: Wording("writes out of bounds", "before the start of {tensor}"),
    FaultKind.WRITE_PAST_END: Wording("writes out of bounds", "past the end of {tensor}"),
    FaultKind.WRITE_INTO_GAPS: Wording("writes between elements", "gaps of strided {tensor}"),
    FaultKind.DIRTY_PADDING: Wording("leaves padding dirty", "the padding of {tensor}"),
    FaultKind.WRONG_DESCRIPTOR: Wording("misdescribes a tensor", "describes {tensor}"),
    FaultKind.STALE_CACHE: Wording("takes another problem's kernel from the cache"),
    FaultKind.LEAK: Wording("leaks memory", "memory leak"),
    FaultKind.REFUSED: Wording("answers with an error", "answered {answer}"),
    FaultKind.CRASH: _CRASHES,
    FaultKind.EXCEPTION: _CRASHES,
    FaultKind.DAMAGED_HEAP: _CRASHES,
    FaultKind.TIMEOUT: Wording("hangs"),
}


def _sign_of(fault: Fault | None) -> str:
    if fault is None:
        return "every check holds"
    sign = WORDINGS[fault.kind].sign if fault.kind in WORDINGS else fault.kind
    return sign.format(tensor=fault.tensor, answer=fault.answer)


def _ending(result: Result) -> tuple[Status, str]:
    """The status and the words with which a program should end."""
    status = result.status if result.fault else Status.PASSED
    return status, _sign_of(result.fault)


class Trial(NamedTuple):
    """A program, built against a library and run."""

    status: Status | None  # None if it was not run, or could not tell
    output: str  # what it printed, or why it was not run
    compiler: str = ""  # its own name and version

    def agrees_with(self, result: Result) -> bool:
        """Whether it shows the same kind of fault in the same tensor, or likewise none."""
        status, sign = _ending(result)
        return self.status is status and sign in self.output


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
