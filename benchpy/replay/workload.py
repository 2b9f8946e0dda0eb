"""A log's executions as problems, the costliest first."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.result import Logged
from benchpy.model.wording import counted
from benchpy.parsers.log.lines import MARKER
from benchpy.parsers.log.reading import read_log
from benchpy.parsers.log.records import Executions, Lines, Log, LoggedLine
from benchpy.parsers.log.tensors import Mangled
from benchpy.parsers.log.window import WHOLE_LOG, Window
from benchpy.parsers.text_files import name_of, text_lines
from benchpy.replay.translation import reading_of, translate

_HOW_TO_RECORD = "record one with: ONEDNN_VERBOSE=1 python model.py > model.log"
HOW_TO_DUMP = (
    "a log cannot give graphs back: run the application with ONEDNN_GRAPH_DUMP=subgraph, "
    "and then `benchpy graph --batch FOLDER` on the folder with its dumps"
)


@dataclass(slots=True)
class LoggedProblem:
    """A problem, named after its first line and its count, and what the log says of it."""

    problem: Problem
    tally: Executions = field(default_factory=Executions)
    records: list[LoggedLine] = field(default_factory=list)  # the costliest first
    unfinished_line: int | None = None  # of a creation at the log's end that never executed
    declined_line: int | None = None  # where it was asked for, if it was never created

    @property
    def impl(self) -> str:
        return self.records[0].impl

    @property
    def count(self) -> int:
        return self.tally.lines.count

    @property
    def line(self) -> int:
        """The line where it first executes, or else where it is created or asked for."""
        if self.count:
            return self.tally.lines.numbers[0]
        return self.unfinished_line or self.declined_line or 0

    @property
    def mean_ms(self) -> float | None:
        return self.tally.total_ms / self.tally.timed if self.tally.timed else None

    @property
    def logged(self) -> Logged:
        return Logged(
            line=self.line,
            count=self.count,
            impl=self.impl,
            min_ms=self.tally.min_ms if self.tally.timed else None,
            mean_ms=self.mean_ms and round(self.mean_ms, 6),
            total_ms=round(self.tally.own_ms, 6),
        )


@dataclass
class Workload:
    name: str
    log: Log
    entries: list[LoggedProblem] = field(default_factory=list)
    assumed: Counter[str] = field(default_factory=Counter)  # the problems under each assumption
    substituted: Counter[str] = field(default_factory=Counter)  # and under each substitution

    def gaps(self, name: str) -> tuple[str, ...]:
        """The calls that were lost, as a clause of a verdict. It calls the log `name`."""
        if not (lost := self.log.lost).count:
            return ()
        calls = "1 call was" if lost.count == 1 else f"{lost.count:,} calls were"
        return (f"{calls} lost to cut or mangled lines in {name} ({lost})",)

    def omissions(self, name: str) -> tuple[str, ...]:
        """What else the log holds and its problems do not, as clauses of a verdict."""
        log, clauses = self.log, []
        if log.calls_outside_window:
            calls = counted(log.calls_outside_window, "call")
            clauses.append(f"--window {log.window} left out {calls}")
        for reason, lines in self._left_out():
            were = "was" if lines.count == 1 else "were"
            clauses.append(f"{counted(lines.count, 'line')} {reason} {were} left out of {name}")
        if count := sum(tally.lines.count for tally in log.partitions.values()):
            clauses.append(f"{name} shows only the primitives of {counted(count, 'graph call')}")
        if log.cut_short.count:
            clauses.append(f"{name} breaks off in {log.cut_short}")
        if count := log.open_ended.count:
            clauses.append(f"{name} has no times to show that {counted(count, 'line')} ended whole")
        for text, count in self.substituted.items():
            clauses.append(f"in {counted(count, 'problem')}, {text}")
        return tuple(clauses)

    def _left_out(self) -> list[tuple[str, Lines]]:
        return sorted(self.log.left_out.items(), key=lambda item: item[1].numbers)

    def left_out(self) -> list[str]:
        """A message for each kind of line that gave no problem, with the lines' numbers."""
        damaged = ("cut or mangled", self.log.lost), ("cut short at the end", self.log.cut_short)
        return [
            f"{self.name}: left out {counted(lines.count, 'line')} {reason}: {lines}"
            for reason, lines in (*damaged, *self._left_out())
            if lines.count
        ]

    def warnings(self) -> list[str]:
        """What was left out, and where a problem may not be what the application ran."""
        messages = self.left_out()
        if (untimed := self.log.untimed).count:
            messages.append(f"{self.name}: no time ends {untimed}; such a line counts as a call")
        for text, count in self.substituted.items():
            messages.append(f"{self.name}: in {counted(count, 'problem')}, {text}")
        if last := self.last_created:
            messages.append(f"{self.name}: {self.unfinished()}: {last.problem}")
        return messages

    @property
    def last_created(self) -> LoggedProblem | None:
        """The problem that the application was about to execute when its log ended."""
        entries = (entry for entry in self.entries if entry.unfinished_line)
        return max(entries, key=lambda entry: entry.unfinished_line or 0, default=None)

    def unfinished(self) -> str:
        """Tells of the creations that end the log, if there are any."""
        if not (last := self.last_created):
            return ""
        count = sum(1 for entry in self.entries if entry.unfinished_line)
        which = "a creation," if count == 1 else f"{count:,} creations, the last"
        return (
            f"the log ends with {which} in line {last.unfinished_line}, "
            "that no execution follows, as after a crash"
        )

    @property
    def declined(self) -> list[LoggedProblem]:
        return [entry for entry in self.entries if entry.declined_line]

    def costliest(self, count: int | None) -> list[LoggedProblem]:
        """The `count` costliest entries, and the last creation, which may be what crashed."""
        entries, last = self.entries[:count], self.last_created
        if last and not any(entry is last for entry in entries):
            entries.append(last)
        return entries


def is_log(path: Path) -> bool:
    """Whether a regular file has a verbose line anywhere. Looking into a pipe would empty it."""
    return os.path.isfile(path) and any(map(MARKER.search, text_lines(path)))


def log_lines(path: Path) -> Iterator[str]:
    return text_lines(path, keeps_line_ends=True)


def checked_log(lines: Iterable[str], window: Window = WHOLE_LOG) -> Log:
    """The log, in which a line is also damaged if its primitive's driver finds it so."""
    return read_log(lines, window, reading_of)


def read_workload(path: Path, window: Window = WHOLE_LOG) -> Workload:
    """Reads a log, or for `-` standard input. Raises `InputError` if it has nothing to replay."""
    return replayable_workload(name_of(path), checked_log(log_lines(path), window))


def replayable_workload(name: str, log: Log) -> Workload:
    workload = workload_of(name, log)
    if workload.entries:
        return workload
    cause = f"{name} has no execution of a CPU primitive; {_HOW_TO_RECORD}"
    if log.window != WHOLE_LOG:
        cause = (
            f"{name} has no execution of a CPU primitive within --window {log.window}; "
            f"it has {counted(log.line_count, 'line')}"
        )
    graphs = [HOW_TO_DUMP] if log.partitions else []
    raise InputError("\n".join([cause, *graphs, *workload.left_out()]))


def workload_of(name: str, log: Log) -> Workload:
    merged: dict[Problem, LoggedProblem] = {}
    assumed: defaultdict[str, set[Problem]] = defaultdict(set)
    substituted: defaultdict[str, set[Problem]] = defaultdict(set)
    # Where implementations share a problem, the costliest gives its name.
    executed = sorted(log.executions, key=lambda record: -log.executions[record].total_ms)
    for record in dict.fromkeys([*executed, *log.unfinished, *log.declined]):
        tally, created = log.executions.get(record), log.unfinished.get(record)
        declined = log.declined.get(record)
        lines = tally.lines if tally else Lines(1, [created or declined or 0])
        try:
            problem, call = translate(record)
        except InputError as error:
            is_lost = isinstance(error, Mangled) and not declined
            (log.lost if is_lost else log.left_out[str(error)]).merge(lines)
            continue
        if declined and problem in merged:
            continue
        entry = merged.setdefault(problem, LoggedProblem(problem))
        entry.records.append(record)
        entry.unfinished_line = created or entry.unfinished_line
        entry.declined_line = declined
        if tally:
            entry.tally.merge(tally)
        for text in call.assumed:
            assumed[text].add(problem)
        for text in call.substituted:
            substituted[text].add(problem)
    entries = sorted(merged.values(), key=lambda entry: (-entry.tally.own_ms, entry.line))
    _give_names(entries)
    return Workload(name, log, entries, _sizes(assumed), _sizes(substituted))


def _sizes(sets: Mapping[str, set[Problem]]) -> Counter[str]:
    return Counter({text: len(sets[text]) for text in sorted(sets)})


def _give_names(entries: Iterable[LoggedProblem]) -> None:
    in_line = Counter[int]()  # two processes that share a file can write into one line
    for entry in entries:
        in_line[entry.line] += 1
        label = f"line{entry.line}"
        if in_line[entry.line] > 1:
            label += f".{in_line[entry.line]}"
        # Calls inside a primitive are weighed with it, not a second time.
        entry.problem = entry.problem.replace(name=f"{label}*{entry.count - entry.tally.nested}")
