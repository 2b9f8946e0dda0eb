"""Small helpers for messages."""


def counted(count: int, noun: str) -> str:
    """The count with its noun, as in `1 problem` and `2,000 problems`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(*parts: str | None, separator: str = "; ") -> str:
    """Joins the parts that are not empty."""
    return separator.join(filter(None, parts))


def printable(text: str) -> str:
    """Escapes control characters, so that they act on no terminal and break no format."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def number(value: float | None) -> str:
    """A number with three significant digits, and no exponent."""
    if value is None:
        return ""
    text = f"{value:#.3g}"
    if value and "e" not in text:
        return text.removesuffix(".")
    rounded = float(text)
    decimals = 0 if not rounded else max(0, 2 - int(f"{rounded:e}".partition("e")[2]))
    return f"{value:.{decimals}f}"
