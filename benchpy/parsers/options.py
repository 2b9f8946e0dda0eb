"""The declaration of an option. Parsing, sweeps, help and the canonical line derive from it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

from benchpy.model.errors import InputError
from benchpy.model.pattern import Pattern
from benchpy.model.problem import OptionKey, Problem
from benchpy.parsers.older import OUTPUT_SCALE
from benchpy.parsers.values import BOOLEAN, THREADS, ByTensor, Choice, Each, Integer, Kind, T


class Scope(Enum):
    PROBLEM = "problem"  # part of the problem; --reset restores it
    STICKY = "sticky"  # part of the problem, but --reset leaves it alone
    SHAPE = "shape"  # overrides the descriptor field of the same name, unless 0
    FILTER = "filter"  # chooses among problems; --reset restores it
    CONTROL = "control"  # says how to run, and --reset leaves it alone
    OLDER = "older"  # of an earlier benchdnn: it is restated in today's options; --reset ends it


@dataclass(frozen=True, eq=False)
class Option(OptionKey[T]):
    kind: Kind[T]
    default: str
    help: str
    scope: Scope = Scope.PROBLEM
    sweeps: bool = True  # commas separate values that multiply
    always_printed: bool = False
    aliases: tuple[str, ...] = ()
    clears: str = ""  # the option that this one replaces
    only_with: str = ""  # its list multiplies only where that option is off its default
    side_by_side: bool = False  # problems that differ only in this are timed in turns
    is_in_benchdnn: bool = True

    @cached_property
    def defaults(self) -> tuple[T, ...]:
        return tuple(self.kind.parse(entry) for entry in self._entries(self.default))

    @lru_cache(maxsize=8192)  # noqa: B019 (options live as long as the process)
    def parse(self, text: str) -> tuple[T, ...]:
        """The values of `--name=text`. An empty entry is the default."""
        if not text:
            return self.defaults
        return tuple(
            self.kind.parse(entry) if entry else self.defaults[0] for entry in self._entries(text)
        )

    def word(self, value: T) -> str:
        """`--name=value` as the canonical line has it: empty where it goes without saying."""
        if self.defaults == (value,) and not self.always_printed:
            return ""
        return f"--{self.name}={self.kind.format(value)}"

    def validated(self, given: Any) -> T:
        """One value, from its text or from the value itself. Raises `InputError`."""
        if given == "" or given == self.defaults[0]:
            return self.defaults[0]
        try:
            return self.kind.parse(given if isinstance(given, str) else self.kind.format(given))
        except (TypeError, AttributeError):
            raise InputError(f"--{self.name} cannot be {given!r}; give {self.kind.usage}") from None

    @property
    def help_with_default(self) -> str:
        return f"{self.help} Default: {self.default}." if self.default else self.help

    @property
    def item_kind(self) -> Kind[Any]:
        """The kind of one tensor's value, whether the option has one or several."""
        return self.kind.item if isinstance(self.kind, Each) else self.kind

    def _entries(self, text: str) -> list[str]:
        return text.split(",") if self.sweeps else [text]


class ImplNames:
    usage = "NAME[,NAME...]"

    def parse(self, text: str) -> tuple[str, ...]:
        names = re.sub("['\"]", "", text)
        # Colons once separated the names. No implementation's own starts as these lists did.
        is_older = "," not in names and re.match(r"ref:(gemm|simple|jit)\b", names)
        return tuple(filter(None, names.split(":" if is_older else ",")))

    def format(self, value: tuple[str, ...]) -> str:
        return ",".join(value)


class BasicPattern:
    """A basic regular expression, as benchdnn reads it. Bare `(`, `)` and `|` work too."""

    usage = "REGEX"

    def parse(self, text: str) -> Pattern | None:
        def to_python(match: re.Match[str]) -> str:
            token = match[0]
            if token in "+?{}":
                return "\\" + token
            return token[1] if token[0] == "\\" and token[1] in "+?{}()|" else token

        # A leading .* changes no search, but makes each one quadratic.
        pattern = re.sub(r"\[\^?\]?[^]]*\]|\\.|[+?{}]", to_python, text.removeprefix(".*"))
        return Pattern(pattern, f"--match={text}") if text else None

    def format(self, value: Pattern | None) -> str:
        return value.text if value else ""


class ThreadContext:
    """A number of threads, or 0 for the target's."""

    usage = "N|auto"

    def parse(self, text: str) -> int:
        threads, *placement = text.lower().split(":")
        if len(placement) > 2 or set(placement) - {"auto"}:
            raise InputError("core types and threads per core are TBB's; give only the threads")
        return 0 if threads == "auto" else THREADS.parse(threads)

    def format(self, value: int) -> str:
        return str(value or "auto")


OLD_OUTPUT_SCALE = Option(
    "attr-oscale", OUTPUT_SCALE, "", "oneDNN 2's output scale, applied after the bias."
)
OFFSET = Option(
    "offset",
    ByTensor(Integer(0, 2**48)),
    "",
    "Make a tensor a sub-memory, so many elements into a larger buffer.",
    is_in_benchdnn=False,
)
CTX_INIT = Option("ctx-init", ThreadContext(), "auto", "Threads while the primitive is created.")
CTX_EXE = Option("ctx-exe", ThreadContext(), "auto", "Threads while it executes.")
IMPL = Option(
    "impl",
    ImplNames(),
    "",
    "Use the first implementation whose name contains one of these.",
    sweeps=False,
    clears="skip-impl",
)
SKIP_IMPL = Option(
    "skip-impl",
    ImplNames(),
    "",
    "Pass over the implementations whose names contain one of these.",
    sweeps=False,
    clears="impl",
)
CHECK_REF_IMPL = Option(
    "check-ref-impl",
    BOOLEAN,
    "false",
    "Fail a problem that falls to a ref implementation.",
    Scope.STICKY,
    sweeps=False,
)
ISA_HINTS = Option(
    "cpu-isa-hints",
    Choice("ISA hint", ("none", "no_hints", "prefer_ymm")),
    "none",
    "Hints for the library's dispatcher.",
    Scope.STICKY,
    sweeps=False,
)
ENUM_TAGS_ONLY = Option(
    "allow-enum-tags-only",
    BOOLEAN,
    "true",
    "Refuse tags that oneDNN's dnnl_format_tag_t lacks.",
    Scope.STICKY,
    sweeps=False,
)
MATCH = Option(
    "match",
    BasicPattern(),
    "",
    "Keep only the problems whose canonical line matches.",
    Scope.FILTER,
    sweeps=False,
)
COMMON_OPTIONS: tuple[Option[Any], ...] = (
    OLD_OUTPUT_SCALE,
    OFFSET,
    CTX_INIT,
    CTX_EXE,
    IMPL,
    SKIP_IMPL,
    CHECK_REF_IMPL,
    ISA_HINTS,
    ENUM_TAGS_ONLY,
    MATCH,
)


def impl_filter(problem: Problem, nth: int = 1) -> Callable[[str], bool]:
    """A test to put to each implementation's name in the library's order.

    It accepts those that the problem's --impl and --skip-impl allow, from the `nth` on.
    """
    wanted, unwanted, matches = problem[IMPL], problem[SKIP_IMPL], count(1)

    def accepts(impl: str) -> bool:
        named = any(part in impl for part in wanted or unwanted)
        return named == bool(wanted) and next(matches) >= nth

    return accepts
