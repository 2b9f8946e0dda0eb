"""benchdnn's printed output: its `perf,` lines, and its lines of status."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from benchpy.model.errors import InputError
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.parsers.results import StoredRun, bare_run, targets_of

# Takes a repro line, and gives the driver, the canonical line and the name.
Identify = Callable[[str], tuple[str, str, str]]

_TEMPLATE = re.compile(r"(?:Output template|Template entries): (.*)")
_STATUS = re.compile(r"\d+:([A-Z_]+) (.*?)__REPRO: (.*)")
_DEFAULT = "perf,%engine%,%impl%,%name%,%prb%,%Gops%,{}%-time%,%-Gflops%,%0time%,%0Gflops%"
_NUMBER = r"[-+]?(?:[0-9.]+(?:e[-+]?\d+)?|nan|inf)"
_GROUPS = {"prb": "problem", "impl": "impl", "time": "min", "-time": "min", "0time": "mean"}
_STATUSES = {
    "PASSED": Status.PASSED,
    "MISTRUSTED": Status.MISTRUSTED,
    "FAILED": Status.FAILED,
    "UNTESTED_FAILED": Status.FAILED,
    "INVALID_ARGUMENTS": Status.INVALID,
    "UNIMPLEMENTED": Status.UNSUPPORTED,
    "SKIPPED": Status.SKIPPED,
    "LISTED": Status.LISTED,
}


def read_perf(path: Path, lines: Iterable[str], identify: Identify) -> StoredRun:
    """Lines of any other kind are passed over. Raises `InputError`."""
    stored = StoredRun(bare_run())
    # Output that was filtered for `perf,` has lost its template; these are the usual ones.
    patterns = [_pattern(_DEFAULT.format(creation)) for creation in ("%+ctime%,", "")]
    untimed: Result | None = None  # from a line of status, which a line of times may follow

    def add(repro: str, status: Status, reason: str = "") -> Result:
        driver, line, name = identify(repro)
        place = "benchdnn", "", None
        result = Result(len(stored.results), driver, line, *place, status, reason, name=name)
        stored.results.append(result)
        return result

    for number, whole in enumerate(lines, 1):
        line = whole.strip()
        try:
            if template := _TEMPLATE.fullmatch(line):
                patterns = [_pattern(template[1])]
            elif told := _STATUS.fullmatch(line):
                reason = re.sub(r"\(\d+ ms\)", "", told[2]).strip("() ")
                untimed = add(told[3], _STATUSES.get(told[1], Status.UNCHECKED), reason)
            elif found := next(filter(None, (p.fullmatch(line) for p in patterns)), None):
                fields = found.groupdict()
                if not untimed or untimed.problem != identify(fields["problem"])[1]:
                    untimed = add(fields["problem"], Status.UNCHECKED)
                _add_times(untimed, fields)
                untimed = None
            elif line.startswith("perf,") and not line.startswith("perf,engine,"):
                raise InputError("this line does not fit benchdnn's template")
        except (InputError, ValueError) as error:
            if whole.endswith("\n"):
                raise InputError(f"{path}:{number}: {error}") from None
            stored.warnings.append(f"{path}:{number}: the file is cut off in this line")
    if not stored.results:
        raise InputError(f"{path} holds neither benchpy's JSON Lines nor benchdnn's results")
    timed = any(result.time_ms for result in stored.results)
    stored.run |= {"targets": targets_of(stored.results), "timed": timed}
    stored.run["problems"] = len(stored.results)
    return stored


def _pattern(template: str) -> re.Pattern[str]:
    pieces, named = [], set[str]()
    for position, piece in enumerate(template.split("%")):
        if position % 2 == 0:
            pieces.append(re.escape(piece))
            continue
        is_number = re.search(r"(time|ops|freq|clocks|bytes|bw)$", piece)
        text = _NUMBER if is_number else "--.*" if piece == "prb" else ".*?"
        if (group := _GROUPS.get(piece)) and group not in named:
            named.add(group)
            text = f"(?P<{group}>{text})"
        pieces.append(text)
    if "problem" not in named or not named & {"min", "mean"}:
        raise InputError("the template needs %prb% and %-time% or %0time%, as benchdnn's default")
    return re.compile("".join(pieces))


def _add_times(result: Result, fields: dict[str, str]) -> None:
    times = {key: float(fields[key]) for key in ("min", "mean") if key in fields}
    result.impl = fields.get("impl", "")
    if all(0 < value < math.inf for value in times.values()):
        result.time_ms = {"min": min(times.values())} | times
    elif result.status is Status.UNCHECKED:
        result.status, result.reason = Status.SKIPPED, "benchdnn gave no time"
