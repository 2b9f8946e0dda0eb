"""The catalogue of oneDNN's known bugs. `inputs/bugs/README.md` has its format."""

from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from benchpy.drivers import require_driver
from benchpy.model.errors import InputError
from benchpy.model.fault import FaultKind
from benchpy.model.problem import Problem
from benchpy.parsers.batch import Batch
from benchpy.parsers.words import BUNDLED_INPUTS, Word

CATALOGUE = BUNDLED_INPUTS / "bugs"
# What `varies` may name besides a driver's options.
SHAPE, FILL, OTHERS = "shape", "fill", "others"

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
    seen: str = ""  # where, apart from its cases
    cases: tuple[BugCase, ...] = field(name="case", default=())


class _File(Struct, forbid_unknown_fields=True):
    bug: list[Bug]


@cache
def known_bugs() -> tuple[Bug, ...]:
    """All the bundled bugs. The tests check that their entries make sense."""
    texts = (path.read_bytes() for path in sorted(CATALOGUE.glob("*.toml")))
    return tuple(bug for text in texts for bug in msgspec.toml.decode(text, type=_File).bug)


def known_bug(bug_id: str) -> Bug | None:
    """None for an id that only another release has."""
    return next((bug for bug in known_bugs() if bug.id == bug_id), None)
