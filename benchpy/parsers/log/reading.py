"""Verbose logs of any oneDNN generation, read in one pass with repeats merged."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from benchpy.parsers.log.declined_requests import DeclinedRequests
from benchpy.parsers.log.header import header_facts
from benchpy.parsers.log.lines import (
    MARKER,
    PREAMBLE,
    TIME,
    Compilation,
    Creation,
    Damaged,
    Diagnostic,
    Execution,
    Foreign,
    Header,
    Message,
    Partition,
    decimal,
    read_message,
)
from benchpy.parsers.log.records import Executions, Lines, Log, LoggedLine, LoggedPartition
from benchpy.parsers.log.split_lines import Reading, SplitLines, Start, ends_with_time
from benchpy.parsers.log.steady_state import CallKind, SteadyStateFinder
from benchpy.parsers.log.window import WHOLE_LOG, Window

_LINE_START = re.compile(f"_verbose,{PREAMBLE}")
_PREAMBLE = re.compile(PREAMBLE)
_CALLS_GEMM = re.compile(r"(?<!br)gemm")
_MOST_REMEMBERED = 50_000


_Timed = tuple[Executions, float, str | None]  # one execution: its tally, its ms and its start


class _Call(NamedTuple):
    """What all executions of one record share."""

    record: LoggedLine
    kind: CallKind
    tally: Executions
    is_gemm: bool
    calls_gemm: bool


def read_log(
    lines: Iterable[str],
    window: Window = WHOLE_LOG,
    reading_of: Callable[[LoggedLine], Reading] = lambda record: Reading.EXACT,
) -> Log:
    """Reads the lines in `window`. Of those before it, only the header counts.

    `reading_of` knows the primitives, and so can tell damage that the form of a line hides.
    """
    reader, number = _Reader(reading_of), 0
    log, first, last = reader.log, window.first, window.last or math.inf
    for number, line in _numbered(lines):
        start = _LINE_START.search(line)
        if not first <= number <= last:
            if start:
                reader.pass_over(line, is_after_window=number > last)
            continue
        if start:
            # Nearly every line repeats an earlier one but for its time, and needs no parsing.
            body, _, time = line[start.end() :].rpartition(",")
            if (event := reader.known.get(body)) and (ms := TIME.match(time)):
                reader.count(event, number, float(ms[1]), start[1])
                continue
        reader.read(number, line)
    reader.finish()
    log.window, log.line_count = window, number
    return log


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines with their numbers, in which a progress bar's carriage returns do not count.

    They do count in a log whose verbose lines end with one.
    """
    number, returns, counts_returns = 1, 0, None
    for line in lines:
        if counts_returns is None and MARKER.search(line):
            counts_returns = line.endswith("\r")
            if counts_returns:
                number += returns
        yield number, line
        if counts_returns or not line.endswith("\r"):
            number += 1
        else:
            returns += 1


class _Reader:
    def __init__(self, reading_of: Callable[[LoggedLine], Reading]) -> None:
        self.log = Log()
        self.known: dict[str, _Call | Creation] = {}
        self._reading_of = reading_of
        self._finder = SteadyStateFinder()
        self._split_lines = SplitLines(reading_of)
        self._requests = DeclinedRequests()
        self._created: set[LoggedLine] = set()
        self._damaged_last: Start | None = None  # if no message has followed it
        self._elapsed_ms = 0.0  # of all executions so far, with nested ones counted once
        self._gemms: list[_Timed] = []  # since the last primitive
        self._primitives: deque[_Timed] = deque(maxlen=_MOST_REMEMBERED)  # since the last partition

    def pass_over(self, line: str, is_after_window: bool) -> None:
        if ",exec," in line:
            self.log.calls_outside_window += 1
        if is_after_window:  # the application went on
            self.log.unfinished.clear()
            self._damaged_last = None
        elif ",info," in line:
            self.log.header |= header_facts(line)

    def read(self, number: int, line: str) -> None:
        """Parses a line, which holds several messages if processes that share a file collide."""
        other_text, *pieces = MARKER.split(line.rstrip("\r\n"))
        if not pieces:
            self._split_lines.add_other_text(number, other_text)
        for piece in pieces:
            self._read(number, piece)

    def _read(self, number: int, piece: str) -> None:
        preamble = _PREAMBLE.match(piece)
        assert preamble
        text, stamp = piece[preamble.end() :], preamble[1]
        message = read_message(text)
        if isinstance(message, Execution | Creation) and self._is_mangled(message.record):
            message = Damaged(is_creation=isinstance(message, Creation))
        if isinstance(message, Header) and "version" in message.facts:
            self._end_process()
        self._damaged_last = None
        match message:
            case Header(facts):
                self.log.header |= facts
            case Diagnostic(declined):
                self.log.diagnostics += 1
                if declined:
                    self._requests.add(declined, number)
            case Compilation():
                self.log.creations += 1
            case Foreign(reason):
                self.log.left_out[reason].note(number)
                self.log.unfinished.clear()  # the application went on
            case Partition(partition, ms):
                self._count_partition(number, partition, ms, stamp)
            case Damaged():
                self._note_damage(number, piece, message)
            case Execution() | Creation():
                self._count_new(message, number, text, stamp)

    def _is_mangled(self, record: LoggedLine) -> bool:
        return self._reading_of(record) is Reading.MANGLED

    def _note_damage(self, number: int, text: str, damage: Damaged) -> None:
        self._damaged_last = self._split_lines.add_start(number, text, damage)
        if damage.is_creation:
            return
        self.log.unfinished.clear()  # the application went on
        if damage.untimed and not self.log.executions:  # it may be a log without times
            self._finder.add(self._finder.kind_of(damage.untimed.kind), number, 0.0)

    def _end_process(self) -> None:
        if last := self._damaged_last:
            last.is_last = bool(last.damage.untimed) or not ends_with_time(last.text)

    def _count_new(
        self, message: Execution | Creation, number: int, text: str, stamp: str | None
    ) -> None:
        event = self._call(message.record) if isinstance(message, Execution) else message
        if isinstance(message, Creation):
            self._created.add(message.record)
        body, _, _ = text.rpartition(",")
        if not body.rstrip().endswith(message.record.problem):
            # What follows its sizes may be the end of another process's line.
            self._split_lines.add_other_text(number, text.rpartition(message.record.problem)[2])
        elif len(self.known) < _MOST_REMEMBERED:
            self.known[body] = event
        if isinstance(event, _Call) and message.ms is None:
            self._tally(event.record, number, None)
            self._note_progress(event, number)
        else:
            self.count(event, number, message.ms or 0.0, stamp)

    def _call(self, record: LoggedLine) -> _Call:
        tally = self.log.executions.setdefault(record, Executions())
        calls_gemm = bool(_CALLS_GEMM.search(record.impl))
        kind = self._finder.kind_of(record.kind)
        is_gemm = record.primitive == "gemm_api"
        return _Call(record, kind, tally, is_gemm=is_gemm, calls_gemm=calls_gemm)

    def _tally(self, record: LoggedLine, number: int, ms: float | None) -> None:
        """Counts an execution apart from the calls around it."""
        if ms is None:
            once = Executions(Lines(1, [number]), untimed=1)
            self.log.untimed.merge(once.lines)
        else:
            once = Executions(Lines(1, [number]), total_ms=ms, min_ms=ms, first_ms=ms)
        self.log.executions.setdefault(record, Executions()).merge(once)

    def _note_progress(self, event: _Call, number: int) -> None:
        self._finder.add(event.kind, number, self._elapsed_ms)
        if not (unfinished := self.log.unfinished):
            return
        # Reorders prepare the tensors of a primitive that may have been created before them.
        if event.record.primitive == "reorder":
            unfinished.pop(event.record, None)
        else:
            unfinished.clear()

    def count(self, event: _Call | Creation, number: int, ms: float, stamp: str | None) -> None:
        self._damaged_last = None
        if self._requests.latest:
            self._requests.close_latest(event.record.primitive)
        if isinstance(event, _Call):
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

    def finish(self) -> None:
        self._end_process()
        log, unjoined = self.log, []
        for start, message in self._split_lines.joined(self.known):
            if message is None:
                unjoined.append(start)
            else:
                self._count_joined(start.line, message)
        for number, message in self._split_lines.ends_without_start():
            if message is None:
                log.lost.note(number)
            else:
                self._count_joined(number, message)
        has_times = any(tally.timed for tally in log.executions.values())
        for start in unjoined:
            self._count_damaged(start, has_times)
        log.lost.merge(self._split_lines.beyond_limit)
        log.declined = self._requests.never_granted([*self._created, *log.executions])
        log.steady = self._finder.finish()

    def _count_joined(self, number: int, message: Message) -> None:
        match message:
            case Execution(record, ms):
                self._tally(record, number, ms)
            case Creation(record, ms, is_nested):
                self._created.add(record)
                if not is_nested:
                    self.log.creations += 1
                    self.log.creation_ms += ms or 0.0
            case Partition():
                self.log.left_out["of graph partitions, split by other output"].note(number)
            case Foreign(reason):
                self.log.left_out[reason].note(number)

    def _count_damaged(self, start: Start, has_times: bool) -> None:
        log, damage = self.log, start.damage
        if damage.foreign:
            log.left_out[damage.foreign.reason].note(start.line)
        elif damage.is_creation and has_times:
            log.creations += 1  # the line of its execution tells the problem
        elif damage.untimed and not has_times and not self._is_mangled(damage.untimed):
            # No line has a time, so a filter took them off.
            if damage.is_creation:
                log.creations += 1
                log.unfinished[damage.untimed] = start.line
            else:
                self._tally(damage.untimed, start.line, None)
            log.open_ended.note(start.line)
        elif start.is_last:
            log.cut_short.note(start.line)
        else:
            log.lost.merge(Lines(1, [start.line]))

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
                is_inside = decimal(start) >= decimal(stamp)
            else:
                is_inside = inner_ms + primitive_ms <= ms * threads
            if not is_inside:
                break
            inner.append((primitive, primitive_ms))
            inner_ms += primitive_ms
        self._primitives.clear()
        self.log.unfinished.clear()
        self._elapsed_ms += ms - inner_ms
        self._finder.add(self._finder.kind_of(partition), number, self._elapsed_ms)
        tally.nested_ms += min(inner_ms, ms)
        if inner_ms > ms:  # they overlapped, and that part of their time counts only once
            for primitive, primitive_ms in inner:
                primitive.nested_ms += primitive_ms * (1 - ms / inner_ms)

    def _adopt_gemms(self, caller: _Call, ms: float, stamp: str | None) -> None:
        """Marks the gemm calls that ran inside a primitive as nested.

        A line is written when its call ends, so a primitive's gemm calls stand before it.
        """
        for tally, gemm_ms, gemm_stamp in reversed(self._gemms):
            if stamp and gemm_stamp:
                inside = decimal(gemm_stamp) >= decimal(stamp)
            else:
                inside = caller.calls_gemm
            if not inside or gemm_ms > ms:
                break
            tally.nested += 1
            tally.nested_ms += gemm_ms
            self._elapsed_ms -= gemm_ms
        self._gemms.clear()
