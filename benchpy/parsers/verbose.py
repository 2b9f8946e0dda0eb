"""Verbose logs of any oneDNN generation, read in one pass with repeats merged."""

import math
import re
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from benchpy.model.errors import InputError
from benchpy.parsers.log_records import Executions, Lines, Log, LoggedLine, LoggedPartition
from benchpy.parsers.log_window import WHOLE_LOG, Window
from benchpy.parsers.logged_header import header_facts
from benchpy.parsers.steady_state import CallKind, SteadyStateFinder
from benchpy.parsers.verbose_tensors import MANGLED

MARKER = re.compile(r"(?:onednn|dnnl|mkldnn)_verbose,")
# A decimal comma comes from the application's locale.
_PREAMBLE = re.compile(r"_verbose,(?:v\d+,)?(?:(\d+[.,]\d+),)?")
_TIME = re.compile(r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\w.]|,\S)")
_COMPONENTS = ("primitive", "graph", "common", "ukernel")
_CREATION = re.compile(r"create(_nested)?(:\w*cache\w*)?")
_DIAGNOSTIC = re.compile(r"(error|warn|debuginfo|create|create_nested|exec)(:\w+)?")
_CALLS_GEMM = re.compile(r"(?<!br)gemm")
_BACKEND = re.compile(r"dnnl|\w+_backend")
_WINDOWED = ("convolution", "deconvolution", "pooling")
_MOST_REMEMBERED = 50_000


_Timed = tuple[Executions, float, str | None]  # one execution: its tally, its ms and its start


class _Execution(NamedTuple):
    record: LoggedLine
    kind: CallKind
    tally: Executions
    is_gemm: bool
    calls_gemm: bool


class _Creation(NamedTuple):
    record: LoggedLine
    is_nested: bool


def read_log(lines: Iterable[str], window: Window = WHOLE_LOG) -> Log:
    """Reads the lines in `window`. Of those before it, only the header counts."""
    reader, number = _Reader(), 0
    log, first, last = reader.log, window.first, window.last or math.inf
    for number, line in enumerate(lines, 1):
        if not (preamble := _PREAMBLE.search(line)):
            continue
        if number < first:
            if ",info," in line:
                log.header |= header_facts(line)
        elif number > last:
            log.unfinished.clear()  # the application went on
        else:
            # Nearly every line repeats an earlier one but for its time, and needs no parsing.
            body, _, time = line[preamble.end() :].rpartition(",")
            if (event := reader.known.get(body)) and (ms := _TIME.match(time)):
                reader.count(event, number, float(ms[1]), preamble[1])
            else:
                reader.read(number, line)
    log.window, log.line_count, log.steady = window, number, reader.finder.finish()
    return log


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self.known: dict[str, _Execution | _Creation] = {}
        self.finder = SteadyStateFinder()
        self._elapsed_ms = 0.0  # of all executions so far, with nested ones counted once
        self._gemms: list[_Timed] = []  # since the last primitive
        self._primitives: deque[_Timed] = deque(maxlen=_MOST_REMEMBERED)  # since the last partition

    def read(self, number: int, line: str) -> None:
        """Parses a line, which holds several records if processes that share a file collide."""
        for piece in MARKER.split(line)[1:]:
            text = f"_verbose,{piece}"
            preamble = _PREAMBLE.match(text)
            assert preamble
            try:
                self._read(number, text[preamble.end() :], preamble[1])
            except InputError as error:
                self.log.left_out[str(error)].note(number)
                self.log.unfinished.clear()  # the application went on

    def _read(self, number: int, text: str, stamp: str | None) -> None:
        fields = text.split(",")
        component = fields.pop(0) if fields[0] in _COMPONENTS and fields[1:] else "primitive"
        operation, *fields = fields
        creation = _CREATION.fullmatch(operation)
        if operation == "info":
            self.log.header |= header_facts(text)
        elif operation != "exec" and not creation and fields and _DIAGNOSTIC.fullmatch(operation):
            self.log.diagnostics += 1
        elif component == "ukernel":
            raise InputError("of the ukernel API, which benchpy does not replay")
        elif component == "graph" and operation == "exec":
            self._count_partition(number, *_partition(fields), stamp)
        elif component == "graph" and operation.startswith("compile"):
            self.log.creations += 1  # its time is mostly that of the primitives that it creates
        elif operation != "exec" and not creation:
            raise InputError(MANGLED)
        else:
            record, rest = _record(fields)
            time = _TIME.match(rest)
            if not time and not _ends_without_time(record, text, rest):
                raise InputError(MANGLED)
            event = _Creation(record, bool(creation[1])) if creation else self._execution(record)
            if not time:
                self._count_untimed(event, number)
                return
            if "," not in rest and len(self.known) < _MOST_REMEMBERED:
                self.known[text.rpartition(",")[0]] = event
            self.count(event, number, _number(time[1]), stamp)

    def _execution(self, record: LoggedLine) -> _Execution:
        tally = self.log.executions.setdefault(record, Executions())
        calls_gemm = bool(_CALLS_GEMM.search(record.impl))
        kind = self.finder.kind_of(record.kind)
        is_gemm = record.primitive == "gemm_api"
        return _Execution(record, kind, tally, is_gemm=is_gemm, calls_gemm=calls_gemm)

    def _count_untimed(self, event: _Execution | _Creation, number: int) -> None:
        if isinstance(event, _Creation):
            self.count(event, number, 0.0, None)
            return
        self.log.untimed.note(number)
        event.tally.lines.note(number)
        event.tally.untimed += 1
        self._note_progress(event, number)

    def _note_progress(self, event: _Execution, number: int) -> None:
        self.finder.add(event.kind, number, self._elapsed_ms)
        if not (unfinished := self.log.unfinished):
            return
        # Reorders prepare the tensors of a primitive that may have been created before them.
        if event.record.primitive == "reorder":
            unfinished.pop(event.record, None)
        else:
            unfinished.clear()

    def count(
        self, event: _Execution | _Creation, number: int, ms: float, stamp: str | None
    ) -> None:
        if ms == math.inf:
            self.log.left_out[MANGLED].note(number)
        elif isinstance(event, _Execution):
            tally = event.tally
            if not tally.lines.count:
                tally.first_ms = ms
            tally.lines.note(number)
            tally.total_ms += ms
            self._elapsed_ms += ms
            if ms < tally.min_ms:
                tally.min_ms = ms
            if event.is_gemm:
                if len(self._gemms) == _MOST_REMEMBERED:
                    del self._gemms[: _MOST_REMEMBERED // 2]
                self._gemms.append((tally, ms, stamp))
            else:
                self._primitives.append((tally, ms, stamp))
                if self._gemms:
                    self._adopt_gemms(event, ms, stamp)
            self._note_progress(event, number)
        elif not event.is_nested:  # a nested creation's time is part of its parent's
            self.log.creations += 1
            self.log.creation_ms += ms
            self.log.unfinished[event.record] = number

    def _count_partition(
        self, number: int, partition: LoggedPartition, ms: float, stamp: str | None
    ) -> None:
        """Counts a partition, and takes the time of its primitives as nested.

        They stand before it: those that started in it, or without timestamps those that fit its
        time.
        """
        tally = self.log.partitions.setdefault(partition, Executions())
        tally.merge(Executions(Lines(1, [number]), total_ms=ms, min_ms=ms))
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
        self.log.unfinished.clear()
        self._elapsed_ms += ms - inner_ms
        self.finder.add(self.finder.kind_of(partition), number, self._elapsed_ms)
        tally.nested_ms += min(inner_ms, ms)
        if inner_ms > ms:  # they overlapped, and that part of their time counts only once
            for primitive, primitive_ms in inner:
                primitive.nested_ms += primitive_ms * (1 - ms / inner_ms)

    def _adopt_gemms(self, caller: _Execution, ms: float, stamp: str | None) -> None:
        """Marks the gemm calls that ran inside a primitive as nested.

        A line is written when its call ends, so a primitive's gemm calls stand before it.
        """
        for tally, gemm_ms, gemm_stamp in reversed(self._gemms):
            if stamp and gemm_stamp:
                inside = _number(gemm_stamp) >= _number(stamp)
            else:
                inside = caller.calls_gemm
            if not inside or gemm_ms > ms:
                break
            tally.nested += 1
            tally.nested_ms += gemm_ms
            self._elapsed_ms -= gemm_ms
        self._gemms.clear()


def _record(fields: list[str]) -> tuple[LoggedLine, str]:
    """The record in the fields after the operation, and the text that starts with its time."""
    if fields and re.fullmatch(r"(cpu2)?gpu(2cpu|2gpu)?(:\d+)?", fields[0]):
        raise InputError("for a GPU")
    if fields and re.fullmatch(r"cpu(:\d+)?", fields[0]):
        fields = fields[1:]
    # Up to 1.0 there is no field for attributes, and the problem stands in the auxiliary's place.
    if len(fields) > 5 and _is_problem(fields[5]) and ":" not in "".join(fields[6:7]):
        fields = [*fields[:4], "", *fields[4:]]
    if len(fields) < 7 or not _is_problem(fields[6]):
        raise InputError(MANGLED)
    return LoggedLine(*(text.strip() for text in fields[:7])), ",".join(fields[7:])


def _ends_without_time(record: LoggedLine, text: str, rest: str) -> bool:
    """Whether a line seems whole but for its time, which a paste or a filter may have dropped."""
    if rest.strip() or not text.endswith("\n"):
        return False
    if record.primitive.startswith(_WINDOWED):  # a part of its descriptor is another problem
        return re.search(r"pw-?\d+$", record.problem) is not None
    return True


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
