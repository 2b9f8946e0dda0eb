"""The options behind `Settings`. They hold for a whole command, and may stand in batch files."""

import re
from functools import lru_cache
from typing import Any

from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Controls
from benchpy.model.records import replace
from benchpy.model.settings import ColdCache, Mode, Settings
from benchpy.parsers.options import ImplNames, Option, Scope
from benchpy.parsers.perf_template import Template
from benchpy.parsers.values import (
    BOOLEAN,
    COUNT,
    POSITIVE,
    Choice,
    Flags,
    Integer,
    Kind,
    Real,
    T,
    Text,
    Unset,
)


class ColdCacheKind:
    usage = "none|wei|all[+tlb[:SIZE]]"
    _tensors = Choice("cold cache mode", ("none", "wei", "all"))

    def parse(self, text: str) -> ColdCache:
        mode, plus, extension = text.lower().partition("+")
        if mode == "custom":
            raise InputError("custom means editing benchdnn's source; use wei or all")
        tensors = self._tensors.parse(mode)
        if not plus:
            return ColdCache(tensors)
        tlb = re.fullmatch(r"tlb(?::(\d{1,9}(?:\.\d*)?|\.\d+)([mg]))?", extension)
        if not tlb or tensors == "none":
            raise InputError("expected wei or all, then +tlb or a size such as +tlb:500M")
        return ColdCache(tensors, int(float(tlb[1] or 1) * 2 ** (20 if tlb[2] == "m" else 30)))

    def format(self, value: ColdCache) -> str:
        megabytes = f"{value.tlb_bytes / 2**20:.20f}".rstrip("0").rstrip(".")
        return value.tensors + (f"+tlb:{megabytes}M" if value.tlb_bytes else "")


class Summaries:
    """The parts of benchdnn's summary that are switched on."""

    usage = "[no-]failures|impl|impl-csv[+...]"
    _part = Choice("summary", ("failures", "impl", "impl-csv"))

    def parse(self, text: str) -> tuple[str, ...]:
        shown = {"failures": True, "impl": True}
        for entry in text.lower().split("+"):
            shown[self._part.parse(entry.removeprefix("no-"))] = not entry.startswith("no-")
        return tuple(part for part in self._part.names if shown.get(part))

    def format(self, value: tuple[str, ...]) -> str:
        return "+".join(part if part in value else f"no-{part}" for part in self._part.names)


class Checks:
    """The further checks that are switched on."""

    _check = Choice("check", ("cache", "leaks", "own-scratchpad", "none"))
    usage = f"{_check.usage}[,...]"

    def parse(self, text: str) -> tuple[str, ...]:
        wanted = {self._check.parse(entry) for entry in text.split(",")} - {"none"}
        return tuple(name for name in self._check.names if name in wanted)

    def format(self, value: tuple[str, ...]) -> str:
        return ",".join(value) or "none"


class Only(Text):
    """The few values of a benchdnn option that can be honoured. Others are not passed over."""

    def __init__(self, *accepted: str, because: str):
        self.usage, self._accepted, self._reason = accepted[0], accepted, because

    def parse(self, text: str) -> str:
        if text.lower() not in self._accepted:
            raise InputError(self._reason)
        return self._accepted[0]


_CPU = Only("cpu", "cpu:0", because="benchpy runs oneDNN's CPU engine only; use benchdnn for GPUs")
_NO_PREFIX = Only("", because="benchpy reads tensors with --data, from numpy files")


def control(name: str, kind: Kind[T], default: str, description: str) -> Option[T]:
    return Option(name, kind, default, description, Scope.CONTROL, sweeps=False)


def _setting(name: str, kind: Kind[Any], description: str) -> Option[Any]:
    """The option for a field of `Settings`, with that field's default."""
    default = kind.format(getattr(Settings(), name.replace("-", "_")))
    return control(name, kind, str(default), description)


SETTING_OPTIONS: tuple[Option[Any], ...] = (
    _setting(
        "mode",
        Choice("mode", (mode.value for mode in Mode), {"PC": "CP"}),
        "C verifies and P times; F times briefly and S once; B checks that a repeat is "
        "bitwise equal; R only runs, I only creates, L only lists.",
    ),
    _setting("seed", COUNT, "Seed of the input data."),
    _setting("timeout", Real(0.001, 1e8), "Seconds of library calls allowed per problem."),
    _setting(
        "max-ms-per-prb",
        Real(0, 1e8),
        "Time each problem for this long. 0: until its times are stable, or 100 ms.",
    ),
    _setting("fix-times-per-prb", COUNT, "Time exactly this many executions."),
    _setting("mem-check", BOOLEAN, "Skip problems that do not fit in free memory."),
    _setting("nth-impl", POSITIVE, "Which of the implementations that pass the filter to use."),
    _setting(
        "fill",
        Choice("fill", ("default", "normal", "full-range", "special")),
        "Input data: built for exact arithmetic, normally distributed, over the type's range, or "
        "the default with a few NaNs, infinities, subnormal numbers and -0.",
    ),
    _setting(
        "check",
        Checks(),
        "Verify also after similar problems with the primitive cache on, look for memory leaks, "
        "or verify also with the library's own scratchpad.",
    ),
    _setting(
        "guard-pages",
        BOOLEAN,
        "End each verified tensor at an inaccessible page. Some emulators need false.",
    ),
    _setting(
        "data",
        Text("FILE[,NAME=FILE...]"),
        "Take inputs from .npz files, or from .npy files by tensor name.",
    ),
    _setting(
        "dump", Text("DIR"), "Save the inputs, expected and actual outputs of each failure here."
    ),
    _setting("start", COUNT, "Skip the problems before this index."),
    _setting(
        "cold-cache", ColdCacheKind(), "Time with the weights, or all tensors, out of the caches."
    ),
    _setting(
        "attr-same-pd-check", BOOLEAN, "Fail a problem whose attributes change its implementation."
    ),
    _setting(
        "primitive-cache-capacity",
        Unset(Integer(0, 2**31 - 1)),
        "Entries in the library's primitive cache; 0 turns it off.",
    ),
    _setting("jit-dump", Text("DIR"), "Save each problem's generated code in a folder here."),
    _setting(
        "jit-profile",
        Unset(Choice("profiler", ("none", "vtune", "perf-map", "jitdump"))),
        "Tell this profiler the names of generated code.",
    ),
    control("engine", _CPU, "cpu", "Only cpu exists."),
)

# These act while a batch expands, so in both spellings they hold from where they stand.
EXPANSION_OPTIONS: tuple[Option[Any], ...] = (
    control("repeats-per-prb", POSITIVE, "1", "Run each problem this many times."),
    control("global-impl", ImplNames(), "", "As --impl, and beats the filters that follow."),
    control("global-skip-impl", ImplNames(), "", "As --skip-impl, and beats them too."),
)

# These shape benchdnn's text, which only `benchpy --DRIVER` prints.
PERF_TEMPLATE = control(
    "perf-template", Template(), "def", "The line printed for each timed problem."
)
CANONICAL = control("canonical", BOOLEAN, "false", "Print default values in repro lines too.")
SUMMARY = control("summary", Summaries(), "failures+impl", "The tables before the closing line.")
VERBOSE = control(
    "verbose", COUNT, "0", "Also -vN. 1 adds a line per problem, 2 reasons, 5 the kernel."
)
TEXT_OPTIONS: tuple[Option[Any], ...] = (
    PERF_TEMPLATE,
    CANONICAL,
    SUMMARY,
    VERBOSE,
)

_NO_EFFECT = "Accepted for benchdnn's sake; has no effect."
FOREIGN_OPTIONS: tuple[Option[Any], ...] = (
    control("fast-ref", BOOLEAN, "true", _NO_EFFECT),
    control("fast-ref-gpu", BOOLEAN, "true", _NO_EFFECT),
    control("mode-modifier", Flags("PMpm"), "", _NO_EFFECT),
    control("memory-kind", Text("KIND"), "", _NO_EFFECT),
    control("stream-kind", Text("KIND"), "", _NO_EFFECT),
    control("num-streams", POSITIVE, "1", _NO_EFFECT),
    control("execution-mode", Choice("execution mode", ("direct",)), "direct", _NO_EFFECT),
    control("buffer-prefix", _NO_PREFIX, "", "Refused."),
)
CONTROL_OPTIONS = (*SETTING_OPTIONS, *EXPANSION_OPTIONS, *TEXT_OPTIONS, *FOREIGN_OPTIONS)


_CONTROL_NAMES = frozenset(option.name for option in CONTROL_OPTIONS)


@lru_cache(maxsize=256)
def settings_from(controls: Controls) -> Settings:
    """The settings that controls come to, of which later ones win. Raises `InputError`."""
    named = dict(controls)
    if unknown := next((name for name in named if name not in _CONTROL_NAMES), None):
        raise InputError(f"no setting '{unknown}'; {suggest(unknown, sorted(_CONTROL_NAMES))}")
    fields: dict[str, Any] = {}
    for option in SETTING_OPTIONS:  # the other controls belong to the front end
        field = option.name.replace("-", "_")
        if option.name in named and field in Settings.__struct_fields__:
            fields[field] = option.validated(named[option.name])
    fields["mode"] = Mode(fields.get("mode", "CP"))
    return Settings(**fields)


def benchdnn_ms(mode: Mode) -> float:
    """How long benchdnn times a problem unless it is told."""
    return 10 if mode is Mode.TIME_BRIEFLY else 3000


def repro_flags(settings: Settings) -> list[str]:
    """The options that give these settings again, for a problem on its own."""
    settings = replace(settings, start=0)
    named = (
        (o, getattr(settings, o.name.replace("-", "_"), o.defaults[0])) for o in SETTING_OPTIONS
    )
    return [word for option, value in named if (word := option.word(value))]
