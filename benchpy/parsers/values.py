"""Kinds of option value: each parses a text and prints it back in canonical form."""

import math
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, suggest
from benchpy.model.isas import ISA_ALIASES, ISAS, NEWER_NAME
from benchpy.model.shapes import MAX_RANK, Dims
from benchpy.model.tags import letter_tag
from benchpy.model.tensor_names import PLAIN_NAMES, is_tensor_name

MAX_INTEGER = 2**63 - 1
_LARGEST = DTYPES["f32"].highest
T = TypeVar("T")


class Kind(Protocol[T]):
    usage: str

    def parse(self, text: str) -> T: ...

    def format(self, value: T) -> str:
        return str(value)


class Choice(Kind[str]):
    """One of `names`, in any letter case."""

    def __init__(self, what: str, names: Iterable[str], aliases: Mapping[str, str] | None = None):
        self.what = what
        self.names = tuple(names)
        self.usage = "|".join(self.names)
        spellings = {name: name for name in self.names} | dict(aliases or {})
        self._by_spelling = {text.lower(): name for text, name in spellings.items()}

    def __contains__(self, text: str) -> bool:
        return text.lower() in self._by_spelling

    def parse(self, text: str) -> str:
        if text not in self:
            raise InputError(f"unknown {self.what} '{text}'; {suggest(text, self.names)}")
        return self._by_spelling[text.lower()]


class _Isa(Choice):
    """A known ISA, or a name that a newer library may have. That library then has the last word."""

    def parse(self, text: str) -> str:
        if text not in self and NEWER_NAME.fullmatch(text.lower()):
            return text.lower()
        return super().parse(text)


class Integer(Kind[int]):
    usage = "N"

    def __init__(self, low: int = 0, high: int = MAX_INTEGER):
        self.low, self.high = low, high

    def parse(self, text: str) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,30}", text):
            raise InputError(f"'{text}' is not a whole number")
        if int(text) < self.low:
            raise InputError(f"{text} is below the least value, {self.low}")
        if int(text) > self.high:
            raise InputError(f"{text} is above the greatest value, {self.high}")
        return int(text)


class Real:
    """A number, rounded to the f32 that the library will see. By default it must be finite."""

    usage = "X"

    def __init__(self, low: float = -_LARGEST, high: float = _LARGEST):
        self.low, self.high = low, high

    def parse(self, text: str) -> float:
        try:
            value = to_f32(float(text))
        except (ValueError, OverflowError):
            raise InputError(f"'{text}' is not a number that f32 can hold") from None
        if not math.isfinite(value) and (math.isfinite(self.high) or "inf" not in text.lower()):
            raise InputError(f"'{text}' is not a finite number that f32 can hold")
        if not self.low <= value <= self.high:
            raise InputError(f"{text} is outside {self.low:g} to {self.high:g}")
        return value

    def format(self, value: float) -> str:
        texts = (f"{value:.{digits}g}" for digits in range(6, 10))
        return next(text for text in texts if to_f32(float(text)) == to_f32(value))


def to_f32(value: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", value))[0])


class Percent(Kind[float]):
    usage = "PERCENT"

    def parse(self, text: str) -> float:
        if not re.fullmatch(r"\d{1,4}(\.\d*)? ?%?|\.\d+ ?%?", text):
            raise InputError(f"'{text}' is not a percentage, such as 5 or 7.5")
        return float(text.rstrip(" %"))


class Boolean:
    usage = "true|false"
    _spellings = Choice("truth value", ("true", "false"), {"1": "true", "0": "false"})

    def parse(self, text: str) -> bool:
        return self._spellings.parse(text) == "true"

    def format(self, value: bool) -> str:
        return str(value).lower()


class Text(Kind[str]):
    def __init__(self, usage: str):
        self.usage = usage

    def parse(self, text: str) -> str:
        return text


class Tag(Text):
    def parse(self, text: str) -> str:
        letter_tag(text)
        return text


class Dimensions:
    """`2x3x4`. The empty text is no dimensions."""

    usage = "NxN..."

    def parse(self, text: str) -> Dims:
        dims = tuple(COUNT.parse(part) for part in text.split("x")) if text else ()
        if len(dims) > MAX_RANK:
            raise InputError(f"{len(dims)} dimensions; oneDNN allows {MAX_RANK}")
        return dims

    def format(self, value: Dims) -> str:
        return "x".join(map(str, value))


class Flags(Kind[str]):
    """A set of letters, printed in the order of `letters`."""

    def __init__(self, letters: str):
        self.letters = letters
        self.usage = "".join(f"[{letter}]" for letter in letters)

    def parse(self, text: str) -> str:
        for letter in text:
            if letter not in self.letters:
                raise InputError(f"unknown flag '{letter}'; {suggest(letter, self.letters)}")
        return "".join(letter for letter in self.letters if letter in text)


class Each(Generic[T]):
    """A value per tensor, joined by colons.

    `parts` names the tensors; without it there may be any number. With `broadcast`, one value
    serves them all.
    """

    def __init__(self, item: Kind[T], parts: Sequence[str] = (), broadcast: bool = True):
        self.item, self.parts, self.broadcast = item, parts, broadcast
        self.usage = ":".join(parts) if parts else f"{item.usage}[:...]"

    def parse(self, text: str) -> tuple[T, ...]:
        values = tuple(self.item.parse(part) for part in text.split(":"))
        if self.parts and len(values) == 1 and (self.broadcast or not text):
            return values * len(self.parts)
        if self.parts and len(values) != len(self.parts):
            raise InputError(f"expected {self.usage}, but found {len(values)} parts")
        return values

    def format(self, value: tuple[T, ...]) -> str:
        return ":".join(self.item.format(part) for part in value)


class Unset:
    """A value of `kind`, or None for the empty text."""

    def __init__(self, kind: Kind[Any]):
        self.kind, self.usage = kind, kind.usage

    def parse(self, text: str) -> Any:
        return self.kind.parse(text) if text else None

    def format(self, value: Any) -> str:
        return "" if value is None else self.kind.format(value)


class ByTensor(Generic[T]):
    """A value for each of some tensors, as in `src:16+dst:4`. Without `names`, for any tensor."""

    def __init__(self, item: Kind[T], names: Sequence[str] = ()):
        self.item, self.names = item, names
        self.usage = f"{'|'.join(names) or 'TENSOR'}:{item.usage}[+...]"

    def parse(self, text: str) -> tuple[tuple[str, T], ...]:
        if not text:
            return ()
        values: dict[str, T] = {}
        for entry in text.split("+"):
            name, _, value = entry.partition(":")
            if not (name in self.names if self.names else is_tensor_name(name)):
                raise InputError(f"no tensor '{name}'; {suggest(name, self.names or PLAIN_NAMES)}")
            if not value:
                raise InputError(f"expected {name}:{self.item.usage}")
            if name in values:
                raise InputError(f"{name} is given twice")
            values[name] = self.item.parse(value)
        return tuple(sorted(values.items()))

    def format(self, value: tuple[tuple[str, T], ...]) -> str:
        return "+".join(f"{name}:{self.item.format(item)}" for name, item in value)


COUNT = Integer()
POSITIVE = Integer(1)
INT32 = Integer(-(2**31), 2**31 - 1)
MASK = Integer(0, 2**31 - 1)
REAL = Real()
REAL_OR_INFINITE = Real(-math.inf, math.inf)  # for limits, such as those of clip
BOOLEAN = Boolean()
DIMS = Dimensions()
ISA = _Isa("ISA", (*ISAS, "all", "default"), ISA_ALIASES)
THREADS = Integer(1, 4096)
PERCENT = Percent()
TAG = Tag("TAG")
DTYPE = Choice("data type", DTYPES)
DTYPE_OR_UNDEF = Choice("data type", (*DTYPES, "undef"))
DTYPE.usage = DTYPE_OR_UNDEF.usage = "TYPE"
