"""benchdnn's printed output: its lines of status, its `perf,` lines and its closing counts."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from benchpy.model.errors import InputError
from benchpy.model.outcome import Timing
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo, targets_of
from benchpy.model.status import FAILURES, Status
from benchpy.model.wording import counted
from benchpy.store.benchdnn_lines import (
    Subject,
    drivers_with_columns,
    subject_of_columns,
    subject_of_repro,
)
from benchpy.store.stored_run import StoredRun, entries_of

# As in logs, a line may stand behind any prefix, such as a CI system's timestamp.
_PREFIX = r"(?:.*?\s)??"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CTEST_NUMBER = re.compile(r"(?:^|\s)(\d{1,5}): ")
_TEMPLATE = re.compile(r"(?:Output template|Template entries): (.*)")
_STATUS = re.compile(
    r"(?:^|\s)(?P<number>\d+):(?P<word>[A-Z_]+) (?P<why>.*?)__REPRO: (?P<repro>.*)"
)
_PERF = re.compile(r"(?:^|\s)perf,(engine,)?")
_CLOSING = re.compile(r"(?:^|\s)(tests:\d+ passed:\d+.*)")
_SUMMARY_OF_FAILURES = "= Failed cases summary"
_DEFAULT = "perf,%engine%,%impl%,%name%,%prb%,%Gops%,{}%-time%,%-Gflops%,%0time%,%0Gflops%"
_NUMBER = r"[-+]?(?:[0-9.]+(?:e[-+]?\d+)?|nan|inf)"
_TIMES = {"time": "min", "-time": "min", "0time": "mean"}
_TEXTS = {"prb": "--.*", "name": ".*?", "desc": r"\S*?", "attr": "[^,]*"}
_STATUSES = {
    "PASSED": Status.PASSED,
    "MISTRUSTED": Status.MISTRUSTED,
    "EXECUTED": Status.UNCHECKED,
    "INITIALIZED": Status.UNCHECKED,
    "INVALID_ARGUMENTS": Status.INVALID,
    "UNIMPLEMENTED": Status.UNSUPPORTED,
    "DEFERRED": Status.UNSUPPORTED,
    "SKIPPED": Status.SKIPPED,
    "LISTED": Status.LISTED,
}  # any other word is a failure


class _Template:
    """Reads the lines that a --perf-template printed."""

    def __init__(self, text: str):
        pieces, self.fields = [], list[str]()
        for position, piece in enumerate(text.split("%")):
            pieces.append(self._field(piece) if position % 2 else re.escape(piece))
        self.pattern = re.compile(_PREFIX + "".join(pieces))
        others = ("engine", "impl", "name", "attr", "desc", *_TIMES.values())
        self.drivers = drivers_with_columns(tuple(f for f in self.fields if f not in others))
        is_csv = self.drivers and {"impl", "attr", "desc"} <= set(self.fields)
        if not ("prb" in self.fields or is_csv) or not {"min", "mean"} & set(self.fields):
            raise InputError("the template must be def or csv, or have %prb% and %-time%")

    def _field(self, piece: str) -> str:
        is_number = re.search(r"(time|ops|freq|clocks|bytes|bw)$", piece)
        name = _TIMES.get(piece, "" if is_number else piece)
        text = _NUMBER if is_number else _TEXTS.get(piece, ".*?")
        if not name.isidentifier() or name in self.fields:
            return text
        self.fields.append(name)
        return f"(?P<{name}>{text})"

    def subject(self, fields: dict[str, str]) -> Subject:
        if "prb" in fields:
            return subject_of_repro(fields["prb"])
        return subject_of_columns(self.drivers, fields)


@dataclass
class _Process:
    """What one benchdnn has printed since its last closing line."""

    # Output that was filtered for `perf,` has lost its template; these are the usual ones.
    templates: list[_Template] | None = None
    statuses: Counter[Status] = field(default_factory=Counter)
    untimed: int | None = None  # the result of a line of status, which a line of times may follow
    last_number: int = 0  # of a line of status
    is_in_summary: bool = False


def is_benchdnn_line(line: str) -> bool:
    return "__REPRO: " in line or ("perf," in line and _PERF.search(line) is not None)


def read_benchdnn_output(name: str, lines: Iterable[str]) -> StoredRun:
    """Lines of any other kind are passed over. Raises `InputError`."""
    reader, warnings = _Reader(), []
    for number, line in enumerate(lines, 1):
        try:
            reader.read(_COLOUR.sub("", line).strip())
        except (InputError, ValueError) as error:
            if line.endswith("\n"):
                raise InputError(f"{name}:{number}: {error}") from None
            warnings.append(f"{name}:{number}: the file is cut off in this line")
    results = reader.results
    if not results:
        raise InputError(f"{name} holds neither benchpy's JSON Lines nor benchdnn's results")
    is_open = any(process.statuses for process in reader.processes.values())
    # Only times are left when output is filtered, and then no closing line is no sign of a crash.
    may_be_cut = is_open and reader.has_only_times and not warnings
    if may_be_cut:
        warnings.append(f"{name} has no closing `tests:` line, so it may not be whole")
    if reader.has_columns:
        warnings.append(f"{name}: the csv template leaves out options such as --bia-dt and --alpha")
    ended_early = (is_open and not may_be_cut) or reader.was_restarted
    info = RunInfo(
        targets=targets_of(results),
        problems=len(results),
        timed=any(result.time_ms for result in results),
        fail_on=(Status.UNSUPPORTED,),  # as benchdnn counts UNIMPLEMENTED
        may_skip_all=True,
        gaps=("benchdnn ended early, before its closing `tests:` line",) if ended_early else (),
    )
    return StoredRun(name, info, entries_of(results), warnings=warnings, may_be_cut=may_be_cut)


class _Reader:
    def __init__(self) -> None:
        self.results: list[Result] = []
        # By ctest's number, since it mixes the lines of the tests that it runs side by side.
        self.processes: defaultdict[str, _Process] = defaultdict(_Process)
        self.has_only_times, self.has_columns, self.was_restarted = True, False, False
        self._usual = [_Template(_DEFAULT.format(creation)) for creation in ("%+ctime%,", "")]

    def read(self, line: str) -> None:
        numbered = _CTEST_NUMBER.search(line[:60])
        key = numbered[1] if numbered else ""
        process = self.processes[key]
        if template := _TEMPLATE.search(line):
            process.templates = [_Template(template[1])]
        elif not self._read_times(line, process) and line:
            self.has_only_times = False
            if closing := _CLOSING.search(line):
                _check_counts(closing[1], self.processes.pop(key).statuses)
            elif _SUMMARY_OF_FAILURES in line:
                process.is_in_summary = True
            elif (told := _STATUS.search(line)) and not process.is_in_summary:
                self._read_status(told, process)

    def _read_status(self, told: re.Match[str], process: _Process) -> None:
        if int(told["number"]) < process.last_number:
            # The numbers start again, so the earlier process never closed.
            self.was_restarted = True
            process.statuses.clear()
        process.last_number = int(told["number"])
        reason = re.sub(r"\(\d+ ms\)", "", told["why"]).strip("() ")
        status = _STATUSES.get(told["word"], Status.FAILED)
        process.untimed = self._add(subject_of_repro(told["repro"]), status, reason, process)

    def _read_times(self, line: str, process: _Process) -> bool:
        """Returns whether the line belongs to the report of times."""
        for template in process.templates or self._usual:
            if found := template.pattern.fullmatch(line):
                self._add_times(template, found.groupdict(), process)
                return True
        if (perf := _PERF.search(line)) and not perf[1]:
            raise InputError("this line does not fit benchdnn's template")
        return perf is not None

    def _add_times(self, template: _Template, fields: dict[str, str], process: _Process) -> None:
        subject, index, process.untimed = template.subject(fields), process.untimed, None
        self.has_columns |= "prb" not in fields
        if index is None or ("prb" in fields and self.results[index].problem != subject.line):
            index = self._add(subject, Status.UNCHECKED, "", process)
        result = replace(self.results[index], impl=fields.get("impl", ""))
        times = {key: float(fields[key]) for key in ("min", "mean") if key in fields}
        if all(0 < value < math.inf for value in times.values()):
            result = replace(result, time_ms=Timing(min(times.values()), mean=times.get("mean")))
        elif result.status is Status.UNCHECKED:
            result = replace(result, status=Status.SKIPPED, reason="benchdnn gave no time")
        self.results[index] = result

    def _add(self, subject: Subject, status: Status, reason: str, process: _Process) -> int:
        result = Result(
            status=status,
            reason=reason,
            index=len(self.results),
            driver=subject.driver,
            problem=subject.line,
            name=subject.name,
            lib="benchdnn",
            isa="",
            threads=None,
        )
        self.results.append(result)
        process.statuses[status] += 1
        return result.index


def _check_counts(closing: str, statuses: Counter[Status]) -> None:
    """Raises `InputError` unless the results that were read are those that benchdnn counted."""
    told = {word: int(count) for word, count in re.findall(r"(\w+):(\d+)", closing)}
    failed = sum(statuses[status] for status in FAILURES)
    # Old versions could be told not to count UNIMPLEMENTED as failed.
    fits = failed <= told.get("failed", failed) <= failed + statuses[Status.UNSUPPORTED]
    if told["tests"] != statuses.total() or not fits:
        raise InputError(
            f"benchdnn counts `{closing}`, but the lines before it hold "
            f"{counted(statuses.total(), 'result')}, of which {failed:,} failed"
        )
