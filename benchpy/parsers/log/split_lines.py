"""Puts together the lines of a verbose log that other output has split.

An application's own output can land within a line, processes that share a file cut into each
other's lines, and a terminal wraps them. No call is lost then: the start of the line is a damaged
message, and its end comes later. Whatever cannot be put together again is a loss.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto

from benchpy.parsers.log.lines import (
    PREAMBLE,
    TIME,
    Creation,
    Damaged,
    Execution,
    Foreign,
    Message,
    Partition,
    read_message,
)
from benchpy.parsers.log.records import Lines, LoggedLine

MAX_PIECES = 100_000  # further ones count as lost
_LONGEST_PIECE = 4000  # characters
_MOST_WRAPPED_LINES = 30
_FARTHEST_END = 2000  # lines from its start; a pipe's buffer holds a few hundred
_ENDS_TRIED = 3
_MOST_FAILED_SEARCHES = 1000  # each takes milliseconds, and by then the log has lost calls anyway
_PREAMBLE = re.compile(PREAMBLE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_START_OF_OUTPUT = re.compile(rf"[A-Za-z\[]|{_DATE.pattern}")
_ONLY_IN_VERBOSE_LINES = re.compile(
    r"exec,cpu,|:blocked:|:f0[ ,]|,attr-[a-z]|,alg:[a-z]|,,\d+x[\dx:]+,"
    r"|_iw\d+ow\d| beta:[-\d]|flags:[A-Z]*,|axis:\d+,"
)


class Reading(IntEnum):
    """How well a record can be made a problem."""

    MANGLED = auto()
    PLAUSIBLE = auto()  # it has words that benchpy does not know, or cannot be a problem
    EXACT = auto()


@dataclass(slots=True)
class Start:
    """A damaged message, which may be the start of a split line."""

    line: int
    text: str  # after the marker
    damage: Damaged
    next_end: int  # the index of the first end that may be its own
    wrapped: list[str] = field(default_factory=list)  # the unmarked lines that follow at once
    is_last: bool = False  # it was the last that its process wrote, and has no time


@dataclass(slots=True)
class _End:
    """Text that ends with a time, and is no whole message."""

    line: int
    text: str
    is_alone: bool  # no damaged message stands before it in its line
    is_used: bool = False


class SplitLines:
    """Collects the pieces while a log is read, and joins them once its whole lines are known."""

    def __init__(self, reading_of: Callable[[LoggedLine], Reading]):
        self._reading_of = reading_of
        self._starts: list[Start] = []
        self._ends: list[_End] = []
        self._failed_searches = 0
        self.beyond_limit = Lines()

    def add_start(self, line: int, text: str, damage: Damaged) -> Start | None:
        if len(self._starts) == MAX_PIECES:
            if not damage.foreign and not damage.is_creation:
                self.beyond_limit.note(line)
            return None
        self._starts.append(Start(line, text[:_LONGEST_PIECE], damage, len(self._ends)))
        if ends_with_time(text) and not damage.untimed:
            self._ends.append(_End(line, text[-_LONGEST_PIECE:], is_alone=False))
        return self._starts[-1]

    def add_other_text(self, line: int, text: str) -> None:
        """Takes text that is no message. Most of it is the application's own."""
        is_awaited = False
        if self._starts:
            start = self._starts[-1]
            is_awaited = line - start.line <= _FARTHEST_END
            if line == start.line + len(start.wrapped) + 1 <= start.line + _MOST_WRAPPED_LINES:
                start.wrapped.append(text[:_LONGEST_PIECE])
        if not ends_with_time(text):
            return
        is_verbose = _ONLY_IN_VERBOSE_LINES.search(text)
        if len(self._ends) < MAX_PIECES and (is_verbose or is_awaited):
            self._ends.append(_End(line, text[-_LONGEST_PIECE:], is_alone=True))
        elif is_verbose:
            self.beyond_limit.note(line)

    def joined(self, whole: Iterable[str]) -> Iterator[tuple[Start, Message | None]]:
        """Each start, with its message if that can be restored.

        `whole` has the texts of the log's undamaged messages, less their times.
        """
        known = list(whole)
        for start in self._starts:
            message = self._unwrapped(start, Reading.EXACT) or self._with_an_end(start, known)
            yield start, message or self._unwrapped(start, Reading.PLAUSIBLE)

    def ends_without_start(self) -> Iterator[tuple[int, Message | None]]:
        """The ends that `joined` left over, each with its message if only the marker is lost."""
        for end in self._ends:
            if end.is_alone and not end.is_used and _ONLY_IN_VERBOSE_LINES.search(end.text):
                _, operation, rest = end.text.partition("exec,cpu,")
                yield end.line, self._call_in(operation + rest, Reading.PLAUSIBLE)

    def _unwrapped(self, start: Start, least: Reading) -> Message | None:
        for count in range(1, len(start.wrapped) + 1):
            for separator in ("", " "):  # wrapping between words drops the blank
                text = separator.join([start.text, *start.wrapped[:count]])
                is_whole = ends_with_time(text) or text.endswith(",")
                if is_whole and (message := self._call_in(text, least)):
                    for end in self._ends[start.next_end : start.next_end + count + 1]:
                        end.is_used |= start.line < end.line <= start.line + count
                    return message
        return None

    def _with_an_end(self, start: Start, known: Sequence[str]) -> Message | None:
        near = self._ends[start.next_end : start.next_end + _MOST_WRAPPED_LINES]
        free = [end for end in near if not end.is_used and end.line - start.line <= _FARTHEST_END]
        if not free or self._failed_searches == _MOST_FAILED_SEARCHES:
            return None
        for end in free[:_ENDS_TRIED]:
            if message := self._joined(start, end, known):
                end.is_used = True
                return message
        self._failed_searches += 1
        return None

    def _joined(self, start: Start, end: _End, known: Sequence[str]) -> Message | None:
        if end.is_alone and (message := self._call_in(start.text + end.text, Reading.EXACT)):
            return message
        if text := max(_known_lines(start, end, known), key=len, default=""):
            return read_message(text)
        if not end.is_alone:
            return None
        message = self._without_other_output(start, end)
        return message or self._call_in(start.text + end.text, Reading.PLAUSIBLE)

    def _without_other_output(self, start: Start, end: _End) -> Message | None:
        """Takes as little as possible off the start, where the application's output follows it."""
        date = _DATE.search(start.text)
        for length in range(date.start() if date else len(start.text) - 1, -1, -1):
            kept, dropped = start.text[:length], start.text[length:]
            if message := self._call_in(kept + end.text, Reading.EXACT):
                # Output such as "12:30 done" may have added its digits to a number.
                is_unclear = kept[-1:].isdigit() and not _START_OF_OUTPUT.match(dropped)
                return None if is_unclear else message
        return None

    def _call_in(self, text: str, least: Reading) -> Message | None:
        message = read_message(without_preamble(text))
        if isinstance(message, Execution | Creation):
            return message if self._reading_of(message.record) >= least else None
        return message if isinstance(message, Partition | Foreign) else None


def _known_lines(start: Start, end: _End, known: Sequence[str]) -> Iterator[str]:
    """The whole lines that begin as the start does, and go on as the end does."""
    head = without_preamble(start.text)
    tail, _, time = end.text.rpartition(",")
    for text in known:
        half = len(text) // 2
        if not head.startswith(text[:half]) and not tail.endswith(text[half:]):
            continue
        differing = (i for i, (a, b) in enumerate(zip(head, text, strict=False)) if a != b)
        rest = text[next(differing, len(head)) :]
        # With nothing of the line in it, any number after a comma would pass for its end.
        is_mere_number = end.is_alone and tail and not rest and not tail.endswith(text[-1])
        if tail.endswith(rest) and not is_mere_number:
            yield f"{text},{time}"


def without_preamble(text: str) -> str:
    preamble = _PREAMBLE.match(text)
    return text[preamble.end() :] if preamble else text


def ends_with_time(text: str) -> bool:
    _, comma, last = text.rpartition(",")
    return bool(comma and TIME.fullmatch(last.rstrip()))
