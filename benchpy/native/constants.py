"""Numbers of oneDNN's headers that know their own names, so that a C program can show them."""

from collections.abc import Iterable
from typing import Self


class Constant(int):
    c_name: str

    def __new__(cls, value: int, c_name: str) -> Self:
        constant = super().__new__(cls, value)
        constant.c_name = c_name
        return constant


def combined(flags: Iterable[int]) -> int:
    """The flags' bits together."""
    value, names = 0, []
    for flag in flags:
        value |= flag
        names.append(flag.c_name if isinstance(flag, Constant) else str(flag))
    return Constant(value, " | ".join(names) or "0")
