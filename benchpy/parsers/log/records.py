"""What a verbose log holds, with its repeats merged."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from benchpy.parsers.log.steady_state import SteadyState
from benchpy.parsers.log.window import WHOLE_LOG, Window

_KEPT_LINE_NUMBERS = 10


class LoggedLine(NamedTuple):
    """What a line says about a primitive, as it was written."""

    primitive: str
    impl: str
    prop: str
    tensors: str
    attributes: str
    auxiliary: str
    problem: str

    @property
    def has_batched_weights(self) -> bool:
        """Whether it is a matmul of two batches, which as a rule are both activations."""
        tensors = self.problem.split(":")
        if self.primitive != "matmul" or len(tensors) < 2:
            return False
        return any(size != "1" for size in tensors[1].split("x")[:-2])

    @property
    def kind(self) -> "LoggedLine":
        """The part that repeats from pass to pass. In attention, sizes grow with each token."""
        if self.has_batched_weights or self.primitive.startswith(("softmax", "binary")):
            return self._replace(problem="")
        return self


class LoggedPartition(NamedTuple):
    """What a line says about a graph's partition."""

    kind: str
    ops: str  # their names
    tensors: str
    kernel: str


@dataclass(slots=True)
class Lines:
    """A count of lines, with the numbers of the first few."""

    count: int = 0
    numbers: list[int] = field(default_factory=list)

    def note(self, number: int) -> None:
        self.count += 1
        if self.count <= _KEPT_LINE_NUMBERS:
            self.numbers.append(number)

    def merge(self, other: "Lines") -> None:
        self.count += other.count
        self.numbers = sorted(self.numbers + other.numbers)[:_KEPT_LINE_NUMBERS]

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self.numbers))
        if self.count > len(self.numbers):
            numbers += ", ..."
        return f"line {numbers}" if self.count == 1 else f"lines {numbers}"


@dataclass(slots=True)
class Executions:
    """The executions of one record. A nested one ran inside a primitive, and counts in its time."""

    lines: Lines = field(default_factory=Lines)
    total_ms: float = 0.0
    min_ms: float = math.inf
    nested: int = 0
    nested_ms: float = 0.0
    untimed: int = 0  # lines that end without a time
    first_ms: float = 0.0  # of the first line

    @property
    def timed(self) -> int:
        return self.lines.count - self.untimed

    @property
    def own_ms(self) -> float:
        return max(0.0, self.total_ms - self.nested_ms)

    def merge(self, other: "Executions") -> None:
        if not self.lines.count or other.lines.numbers < self.lines.numbers:
            self.first_ms = other.first_ms
        self.lines.merge(other.lines)
        self.untimed += other.untimed
        self.total_ms += other.total_ms
        self.min_ms = min(self.min_ms, other.min_ms)
        self.nested += other.nested
        self.nested_ms += other.nested_ms


@dataclass
class Log:
    executions: dict[LoggedLine, Executions] = field(default_factory=dict)
    # Their nested time is that of the primitives inside them, which have lines of their own.
    partitions: dict[LoggedPartition, Executions] = field(default_factory=dict)
    creations: int = 0
    creation_ms: float = 0.0
    diagnostics: int = 0
    # Whole lines that cannot be problems, by a reason that completes "left out 2 lines".
    left_out: defaultdict[str, Lines] = field(default_factory=lambda: defaultdict(Lines))
    lost: Lines = field(default_factory=Lines)  # calls whose lines are damaged
    cut_short: Lines = field(default_factory=Lines)  # a process's last line, as after a crash
    header: dict[str, str] = field(default_factory=dict)  # version, isa and threads, where given
    untimed: Lines = field(default_factory=Lines)
    # Those of them in a log without any times, where no comma shows that the last size is whole.
    open_ended: Lines = field(default_factory=Lines)
    # The creations at the log's end that no execution follows, each with its line.
    unfinished: dict[LoggedLine, int] = field(default_factory=dict)
    # What only the messages of dispatching tell of, each with its first line.
    declined: dict[LoggedLine, int] = field(default_factory=dict)
    steady: SteadyState | None = None
    window: Window = WHOLE_LOG  # the lines that were read
    calls_outside_window: int = 0
    line_count: int = 0  # of the whole text

    @property
    def total_ms(self) -> float:
        """The time of every execution on the CPU, replayable or not."""
        tallies = *self.executions.values(), *self.partitions.values()
        return sum(tally.own_ms for tally in tallies)
