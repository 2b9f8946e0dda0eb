"""What --vary and --sweep ask for."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple


class Varied(NamedTuple):
    """One --vary: an option's name, and its values as they were written."""

    option: str
    values: tuple[str, ...]


class Variant(NamedTuple):
    """A value for each option that is varied."""

    choices: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return " ".join(f"{option}={value}" for option, value in self.choices)


class Swept(NamedTuple):
    """One --sweep: the name that stands in braces, and its values in rising order."""

    name: str
    values: tuple[int, ...]


def variants_of(varied: Sequence[Varied]) -> list[Variant]:
    """Every combination, with the last option changing fastest. Without options there is none."""
    lists = [[(each.option, value) for value in each.values] for each in varied]
    return [Variant(choices) for choices in product(*lists)] if lists else []
