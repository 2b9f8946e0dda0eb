"""The catalogue of oneDNN's known bugs. `inputs/bugs/README.md` has its format."""

import re
import tomllib
from collections.abc import Iterable
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from benchpy.drivers import get_driver, require_driver
from benchpy.model.errors import InputError, suggest
from benchpy.model.fault import FaultKind
from benchpy.model.isas import ISAS
from benchpy.model.problem import Problem
from benchpy.parsers.batch import Batch
from benchpy.parsers.words import BUNDLED_INPUTS, Word

CATALOGUE = BUNDLED_INPUTS / "bugs"
# What `varies` may name besides a driver's options.
SHAPE, FILL, OTHERS = "shape", "fill", "others"
# These say nothing about the library, so no bug of the library has them.
_FOREIGN_FAULTS = {
    FaultKind.BENCHPY_BUG,
    FaultKind.WORKER_KILLED,
    FaultKind.WORKER_STOPPED,
    FaultKind.WRAPPER_ENDED,
}

_Id = Annotated[str, Meta(pattern=r"^[a-z0-9]+(-[a-z0-9]+)+$")]
_Text = Annotated[str, Meta(min_length=1)]
_Version = Annotated[str, Meta(pattern=r"^[0-9]+\.[0-9]+\.[0-9]+$")]
_Threads = Annotated[int, Meta(ge=1)]
_OneOrMore = str | tuple[str, ...]


class BugClass(StrEnum):
    WRONG_RESULT = "wrong result"
    CRASH = "crash"
    NOT_REFUSED = "unsupported but not refused"


class BugCase(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """A problem that shows a bug, and the failures that may be taken for it."""

    line: _Text = field(name="problem")  # the driver and its words, as written
    settings: str = ""  # --fill and --check
    isa: str
    threads: _Threads
    fails: Annotated[tuple[_Version, ...], Meta(min_length=1)]
    passes: tuple[_Version, ...] = ()
    impl: _OneOrMore
    faults: Annotated[tuple[FaultKind, ...], Meta(min_length=1)]
    tensor: _OneOrMore = ()  # empty: any, as with the next two
    call: _OneOrMore = ()
    answer: _OneOrMore = ()
    # The tensors of the further faults that the bug may bring, by their kinds.
    also: dict[FaultKind, _OneOrMore] = field(default_factory=dict)
    varies: dict[str, str] = field(default_factory=dict)
    isas: str = ""
    only_default_seed: bool = False  # it is so small that other data may hide the fault
    min_threads: _Threads | None = None  # if it is not `threads`
    max_threads: _Threads | None = None

    @property
    def driver(self) -> str:
        return self.line.split()[0].removeprefix("--")

    @property
    def words(self) -> list[str]:
        """The settings and the problem, without the driver."""
        return [*self.settings.split(), *self.line.split()[1:]]

    @cached_property
    def problem(self) -> Problem:
        """The problem, with the settings as its controls. Raises `InputError`."""
        words = [Word(word, origin="the problem") for word in self.words]
        problems = list(Batch(require_driver(self.driver), words))
        if len(problems) != 1:
            raise InputError(f"a case is one problem, but these words make {len(problems)}")
        return problems[0]


class Bug(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One cause, which one fix would end."""

    id: _Id
    bug_class: BugClass = field(name="class")
    summary: _Text
    confirmed: _Text  # how, without benchpy's reference
    guide: str = ""  # what oneDNN's guide rules out
    ordinary: bool = False  # an ordinary model in a framework could meet it
    source: str = ""  # the tag, file and line at fault
    cause: str = ""
    cases: Annotated[tuple[BugCase, ...], Meta(min_length=1)] = field(name="case")


@cache
def known_bugs() -> tuple[Bug, ...]:
    """All the bundled bugs."""
    return read_catalogue(sorted(CATALOGUE.glob("*.toml")))


def known_bug(bug_id: str) -> Bug | None:
    """None for an id that only another release has."""
    return next((bug for bug in known_bugs() if bug.id == bug_id), None)


def read_catalogue(paths: Iterable[Path], thorough: bool = False) -> tuple[Bug, ...]:
    """Raises `InputError`. `thorough` also checks the problems, which loads all their drivers."""
    bugs: dict[str, Bug] = {}
    for path in paths:
        for number, entry in enumerate(_entries(path), 1):
            try:
                bug = msgspec.convert(entry, Bug)
                if bug.id in bugs:
                    raise InputError("an earlier bug has this id too")
                _check_bug(bug, thorough)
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


def _check_bug(bug: Bug, thorough: bool) -> None:
    if bool(bug.guide) != (bug.bug_class is BugClass.NOT_REFUSED):
        raise InputError(f"`guide` goes with the class '{BugClass.NOT_REFUSED}', and only with it")
    if bool(bug.source) != bool(bug.cause):
        raise InputError("`source` and `cause` go together")
    for number, case in enumerate(bug.cases, 1):
        try:
            _check_case(case)
            if thorough:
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
