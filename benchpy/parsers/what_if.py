"""The values of --vary and --sweep."""

import re

from benchpy.model.errors import InputError
from benchpy.model.variant import Swept, Varied
from benchpy.parsers.values import COUNT, Kind
from benchpy.parsers.words import SWEPT_NAME

MAX_POINTS, MAX_SWEPT_PROBLEMS = 100_000, 1_000_000
SWEEP_LIMITS = f"a sweep has at most {MAX_POINTS:,} points and {MAX_SWEPT_PROBLEMS:,} problems"
_RANGE = re.compile(r"(?P<first>\d+)\.\.(?P<last>\d+)(?::(?P<times>x)?(?P<step>\d+))?")


class VariedKind(Kind[Varied]):
    usage = "OPTION=A,B"

    def parse(self, text: str) -> Varied:
        option, equals, written = text.strip().removeprefix("--").partition("=")
        if not (option and equals):
            raise InputError("expected an option and its values, as in dt=f32,bf16")
        values = tuple(value.strip() for value in written.split(","))
        if not any(values):
            raise InputError(f"{option} has no values")
        if twice := next((value for value in values if values.count(value) > 1), None):
            raise InputError(f"{twice} is given twice")
        if values.count("") > 1:
            raise InputError("the default, which an empty value stands for, is given twice")
        return Varied(option, values)


class SweptKind(Kind[Swept]):
    usage = "NAME=FIRST..LAST[:STEP|:xFACTOR]"

    def parse(self, text: str) -> Swept:
        name, equals, written = text.strip().partition("=")
        if not (equals and re.fullmatch(SWEPT_NAME, name)):
            raise InputError("expected a name and its values, as in M=1..4096:x2")
        values: set[int] = set()
        for entry in written.split(","):
            values.update(_values(entry.strip()))
            if len(values) > MAX_POINTS:
                raise InputError(SWEEP_LIMITS)
        return Swept(name, tuple(sorted(values)))


def _values(entry: str) -> list[int]:
    if entry.isdecimal():
        return [COUNT.parse(entry)]
    if not (found := _RANGE.fullmatch(entry)):
        raise InputError(
            f"'{entry}' is no whole number, and no range such as 1..64, 8..512:8 or 1..4096:x2"
        )
    first, last = COUNT.parse(found["first"]), COUNT.parse(found["last"])
    step = COUNT.parse(found["step"] or "1")
    if last < first:
        raise InputError(f"the range {entry} ends before it starts")
    if found["times"]:
        return _multiples(entry, first, last, step)
    if not step:
        raise InputError(f"the range {entry} needs a step of at least 1")
    if (last - first) // step >= MAX_POINTS:
        raise InputError(SWEEP_LIMITS)
    return list(range(first, last + 1, step))


def _multiples(entry: str, first: int, last: int, factor: int) -> list[int]:
    if first < 1 or factor < 2:
        raise InputError(
            f"the range {entry} needs a start of at least 1 and a factor of at least 2"
        )
    values = [first]
    while values[-1] * factor <= last:
        values.append(values[-1] * factor)
    return values
