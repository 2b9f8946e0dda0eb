"""What the parent can ask of a worker. Each message says the type of its answer."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from benchpy.model.choices import Choices
from benchpy.model.outcome import Outcome
from benchpy.model.program import LastStep, Program, ProgramOrder
from benchpy.model.settings import Settings

Answer = TypeVar("Answer")


class Message(Struct, Generic[Answer]):
    pass


class LibraryFacts(NamedTuple):
    isa: str
    threads: int
    version: str
    runtime: str
    commit: str
    core_path: str
    pool: str


class Allowance(NamedTuple):
    """What a worker gets anew with each request, since it may outlive the call that started it."""

    memory: int  # bytes
    folder: str  # the current one, which relative paths in the settings start from
    cores: int = 1  # more where other workers are idle, whose memory it may then use too


class Loss(NamedTuple):
    """The nanoseconds of a batch in which a thread had no core, and those of the whole batch."""

    stolen: int
    elapsed: int


# Workers get a problem as its canonical line, so what runs is what is printed.
Task = tuple[str, Settings]


class Describe(Message[LibraryFacts]):
    """Tells what the library is, and which ISA and threads it would use."""


class Preload(Struct):
    """Begins the slow imports before they are needed. It alone gets no answer."""

    drivers: Sequence[str]


class Verify(Message[list[Outcome]]):
    """Runs untimed tasks in order, for a short while. The first is always among those answered."""

    tasks: Sequence[Task]
    allowance: Allowance


class Prepare(Message[Outcome]):
    """Makes a task ready for `Sample`, if the outcome's status is `unchecked`."""

    task: Task
    allowance: Allowance


class Sample(Message[Sequence[int]]):
    """Gives the nanoseconds of each execution, for at least `ms` and at least `runs` of them."""

    ms: float
    runs: int


class TellLosses(Message[Sequence[Loss]]):
    """Gives what each `Sample` of the prepared task lost to other work."""


class TimeCreation(Message[int]):
    """Creates the prepared task's kernel once more, and gives the library's nanoseconds."""


class Release(Message[None]):
    """Frees any prepared task. Its answer also shows that the slow imports are done."""


class Reproduce(Message[Program]):
    """Writes a task's C program."""

    task: Task
    order: ProgramOrder
    last_step: LastStep
    folder: str


class Inspect(Message[Choices]):
    """Lists a problem's implementations, and `in_detail` their layouts too."""

    line: str
    in_detail: bool
    timeout: float
    folder: str  # the parent's, from which a graph's path starts
