"""A problem as a C program: what is asked of a worker, and what comes back."""

from dataclasses import dataclass
from enum import IntEnum

from benchpy.model.fault import Fault


class LastStep(IntEnum):
    """The last step that a worker may take with the real library, which may crash on the next."""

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
