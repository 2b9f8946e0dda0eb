"""Finds where an application has settled into repeating itself, in one reading of its log.

A stretch is a run of calls of which none is new. The steady state is the whole passes of the
last long stretch. A log does not mark passes, but some call comes at even distances.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from benchpy.parsers.log.window import Window

_LEAST_SHARE_OF_LOG = 0.1
_LEAST_SHARE_OF_STRETCH = 0.4
_LEAST_EVENNESS = 0.8  # the shortest distance between two calls, over the mean distance
_LEAST_PAUSE = 1.8  # a distance so many times the shortest holds other passes, such as a prompt


class SteadyState(NamedTuple):
    window: Window
    passes: int
    length: int  # in calls
    total_ms: float
    calls_per_pass: Mapping[Hashable, float]


@dataclass(slots=True)
class _Moment:
    """Where the log stands after one call."""

    position: int
    line: int
    elapsed_ms: float


@dataclass(slots=True)
class _Recurrence:
    """The calls of one kind in the current stretch."""

    before_first: _Moment
    first: _Moment
    least_distance: int
    next_distance: float = math.inf  # the least of those that are greater
    count: int = 1

    def add(self, distance: int) -> None:
        self.count += 1
        if distance < self.least_distance:
            self.least_distance, self.next_distance = distance, self.least_distance
        elif self.least_distance < distance < self.next_distance:
            self.next_distance = distance

    @property
    def is_regular(self) -> bool:
        """Whether the calls keep one distance, apart from long pauses.

        A layer's calls do not: the model's first and last calls delay some of them a little.
        """
        return self.next_distance >= _LEAST_PAUSE * self.least_distance


@dataclass(slots=True)
class CallKind:
    """What the finder knows of one kind of call. Whoever keeps it saves a look-up for each line."""

    key: Hashable
    last: _Moment | None = None
    recurrence: _Recurrence | None = None  # in the current stretch


class _Passes(NamedTuple):
    """The whole passes that one kind of call marks."""

    number: int
    distance: int
    first_line: int
    start: _Moment  # the call before them
    end: _Moment

    @property
    def length(self) -> int:
        return self.end.position - self.start.position


class SteadyStateFinder:
    """Follows the calls of a log. Its memory grows with their kinds, and not their number."""

    def __init__(self) -> None:
        self._now = self._stretch_start = _Moment(0, 0, 0.0)
        self._kinds: dict[Hashable, CallKind] = {}
        self._stretch: list[tuple[CallKind, _Recurrence]] = []
        self._found: list[SteadyState] = []

    def kind_of(self, key: Hashable) -> CallKind:
        return self._kinds.setdefault(key, CallKind(key))

    def add(self, kind: CallKind, line: int, elapsed_ms: float) -> None:
        """Notes a call. `elapsed_ms` is the time of all calls so far, with this one."""
        now = _Moment(self._now.position + 1, line, elapsed_ms)
        if previous := kind.last:
            distance = now.position - previous.position
            if recurrence := kind.recurrence:
                recurrence.add(distance)
            else:
                kind.recurrence = _Recurrence(self._now, now, distance)
                self._stretch.append((kind, kind.recurrence))
        else:
            self._end_stretch()
            self._stretch_start = now
        kind.last = self._now = now

    def finish(self) -> SteadyState | None:
        self._end_stretch()
        return self._found[-1] if self._found else None

    def _end_stretch(self) -> None:
        if passes := self._passes():
            calls_in_pass = passes.length / passes.number
            share = calls_in_pass / (self._now.position - self._stretch_start.position)
            steady = SteadyState(
                window=Window(passes.first_line, passes.end.line),
                passes=passes.number,
                length=passes.length,
                total_ms=max(0.0, passes.end.elapsed_ms - passes.start.elapsed_ms),
                calls_per_pass={kind.key: each.count * share for kind, each in self._stretch},
            )
            self._found.append(steady)
        least = _LEAST_SHARE_OF_LOG * self._now.position
        self._found = [steady for steady in self._found if steady.length >= least]
        for kind, _ in self._stretch:
            kind.recurrence = None
        self._stretch = []

    def _passes(self) -> _Passes | None:
        """The stretch's passes, by its quickest regular rhythm, or else its slowest even one."""
        least_length = _LEAST_SHARE_OF_STRETCH * (self._now.position - self._stretch_start.position)
        even, regular = [], []
        for kind, recurrence in self._stretch:
            passes = self._marked_by(recurrence, kind.last or recurrence.first)
            is_even = passes.number * passes.distance >= _LEAST_EVENNESS * passes.length
            if is_even and passes.length >= least_length:
                even.append(passes)
                if recurrence.is_regular:
                    regular.append(passes)
        if regular:
            return max(regular, key=lambda p: (-p.distance, p.length, p.end.position))
        return max(even, key=lambda p: (p.distance, p.length, p.end.position), default=None)

    def _marked_by(self, recurrence: _Recurrence, last: _Moment) -> _Passes:
        first, distance = recurrence.first, recurrence.least_distance
        opens_each_pass = self._now.position - last.position + 1 == distance
        if opens_each_pass:
            return _Passes(
                recurrence.count, distance, first.line, recurrence.before_first, self._now
            )
        start = self._stretch_start
        closes_each_pass = first.position - start.position == distance
        if closes_each_pass:
            return _Passes(recurrence.count, distance, start.line + 1, start, last)
        return _Passes(recurrence.count - 1, distance, first.line + 1, first, last)
