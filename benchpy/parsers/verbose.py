"""Verbose logs of any oneDNN generation, read in one pass with repeats merged."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from benchpy.model.errors import InputError

MARKER = re.compile(r"(?:onednn|dnnl|mkldnn)_verbose,")
# A decimal comma comes from the application's locale.
_PREAMBLE = re.compile(r"_verbose,(?:v\d+,)?(?:(\d+[.,]\d+),)?")
_TIME = re.compile(r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\w.]|,\S)")
_COMPONENTS = ("primitive", "graph", "common", "ukernel")
_CREATION = re.compile(r"create(_nested)?(:\w*cache\w*)?")
_DIAGNOSTIC = re.compile(r"(error|warn|debuginfo|create|create_nested|exec)(:\w+)?")
_HEADER = re.compile(
    r"(?:oneDNN|DNNL|MKL-DNN) v(?P<version>\d[\d.]*)|cpu,runtime:\w+,nthr:(?P<threads>\d+)"
)
_CALLS_GEMM = re.compile(r"(?<!br)gemm")
_BACKEND = re.compile(r"dnnl|\w+_backend")
_KEPT_LINE_NUMBERS = 10
_MOST_REMEMBERED = 50_000
MANGLED = "cut or mangled"


class LoggedLine(NamedTuple):
    """What a line says about a primitive, as it was written."""

    primitive: str
    impl: str
    prop: str
    tensors: str
    attributes: str
    auxiliary: str
    problem: str


class LoggedPartition(NamedTuple):
    """What a line says about a graph's partition."""

    kind: str
    ops: str  # their names
    tensors: str
    kernel: str


@dataclass(slots=True)
class Lines:
    """How many lines, and the numbers of the first few."""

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
    """The executions of one record. Nested ones ran inside a primitive, whose time has theirs."""

    lines: Lines = field(default_factory=Lines)
    total_ms: float = 0.0
    min_ms: float = math.inf
    nested: int = 0
    nested_ms: float = 0.0

    @property
    def own_ms(self) -> float:
        return max(0.0, self.total_ms - self.nested_ms)

    def merge(self, other: "Executions") -> None:
        self.lines.merge(other.lines)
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
    left_out: defaultdict[str, Lines] = field(default_factory=lambda: defaultdict(Lines))
    header: dict[str, str] = field(default_factory=dict)  # version and threads, where given


_Timed = tuple[Executions, float, str | None]  # one execution: its tally, its ms and its start


class _Execution(NamedTuple):
    tally: Executions
    is_gemm: bool
    calls_gemm: bool


class _Creation(NamedTuple):
    is_nested: bool


def read_log(lines: Iterable[str]) -> Log:
    reader = _Reader()
    for number, line in enumerate(lines, 1):
        if preamble := _PREAMBLE.search(line):
            # Nearly every line repeats an earlier one but for its time, and needs no parsing.
            body, _, time = line[preamble.end() :].rpartition(",")
            if (event := reader.known.get(body)) and (ms := _TIME.match(time)):
                reader.count(event, number, float(ms[1]), preamble[1])
            else:
                reader.read(number, line)
    return reader.log


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self.known: dict[str, _Execution | _Creation] = {}
        self._gemms: list[_Timed] = []  # since the last primitive
        self._primitives: deque[_Timed] = deque(maxlen=_MOST_REMEMBERED)  # since the last partition

    def read(self, number: int, line: str) -> None:
        """Two processes that share a file can write into each other's lines."""
        for piece in MARKER.split(line)[1:]:
            text = f"_verbose,{piece}"
            preamble = _PREAMBLE.match(text)
            assert preamble
            try:
                self._read(number, text[preamble.end() :], preamble[1])
            except InputError as error:
                self.log.left_out[str(error)].note(number)

    def _read(self, number: int, text: str, stamp: str | None) -> None:
        fields = text.split(",")
        component = fields.pop(0) if fields[0] in _COMPONENTS and fields[1:] else "primitive"
        operation, *fields = fields
        creation = _CREATION.fullmatch(operation)
        if operation == "info":
            if fact := _HEADER.search(text):
                self.log.header |= {k: v for k, v in fact.groupdict().items() if v}
        elif operation != "exec" and not creation and fields and _DIAGNOSTIC.fullmatch(operation):
            self.log.diagnostics += 1
        elif component == "ukernel":
            raise InputError("of the ukernel API, which benchpy does not run")
        elif component == "graph" and operation == "exec":
            self._count_partition(number, *_partition(fields), stamp)
        elif component == "graph" and operation.startswith("compile"):
            self.log.creations += 1  # its time is mostly that of the primitives that it creates
        elif operation != "exec" and not creation:
            raise InputError(MANGLED)
        else:
            record, rest = _record(fields)
            if not (time := _TIME.match(rest)):
                raise InputError(MANGLED)
            event = _Creation(bool(creation[1])) if creation else self._execution(record)
            if "," not in rest and len(self.known) < _MOST_REMEMBERED:
                self.known[text.rpartition(",")[0]] = event
            self.count(event, number, _number(time[1]), stamp)

    def _execution(self, record: LoggedLine) -> _Execution:
        tally = self.log.executions.setdefault(record, Executions())
        calls_gemm = bool(_CALLS_GEMM.search(record.impl))
        return _Execution(tally, record.primitive == "gemm_api", calls_gemm)

    def count(
        self, event: _Execution | _Creation, number: int, ms: float, stamp: str | None
    ) -> None:
        if ms == math.inf:
            self.log.left_out[MANGLED].note(number)
        elif isinstance(event, _Execution):
            tally = event.tally
            tally.lines.note(number)
            tally.total_ms += ms
            if ms < tally.min_ms:
                tally.min_ms = ms
            if event.is_gemm:
                if len(self._gemms) == _MOST_REMEMBERED:
                    del self._gemms[: _MOST_REMEMBERED // 2]
                self._gemms.append((tally, ms, stamp))
                return
            self._primitives.append((tally, ms, stamp))
            if self._gemms:
                self._adopt_gemms(event, ms, stamp)
        elif not event.is_nested:  # a nested creation's time is part of its parent's
            self.log.creations += 1
            self.log.creation_ms += ms

    def _count_partition(
        self, number: int, partition: LoggedPartition, ms: float, stamp: str | None
    ) -> None:
        """Its primitives stand before it: those that started in it, or else that fit its time."""
        tally = self.log.partitions.setdefault(partition, Executions())
        tally.merge(Executions(Lines(1, [number]), ms, ms))
        # A decomposed kernel runs primitives on all threads at once.
        threads = int(self.log.header.get("threads", 1)) if "decomp" in partition.kernel else 1
        inner, inner_ms = [], 0.0
        for primitive, primitive_ms, start in reversed(self._primitives):
            if stamp and start:
                is_inside = _number(start) >= _number(stamp)
            else:
                is_inside = inner_ms + primitive_ms <= ms * threads
            if not is_inside:
                break
            inner.append((primitive, primitive_ms))
            inner_ms += primitive_ms
        self._primitives.clear()
        tally.nested_ms += min(inner_ms, ms)
        for primitive, primitive_ms in inner if inner_ms > ms else ():
            primitive.nested_ms += primitive_ms * (1 - ms / inner_ms)  # what overlapped

    def _adopt_gemms(self, caller: _Execution, ms: float, stamp: str | None) -> None:
        """A line is written when its call ends, so a primitive's gemm calls stand before it."""
        for tally, gemm_ms, gemm_stamp in reversed(self._gemms):
            if stamp and gemm_stamp:
                inside = _number(gemm_stamp) >= _number(stamp)
            else:
                inside = caller.calls_gemm
            if not inside or gemm_ms > ms:
                break
            tally.nested += 1
            tally.nested_ms += gemm_ms
        self._gemms.clear()


def _record(fields: list[str]) -> tuple[LoggedLine, str]:
    """The record in the fields after the operation, and the text that starts with its time."""
    if fields and re.fullmatch(r"(cpu2)?gpu(2cpu|2gpu)?(:\d+)?", fields[0]):
        raise InputError("for a GPU")
    if fields and re.fullmatch(r"cpu(:\d+)?", fields[0]):
        fields = fields[1:]
    # Up to 1.0 there is no field for attributes, and the problem stands in the auxiliary's place.
    if len(fields) > 6 and fields[5] and ":" not in fields[6] and _is_problem(fields[5]):
        fields = [*fields[:4], "", *fields[4:]]
    if len(fields) < 8 or not _is_problem(fields[6]):
        raise InputError(MANGLED)
    return LoggedLine(*(text.strip() for text in fields[:7])), ",".join(fields[7:])


def _partition(fields: list[str]) -> tuple[LoggedPartition, float]:
    """The partition in the fields after the operation, and its time."""
    if fields and fields[0].startswith("gpu"):
        raise InputError("for a GPU")
    backend = next((i for i, text in enumerate(fields) if _BACKEND.fullmatch(text)), 0)
    time = _TIME.match(",".join(fields[backend + 1 :]))
    if backend < 6 or not time or _number(time[1]) == math.inf:
        raise InputError(MANGLED)
    kernel = "" if ":" in fields[backend - 1] else fields[backend - 1]  # older logs name none
    tensors = next((text for text in fields if text.startswith("in0_")), "")
    return LoggedPartition(fields[2], fields[3], tensors, kernel), _number(time[1])


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _is_problem(text: str) -> bool:
    return bool(re.match(r"[a-z]{0,2}[\d*]", text))
