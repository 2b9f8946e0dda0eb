"""A log's executions as problems, the costliest first."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from benchpy.drivers import driver_summaries, get_driver
from benchpy.drivers.common.base import Driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.wording import counted
from benchpy.parsers.logged_attributes import attribute_options
from benchpy.parsers.logged_call import LoggedCall
from benchpy.parsers.text_files import name_of, text_lines
from benchpy.parsers.verbose import MANGLED, MARKER, Executions, Lines, Log, LoggedLine, read_log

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
    tally: Executions
    impl: str

    @property
    def count(self) -> int:
        return self.tally.lines.count

    @property
    def mean_ms(self) -> float:
        return self.tally.total_ms / self.count


@dataclass
class Workload:
    name: str
    log: Log
    entries: list[LoggedProblem] = field(default_factory=list)
    assumed: Counter[str] = field(default_factory=Counter)  # the problems under each assumption

    def left_out(self) -> list[str]:
        return [
            f"{self.name}: left out {counted(lines.count, 'line')} {reason}: {lines}"
            for reason, lines in sorted(self.log.left_out.items(), key=lambda r: r[1].numbers)
        ]


def is_log(path: Path) -> bool:
    """Whether a file has a verbose line, however far down. Looking would empty a pipe."""
    return os.path.isfile(path) and any(map(MARKER.search, text_lines(path)))


def read_workload(path: Path) -> Workload:
    """`-` is standard input. Raises `InputError` if there is nothing to replay."""
    name = name_of(path)
    workload = workload_of(name, read_log(text_lines(path)))
    if not workload.entries:
        cause = f"{name} has no execution of a CPU primitive; {_HOW_TO_RECORD}"
        graphs = [HOW_TO_DUMP] if workload.log.partitions else []
        raise InputError("\n".join([cause, *graphs, *workload.left_out()]))
    return workload


def workload_of(name: str, log: Log) -> Workload:
    workload = Workload(name, log)
    merged: dict[Problem, LoggedProblem] = {}
    assumed: defaultdict[str, set[Problem]] = defaultdict(set)
    # Where implementations share a problem, the costliest gives its name.
    for record, tally in sorted(log.executions.items(), key=lambda item: -item[1].total_ms):
        try:
            problem, assumptions = translate(record)
        except InputError as error:
            log.left_out.setdefault(str(error), Lines()).merge(tally.lines)
            continue
        merged.setdefault(problem, LoggedProblem(problem, Executions(), record.impl)).tally.merge(
            tally
        )
        for assumption in assumptions:
            assumed[assumption].add(problem)
    workload.assumed.update({text: len(problems) for text, problems in assumed.items()})
    workload.entries = sorted(
        merged.values(), key=lambda entry: (-entry.tally.own_ms, entry.tally.lines.numbers)
    )
    for entry in workload.entries:
        problem, label = entry.problem, f"line{entry.tally.lines.numbers[0]}"
        # Calls inside a primitive are weighed with it, not a second time.
        label += f"*{entry.count - entry.tally.nested}"
        entry.problem = problem.replace(name=label)
    return workload


@cache
def _drivers_by_log_name() -> dict[str, Driver]:
    drivers = map(get_driver, driver_summaries())
    return {name: driver for driver in drivers for name in driver.log_names}


def driver_of(record: LoggedLine) -> str:
    """The name of a record's driver, or the log's own name for a primitive that has none."""
    primitive = record.primitive.removesuffix("_v2")
    driver = _drivers_by_log_name().get(primitive)
    return driver.name if driver else primitive


def translate(record: LoggedLine) -> tuple[Problem, set[str]]:
    """The problem, and what had to be assumed. An `InputError` completes "left out 2 lines"."""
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
    return problem, call.assumed
