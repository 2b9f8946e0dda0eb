"""Values as C source. Whatever a text holds, it stays text."""

import math
import re
import struct
import textwrap
from collections.abc import Iterable

from benchpy.model.wording import printable

WIDTH = 100
_NO_BREAK = "\N{NO-BREAK SPACE}"


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def string(text: bytes) -> str:
    """A string literal. Its spaces are escaped, so that lines are never broken inside it."""
    plain = re.compile(rb"[\w.,:;+=#/-]")
    letters = (chr(byte) if plain.match(bytes([byte])) else f"\\{byte:03o}" for byte in text)
    return f'"{"".join(letters)}"'


def comment_text(text: str) -> str:
    """Text that can neither end nor nest a comment, and forms no trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable(text))


def real(value: float) -> str:
    """The shortest literal that gives exactly this value."""
    if not math.isfinite(value):
        return {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}[str(value)]
    if value.is_integer() and abs(value) < 2**31 and str(value) != "-0.0":
        return str(int(value))
    if _as_float(value) == value:
        texts = (f"{value:.{digits}g}" for digits in range(1, 10))
        shortest = next(text for text in texts if _as_float(float(text)) == value)
        if float(shortest) != value:
            return f"{float(shortest)!r}f"
    return repr(value)


def single(value: float) -> str:
    """The literal of what a parameter of type float makes of this value."""
    return real(_as_float(value))


def _as_float(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    return rounded


def braced(items: Iterable[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "0") + "}"


def wrapped(statement: str, indent: str = "") -> str:
    """Breaks a long line after commas, but not before the last item in braces."""
    unbroken = re.sub(r"(?<!,) |(?<=,) (?=\w+\})", _NO_BREAK, statement)
    lines = textwrap.fill(
        unbroken,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + " " * 8,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace(_NO_BREAK, " ")
