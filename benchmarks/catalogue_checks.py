"""Reads files of the catalogue of known bugs, and checks that their entries make sense."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from benchpy.drivers import get_driver
from benchpy.known_bugs.catalogue import FILL, OTHERS, SHAPE, Bug, BugCase, BugClass
from benchpy.model.errors import InputError, suggest
from benchpy.model.fault import FaultKind
from benchpy.model.isas import ISAS

# These say nothing about the library, so no bug of the library has them.
_FOREIGN_FAULTS = {
    FaultKind.BENCHPY_BUG,
    FaultKind.WORKER_KILLED,
    FaultKind.WORKER_STOPPED,
    FaultKind.WRAPPER_ENDED,
}


def read_catalogue(paths: Iterable[Path]) -> tuple[Bug, ...]:
    """The bugs of these files. Raises `InputError` for the first entry that makes no sense."""
    bugs: dict[str, Bug] = {}
    for path in paths:
        for number, entry in enumerate(_entries(path), 1):
            try:
                bug = msgspec.convert(entry, Bug)
                if bug.id in bugs:
                    raise InputError("an earlier bug has this id too")
                _check_bug(bug)
            except (InputError, msgspec.ValidationError) as error:
                raise InputError(f"{path}: bug {entry.get('id', number)}: {error}") from None
            bugs[bug.id] = bug
    return tuple(bugs.values())


class _File(Struct, forbid_unknown_fields=True):
    bug: list[dict[str, Any]]


def _entries(path: Path) -> list[dict[str, Any]]:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), _File).bug
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def _check_bug(bug: Bug) -> None:
    if bool(bug.guide) != (bug.bug_class is BugClass.NOT_REFUSED):
        raise InputError(f"`guide` goes with the class '{BugClass.NOT_REFUSED}', and only with it")
    if bool(bug.source) != bool(bug.cause):
        raise InputError("`source` and `cause` go together")
    if not (bug.cases or bug.seen):
        raise InputError("a bug without a `case` must say where it was `seen`")
    for number, case in enumerate(bug.cases, 1):
        try:
            _check_case(case)
            _check_problem(case)
        except InputError as error:
            raise InputError(f"case {number}: {error}") from None


def _check_case(case: BugCase) -> None:
    if not case.line.startswith("--"):
        raise InputError("`problem` starts with its driver, as in --conv")
    if not all(word.startswith(("--fill=", "--check=")) for word in case.settings.split()):
        raise InputError("`settings` takes only --fill and --check")
    if case.isa not in ISAS:
        raise InputError(f"no ISA '{case.isa}'; {suggest(case.isa, ISAS)}")
    if both := sorted(set(case.fails) & set(case.passes)):
        raise InputError(f"{both[0]} stands in both `fails` and `passes`")
    if foreign := _FOREIGN_FAULTS.intersection((*case.faults, *case.also)):
        raise InputError(f"{min(foreign)} is no fault of the library")
    if not (case.min_threads or 1) <= case.threads <= (case.max_threads or case.threads):
        raise InputError("`threads` must lie between `min_threads` and `max_threads`")


def _check_problem(case: BugCase) -> None:
    if len(case.problem.controls) != len(case.settings.split()):
        raise InputError("run settings belong in `settings`, not in `problem`")
    options = get_driver(case.problem.driver).problem_options
    names = [SHAPE, FILL, OTHERS, *(option.name for option in options)]
    for name, pattern in case.varies.items():
        if name not in names:
            raise InputError(f"`varies` names no option '{name}'; {suggest(name, names)}")
        _check_pattern(f"varies.{name}", pattern)
    _check_pattern("isas", case.isas)
    if case.isas and not re.fullmatch(case.isas, case.isa):
        raise InputError(f"`isas` leaves out the case's own {case.isa}")


def _check_pattern(key: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"`{key}` is not a regular expression: {error}") from None
