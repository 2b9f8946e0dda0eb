"""What a call asks for. Flags and Python's keywords are declared once, and checked one way."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from benchpy.analysis.decision import DEFAULT_MAX_PAIRS, LEAST_PAIRS
from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Controls
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.model.settings import Mode, Settings
from benchpy.model.shard import Shard
from benchpy.model.status import Status
from benchpy.model.target import Selection
from benchpy.model.variant import Swept, Varied
from benchpy.parsers.settings import SETTING_OPTIONS, settings_from
from benchpy.parsers.values import (
    BOOLEAN,
    ISA,
    PERCENT,
    POSITIVE,
    THREADS,
    Choice,
    Integer,
    Kind,
    Real,
    Text,
)
from benchpy.parsers.what_if import SweptKind, VariedKind

DEFAULT_FUZZ_SECONDS = 60


@dataclass(frozen=True)
class Request:
    """The checked keywords. Those that are run settings stand in `controls`."""

    lib: tuple[str, ...] = ()
    isa: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    wrap: str = ""
    jobs: int | None = None
    output: tuple[Path, ...] = ()
    fail_on: tuple[Status, ...] = ()
    allow_known_bugs: bool = False
    all_impls: bool = False
    vary: tuple[Varied, ...] = ()
    sweep: tuple[Swept, ...] = ()
    resume: bool = False
    shard: Shard | None = None
    scheduler: str | None = None
    base: str = ""
    new: str = ""
    threshold: float | None = None
    create_threshold: float | None = None
    strict: bool = False
    max_pairs: int = DEFAULT_MAX_PAIRS
    seconds: float | None = None
    count: int | None = None
    shrink_seconds: float = 30
    force: bool = False
    top: int | None = None
    emit: Path | None = None
    as_logged: bool = False
    window: str | None = None
    controls: Controls = ()

    @property
    def selection(self) -> Selection:
        return Selection(self.lib, self.isa, self.threads, self.wrap)

    @property
    def settings(self) -> Settings:
        return settings_from(self.controls)

    def has_output(self, *suffixes: str) -> bool:
        return any(path.suffix.lower() in suffixes for path in self.output)

    def with_mode(self, mode: Mode) -> "Request":
        """The request with a mode for the whole run, which no batch file can change."""
        return replace(self, controls=(*self.controls, ("mode", mode.value)))


class Keyword(NamedTuple):
    name: str
    kind: Kind[Any]
    help: str
    usage: str = ""  # if it is not the kind's own
    repeatable: bool = False  # its values add up
    has_own_commas: bool = False  # otherwise commas separate the values of a repeatable one
    is_switch: bool = False
    convert: Callable[[Any], Any] = lambda value: value

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


class _ShardKind:
    usage = "I/N"

    def parse(self, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError("expected I/N with I from 1 to N, as in 2/8")
        return Shard(int(match[1]), int(match[2]))

    def format(self, value: Shard) -> str:
        return str(value)


class _CommandKind(Text):
    def parse(self, text: str) -> str:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(str(error).lower()) from None
        if not words:
            raise InputError("the command is empty")
        return text


def _switch(name: str, description: str) -> Keyword:
    return Keyword(name, BOOLEAN, description, is_switch=True)


_LIB = Text("LIB")
SETTINGS = {option.name.replace("-", "_"): option for option in SETTING_OPTIONS}
_DECLARED = (
    Keyword("base", _LIB, "The library to compare with, named as for --lib."),
    Keyword("new", _LIB, "The library under test."),
    Keyword(
        "threshold",
        PERCENT,
        f"The slowdown that counts. Default: a suite's, else {DEFAULT_THRESHOLD:g}.",
    ),
    Keyword(
        "create_threshold",
        PERCENT,
        "Also fail where creation takes this much longer. Without it, creation is only reported.",
    ),
    _switch("strict", "Fail on inconclusive problems too."),
    Keyword(
        "max_pairs",
        Integer(LEAST_PAIRS, 10_000),
        f"The most pairs of processes to spend on a problem. Default: {DEFAULT_MAX_PAIRS}.",
    ),
    Keyword(
        "seconds",
        Real(0.001, 1e8),
        f"Search for this long, then shrink. Default: {DEFAULT_FUZZ_SECONDS}, without --count.",
        usage="N",
    ),
    Keyword("count", POSITIVE, "Draw this many."),
    Keyword(
        "shrink_seconds",
        Real(0, 1e8),
        f"The longest that one failure is shrunk. Default: {Request.shrink_seconds}.",
        usage="N",
    ),
    _switch("force", "Write the program even if the problem passes."),
    Keyword("top", POSITIVE, "Keep only the N problems that took the most time."),
    Keyword(
        "emit",
        Text("DIR"),
        "Also write the problems to DIR, as a batch file for each driver.",
        convert=Path,
    ),
    _switch("as_logged", "Take the library's version, the ISA and the threads from the log."),
    Keyword(
        "window",
        Text("FIRST..LAST|steady"),
        "Read only these lines of the log, or only its steady state.",
    ),
    Keyword(
        "lib",
        _LIB,
        "A shared object, a build or install folder, a version such as 3.13, a Python environment, "
        "or torch, tensorflow, jax or paddle. Default: BENCHPY_LIB, else the bundled library.",
        usage="LIB[,LIB]",
        repeatable=True,
    ),
    Keyword(
        "isa",
        ISA,
        "ISA caps, named as in ONEDNN_MAX_CPU_ISA.",
        usage="ISA[,ISA]|all",
        repeatable=True,
    ),
    Keyword(
        "threads",
        THREADS,
        "The library's threads. Default: OMP_NUM_THREADS, else all cores.",
        usage="N[,N]",
        repeatable=True,
    ),
    Keyword(
        "wrap",
        _CommandKind("'COMMAND'"),
        "Start each worker under this command, such as an emulator, numactl or perf record. "
        "{n} in it is the worker's number.",
    ),
    Keyword(
        "jobs", POSITIVE, "Parallel workers, never while timing. Default: the cores, up to 16."
    ),
    Keyword(
        "output",
        Text("FILE"),
        "Write the results; the suffix picks the format. Repeatable.",
        repeatable=True,
        has_own_commas=True,
        convert=Path,
    ),
    Keyword(
        "fail_on",
        Choice("status", ("unsupported", "skipped", "mistrusted", "unchecked")),
        "Let these statuses fail the run too.",
        repeatable=True,
        convert=Status,
    ),
    _switch("allow_known_bugs", "Let failures pass that are known bugs of this version of oneDNN."),
    _switch(
        "all_impls", "Run every implementation that the library offers, not only its first choice."
    ),
    Keyword(
        "vary",
        VariedKind(),
        "Set an option on every problem that has it, and time its values side by side, "
        "as in dt=f32,bf16. Repeatable.",
        repeatable=True,
        has_own_commas=True,
    ),
    Keyword(
        "sweep",
        SweptKind(),
        "Put each value in place of {NAME} in the problems, and draw a curve, "
        "as in M=1..4096:x2 or M=1,8,64. Repeatable.",
        repeatable=True,
        has_own_commas=True,
    ),
    *(Keyword(name, option.kind, option.help_with_default) for name, option in SETTINGS.items()),
    _switch("resume", "Go on with the .jsonl file that -o names, if it exists."),
    Keyword(
        "shard", _ShardKind(), "Run the Ith of N equal parts. `benchpy report` merges their files."
    ),
    Keyword("scheduler", Text("ADDRESS"), "Spread the run over this trusted Dask cluster."),
)
KEYWORDS = {keyword.name: keyword for keyword in _DECLARED}
# Words a keyword and its value for a message, as the caller wrote them.
Spelling = Callable[[Keyword, object], str]


def checked(given: Mapping[str, Any], allowed: Iterable[str], spell: Spelling) -> dict[str, Any]:
    """The value of each keyword that has one. Raises `InputError`."""
    values = {}
    for name, value in given.items():
        if name not in allowed:
            raise InputError(f"no setting '{name}' here; {suggest(name, allowed)}")
        if value is None:
            continue
        keyword = KEYWORDS[name]
        if not keyword.repeatable:
            values[name] = _parsed(keyword, value, spell)
        elif entries := _entries(keyword, value):
            values[name] = tuple(_parsed(keyword, entry, spell) for entry in entries)
    return values


def request_of(values: Mapping[str, Any]) -> Request:
    """The Request of checked values."""
    controls = tuple((o.name, values[name]) for name, o in SETTINGS.items() if name in values)
    others = {name: value for name, value in values.items() if name not in SETTINGS}
    return Request(**others, controls=controls)


def _entries(keyword: Keyword, value: object) -> list[object]:
    """A list's values, with each text as a comma list."""
    if isinstance(value, str):
        return [value] if keyword.has_own_commas else [*value.split(",")]
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [entry for item in value for entry in _entries(keyword, item)]
    return [value]


def _parsed(keyword: Keyword, value: object, spell: Spelling) -> Any:
    try:
        return keyword.convert(keyword.kind.parse(_as_text(keyword, value)))
    except InputError as error:
        raise InputError(f"{spell(keyword, value)}: {error}") from None


def _as_text(keyword: Keyword, value: object) -> str:
    """A Python value as it would stand on the command line."""
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    # A version is no number: 3.10 would turn into 3.1.
    if isinstance(value, Number) and not isinstance(keyword.kind, Text):
        return str(value)
    if not isinstance(value, str):
        raise InputError(f"expected {keyword.kind.usage} as text, not {type(value).__name__}")
    if not value:
        raise InputError("the value is empty")
    if "\0" in value:
        raise InputError("the value holds a NUL character")
    return value
