"""The declaration of an option. Parsing, sweeps, help and the canonical line derive from it."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from benchpy.model.errors import InputError
from benchpy.parsers.older import OUTPUT_SCALE
from benchpy.parsers.values import BOOLEAN, Choice, Integer, Kind


class Scope(Enum):
    PROBLEM = "problem"  # part of the problem; --reset restores it
    STICKY = "sticky"  # part of the problem, but --reset leaves it alone
    SHAPE = "shape"  # overrides the descriptor field of the same name, unless 0
    FILTER = "filter"  # chooses among problems; --reset restores it
    CONTROL = "control"  # says how to run, and --reset leaves it alone


@dataclass(frozen=True, eq=False)
class Option:
    name: str
    kind: Kind
    default: str
    help: str
    scope: Scope = Scope.PROBLEM
    sweeps: bool = True  # commas separate values that multiply
    always_printed: bool = False
    aliases: tuple[str, ...] = ()
    clears: str = ""  # the option that this one replaces
    only_with: str = ""  # its list multiplies only where that option is off its default

    @cached_property
    def defaults(self) -> tuple[Any, ...]:
        return tuple(self.kind.parse(entry) for entry in self._entries(self.default))

    @lru_cache(maxsize=8192)  # noqa: B019 (options live as long as the process)
    def parse(self, text: str) -> tuple[Any, ...]:
        """The values of `--name=text`. An empty entry is the default."""
        if not text:
            return self.defaults
        return tuple(
            self.kind.parse(entry) if entry else self.defaults[0] for entry in self._entries(text)
        )

    def word(self, value: Any) -> str:
        """`--name=value` as the canonical line has it: empty where it goes without saying."""
        if self.defaults == (value,) and not self.always_printed:
            return ""
        return f"--{self.name}={self.kind.format(value)}"

    def _entries(self, text: str) -> list[str]:
        return text.split(",") if self.sweeps else [text]


class ImplNames:
    usage = "NAME[,NAME...]"

    def parse(self, text: str) -> tuple[str, ...]:
        return tuple(filter(None, re.sub("['\"]", "", text).split(",")))

    def format(self, value: tuple[str, ...]) -> str:
        return ",".join(value)


class Pattern:
    """A basic regular expression, as benchdnn reads it. Bare `(`, `)` and `|` work too."""

    usage = "REGEX"

    def parse(self, text: str) -> re.Pattern[str] | None:
        def to_python(match: re.Match[str]) -> str:
            token = match[0]
            if token in "+?{}":
                return "\\" + token
            return token[1] if token[0] == "\\" and token[1] in "+?{}()|" else token

        # A leading .* changes no search, but makes each one quadratic.
        pattern = re.sub(r"\[\^?\]?[^]]*\]|\\.|[+?{}]", to_python, text.removeprefix(".*"))
        try:
            return re.compile(pattern) if text else None
        except re.error as error:
            raise InputError(f"not a regular expression: {error.msg}") from None

    def format(self, value: re.Pattern[str] | None) -> str:
        return value.pattern if value else ""


class ThreadContext:
    """A number of threads, or 0 for the target's."""

    usage = "N|auto"
    _threads = Integer(1, 4096)

    def parse(self, text: str) -> int:
        threads, *placement = text.lower().split(":")
        if len(placement) > 2 or set(placement) - {"auto"}:
            raise InputError("core types and threads per core are TBB's; give only the threads")
        return 0 if threads == "auto" else self._threads.parse(threads)

    def format(self, value: int) -> str:
        return str(value or "auto")


COMMON_OPTIONS = (
    Option("attr-oscale", OUTPUT_SCALE, "", "oneDNN 2's output scale, applied after the bias."),
    Option("ctx-init", ThreadContext(), "auto", "Threads while the primitive is created."),
    Option("ctx-exe", ThreadContext(), "auto", "Threads while it executes."),
    Option(
        "impl",
        ImplNames(),
        "",
        "Use the first implementation whose name contains one of these.",
        sweeps=False,
        clears="skip-impl",
    ),
    Option(
        "skip-impl",
        ImplNames(),
        "",
        "Pass over the implementations whose names contain one of these.",
        sweeps=False,
        clears="impl",
    ),
    Option(
        "check-ref-impl",
        BOOLEAN,
        "false",
        "Fail a problem that falls to a ref implementation.",
        Scope.STICKY,
        sweeps=False,
    ),
    Option(
        "cpu-isa-hints",
        Choice("ISA hint", ("none", "no_hints", "prefer_ymm")),
        "none",
        "Hints for the library's dispatcher.",
        Scope.STICKY,
        sweeps=False,
    ),
    Option(
        "allow-enum-tags-only",
        BOOLEAN,
        "true",
        "Refuse tags that oneDNN's dnnl_format_tag_t lacks.",
        Scope.STICKY,
        sweeps=False,
    ),
    Option(
        "match",
        Pattern(),
        "",
        "Keep only the problems whose canonical line matches.",
        Scope.FILTER,
        sweeps=False,
    ),
)
