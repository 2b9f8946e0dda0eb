"""What a call asks for. A field of `Request` declares a keyword of Python's and its flag."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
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


class Keyword(NamedTuple):
    kind: Kind[Any]
    help: str
    usage: str = ""  # if it is not the kind's own
    has_own_commas: bool = False  # otherwise commas separate the values of a repeatable one
    convert: Callable[[Any], Any] = lambda value: value
    is_common: bool = False  # `--help` shows it, and not only `--help-all`
    name: str = ""  # these two are those of its field
    default: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_repeatable(self) -> bool:
        return isinstance(self.default, tuple)


class _ShardKind(Kind[Shard]):
    usage = "I/N"

    def parse(self, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError("expected I/N with I from 1 to N, as in 2/8")
        return Shard(int(match[1]), int(match[2]))


class _CommandKind(Text):
    def parse(self, text: str) -> str:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(str(error).lower()) from None
        if not words:
            raise InputError("the command is empty")
        return text


def _rare(default: Any, *arguments: Any, **keywords: Any) -> Any:
    """A field with its default and the arguments of its `Keyword`. Only `--help-all` shows it."""
    return field(default=default, metadata={Keyword: Keyword(*arguments, **keywords)})


_common = partial(_rare, is_common=True)
_LIB = Text("LIB")
_FAILING = Choice("status", ("unsupported", "skipped", "mistrusted", "unchecked"))


@dataclass(frozen=True)
class Request:
    """The checked keywords. Those that are run settings stand in `controls`.

    A field that is a tuple takes its flag repeatedly, and one that is a bool is a switch.
    """

    base: str = _common("", _LIB, "The library to compare with, named as for --lib.")
    new: str = _common("", _LIB, "The library under test.")
    threshold: float | None = _common(
        None, PERCENT, f"The slowdown that counts. Default: a suite's, else {DEFAULT_THRESHOLD:g}."
    )
    create_threshold: float | None = _rare(
        None, PERCENT, "Also fail where creation takes this much longer."
    )
    strict: bool = _common(False, BOOLEAN, "Fail on inconclusive problems too.")
    max_pairs: int = _rare(
        DEFAULT_MAX_PAIRS,
        Integer(LEAST_PAIRS, 10_000),
        "The most pairs of processes for a problem.",
    )
    seconds: float | None = _common(
        None,
        Real(0.001, 1e8),
        f"Search for this long, then shrink. Default: {DEFAULT_FUZZ_SECONDS}, without --count.",
        "N",
    )
    count: int | None = _common(None, POSITIVE, "Draw this many.")
    shrink_seconds: float = _rare(30, Real(0, 1e8), "The longest that one failure is shrunk.", "N")
    force: bool = _common(False, BOOLEAN, "Write the program even if the problem passes.")
    top: int | None = _common(None, POSITIVE, "Keep only the N costliest problems of the log.")
    emit: Path | None = _rare(
        None, Text("DIR"), "Also write a batch file for each driver.", convert=Path
    )
    as_logged: bool = _common(
        False, BOOLEAN, "Take the version, the ISA and the threads from the log."
    )
    window: str | None = _common(
        None,
        Text("FIRST..LAST|steady"),
        "Read only these lines of the log, or only its steady state.",
    )
    lib: tuple[str, ...] = _common(
        (),
        _LIB,
        "A version such as 3.13, a file, a build or install folder, a Python environment, or "
        "torch, tensorflow, jax or paddle. Default: BENCHPY_LIB, else the newest that is "
        "bundled or that `libs install` fetched.",
        "LIB[,LIB]",
    )
    isa: tuple[str, ...] = _common(
        (), ISA, "ISA caps, named as in ONEDNN_MAX_CPU_ISA.", "ISA[,ISA]|all"
    )
    threads: tuple[int, ...] = _common(
        (), THREADS, "Default: OMP_NUM_THREADS, else all cores.", "N[,N]"
    )
    wrap: str = _rare(
        "",
        _CommandKind("'COMMAND'"),
        "Start each worker under this command, such as an emulator, numactl or perf record. "
        "{n} in it is the worker's number.",
    )
    jobs: int | None = _rare(
        None, POSITIVE, "Parallel workers, never while timing. Default: the cores, up to 16."
    )
    output: tuple[Path, ...] = _common(
        (),
        Text("FILE"),
        "Write a .jsonl, .html, .md, .csv or .xml file.",
        has_own_commas=True,
        convert=Path,
    )
    fail_on: tuple[Status, ...] = _rare(
        (), _FAILING, "Let these statuses fail the run.", convert=Status
    )
    allow_known_bugs: bool = _rare(
        False, BOOLEAN, "Let failures pass that are known bugs of this version of oneDNN."
    )
    all_impls: bool = _common(False, BOOLEAN, "Run every implementation that the library offers.")
    vary: tuple[Varied, ...] = _common(
        (),
        VariedKind(),
        "Run an option's values side by side, as in dt=f32,bf16.",
        has_own_commas=True,
    )
    sweep: tuple[Swept, ...] = _common(
        (),
        SweptKind(),
        "Put each value in place of {NAME}, and draw a curve, as in M=1..4096:x2 or M=1,8,64.",
        has_own_commas=True,
    )
    resume: bool = _rare(False, BOOLEAN, "Go on with the .jsonl file that -o names.")
    shard: Shard | None = _rare(
        None, _ShardKind(), "Run the Ith of N equal parts. `benchpy report` merges their files."
    )
    scheduler: str | None = _rare(
        None, Text("ADDRESS"), "Spread the run over this trusted Dask cluster."
    )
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


SETTINGS = {option.name.replace("-", "_"): option for option in SETTING_OPTIONS}
KEYWORDS: dict[str, Keyword] = {
    each.name: each.metadata[Keyword]._replace(name=each.name, default=each.default)
    for each in fields(Request)
    if each.metadata
}
KEYWORDS |= {
    name: Keyword(option.kind, option.help_with_default, name=name, is_common=name == "mode")
    for name, option in SETTINGS.items()
}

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
        if not keyword.is_repeatable:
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
