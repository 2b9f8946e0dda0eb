"""A log's executions as problems, the costliest first."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from benchpy.drivers import driver_summaries, get_driver
from benchpy.drivers.common.base import Driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.wording import counted
from benchpy.parsers.log_records import Executions, Lines, Log, LoggedLine
from benchpy.parsers.log_window import WHOLE_LOG
from benchpy.parsers.logged_attributes import attribute_options
from benchpy.parsers.logged_call import LoggedCall
from benchpy.parsers.text_files import name_of, text_lines
from benchpy.parsers.verbose import MARKER, read_log
from benchpy.parsers.verbose_tensors import MANGLED

ANY_TAG = "--allow-enum-tags-only=false"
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

    @property
    def impl(self) -> str:
        return self.records[0].impl

    @property
    def count(self) -> int:
        return self.tally.lines.count

    @property
    def line(self) -> int:
        """The line where it first executes, or else where it is created."""
        return self.tally.lines.numbers[0] if self.count else self.unfinished_line or 0

    @property
    def min_ms(self) -> float | None:
        return self.tally.min_ms if self.tally.timed else None

    @property
    def mean_ms(self) -> float | None:
        return self.tally.total_ms / self.tally.timed if self.tally.timed else None


@dataclass
class Workload:
    name: str
    log: Log
    entries: list[LoggedProblem] = field(default_factory=list)
    assumed: Counter[str] = field(default_factory=Counter)  # the problems under each assumption
    substituted: Counter[str] = field(default_factory=Counter)  # and under each substitution

    def left_out(self) -> list[str]:
        return [
            f"{self.name}: left out {counted(lines.count, 'line')} {reason}: {lines}"
            for reason, lines in sorted(self.log.left_out.items(), key=lambda r: r[1].numbers)
        ]

    def warnings(self) -> list[str]:
        """What was left out, and where a problem may not be what the application ran."""
        messages = self.left_out()
        if (untimed := self.log.untimed).count:
            messages.append(
                f"{self.name}: no time ends {untimed}; such a line counts as a call, "
                "and if it was cut its last size may be wrong"
            )
        for text, count in self.substituted.items():
            messages.append(f"{self.name}: in {counted(count, 'problem')}, {text}")
        if unfinished := self.unfinished():
            messages.append(f"{self.name}: {unfinished}: {self.last_created_line()}")
        return messages

    @property
    def last_created(self) -> LoggedProblem | None:
        """The problem that the application was about to execute when its log ended."""
        entries = (entry for entry in self.entries if entry.unfinished_line)
        return max(entries, key=lambda entry: entry.unfinished_line or 0, default=None)

    def last_created_line(self) -> str:
        return str(self.last_created.problem) if self.last_created else ""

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

    def costliest(self, count: int | None) -> list[LoggedProblem]:
        """The `count` costliest entries, and the last creation, which may be what crashed."""
        entries, last = self.entries[:count], self.last_created
        if last and not any(entry is last for entry in entries):
            entries.append(last)
        return entries


def is_log(path: Path) -> bool:
    """Whether a regular file has a verbose line anywhere. Looking into a pipe would empty it."""
    return os.path.isfile(path) and any(map(MARKER.search, text_lines(path)))


def read_workload(path: Path) -> Workload:
    """Reads a log, or for `-` standard input. Raises `InputError` if it has nothing to replay."""
    return replayable_workload(name_of(path), read_log(text_lines(path)))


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
    for record in dict.fromkeys([*executed, *log.unfinished]):
        tally, created = log.executions.get(record), log.unfinished.get(record)
        if not created and not (tally and tally.lines.count):
            continue  # its only line had no usable time
        try:
            problem, call = translate(record)
        except InputError as error:
            lines = tally.lines if tally else Lines(1, [log.unfinished[record]])
            log.left_out[str(error)].merge(lines)
            continue
        entry = merged.setdefault(problem, LoggedProblem(problem))
        entry.records.append(record)
        entry.unfinished_line = created or entry.unfinished_line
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


@cache
def _drivers_by_log_name() -> dict[str, Driver]:
    drivers = map(get_driver, driver_summaries())
    return {name: driver for driver in drivers for name in driver.log_names}


def driver_of(record: LoggedLine) -> str:
    """The name of a record's driver, or the log's own name for a primitive that has none."""
    primitive = record.primitive.removesuffix("_v2")
    driver = _drivers_by_log_name().get(primitive)
    return driver.name if driver else primitive


def translate(record: LoggedLine) -> tuple[Problem, LoggedCall]:
    """The problem of a record, and the call with its assumptions.

    The text of an `InputError` completes a sentence that starts "left out 2 lines".
    """
    primitive = record.primitive.removesuffix("_v2")
    if not (driver := _drivers_by_log_name().get(primitive)):
        raise InputError(f"of the primitive '{primitive[:40]}', which has no driver")
    if "*" in record.problem:
        raise InputError("with run-time sizes, which this version of oneDNN does not log")
    call = LoggedCall(record)
    try:
        values = {option.name: text for option, text in driver.from_log(call).items()}
        if driver.attribute_options:
            values |= attribute_options(call)
    except (ValueError, TypeError, IndexError):  # a field with too few parts, or too many
        raise InputError(MANGLED) from None
    words = [f"--{driver.name}", *(f"--{name}={text}" for name, text in values.items() if text)]
    if any(len(word.split()) != 1 for word in (*words, call.descriptor)):
        raise InputError(MANGLED)
    try:
        try:
            problem = driver.problem(" ".join([*words, call.descriptor]))
        except InputError:  # the library also picks layouts that its enumeration lacks
            problem = driver.problem(" ".join([*words, ANY_TAG, call.descriptor]))
    except InputError as error:
        raise InputError(f"that {driver.name} cannot read ({error})") from None
    return problem, call
