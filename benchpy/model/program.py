"""A problem as a C program: what is asked of a worker, and what comes back."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

from benchpy.model.fault import Fault
from benchpy.model.status import Status


class Reach(IntEnum):
    """How far a worker may take the real library, which may crash on the next step."""

    NOTHING = 0
    DESCRIPTOR = 1
    CREATION = 2
    EXECUTION = 3


@dataclass(frozen=True)
class ProgramOrder:
    fault: Fault | None
    heading: tuple[str, ...]  # the paragraphs of the opening comment
    data_file: str  # its name, should there be one
    hints: str = "none"
    guards_scratchpad: bool = True


@dataclass(frozen=True)
class Program:
    source: str
    data: bytes = b""  # what is too large for the source
    verbose: tuple[str, ...] = ()  # what the library logs of the problem


class Confirmation(StrEnum):
    """What came of building and running a program."""

    CONFIRMED = "confirmed"  # it ended as the problem did in benchpy
    FAILS_OTHERWISE = "fails_otherwise"
    NOT_CONFIRMED = "not_confirmed"
    NOT_RUN = "not_run"


# The harness's exit statuses. Any other says that the program could not tell.
STATUS_BY_EXIT = {
    0: Status.PASSED,
    1: Status.FAILED,
    2: Status.CRASHED,
    3: Status.INVALID,
    4: Status.TIMEOUT,
}
