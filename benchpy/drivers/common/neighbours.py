"""Problems that differ from a given one in one small thing, as a cache's key might overlook."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.parsers.attribute_options import SCRATCHPAD, PostOps, Quantizations
from benchpy.parsers.options import OFFSET, Option
from benchpy.parsers.values import Boolean, Choice, Flags

MOST_NEIGHBOURS = 48
# Words that may take each other's place in the text of a value.
_ALIKE = (
    ("abx", "axb", "aBx16b", "aBx8b"),
    ("ab", "ba"),
    ("abc", "acb"),
    ("f32", "bf16", "f16"),
    ("s8", "u8", "s32"),
    ("s4", "u4"),
    ("common", "per_oc", "per_tensor"),
    ("add", "mul", "max"),
    ("relu", "tanh"),
)


def neighbours(problem: Problem) -> list[Problem]:
    """The valid neighbours. Each option and the shape take turns, so the limit omits none."""
    driver = get_driver(problem.driver)
    options = [*driver.own_options, *driver.attribute_options, OFFSET]
    options = [o for o in options if o in driver.problem_options and o is not SCRATCHPAD]
    shapes = _other_numbers(driver.shapes.format(problem.shape))
    groups = [_valid(problem, ({}, shape)) for shape in shapes]
    for option in options:
        changes = [({option.name: text}, None) for text in _other_texts(option, problem[option])]
        groups.append(_valid(problem, *changes))
    found = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*groups))))
    return [other for other in found if other != problem][:MOST_NEIGHBOURS]


def _valid(problem: Problem, *changes: tuple[dict[str, str], str | None]) -> Iterator[Problem]:
    for options, shape in changes:
        with suppress(InputError):
            yield problem.replace(options, shape=shape)


def _other_texts(option: Option[Any], value: Any) -> Iterator[str]:
    kind, text = option.kind, option.kind.format(value)
    if value != option.defaults[0]:
        yield ""
    if isinstance(kind, Boolean):
        yield kind.format(not value)
    elif isinstance(kind, Flags):
        yield from ("".join(set(text) ^ {letter}) for letter in kind.letters)
    elif isinstance(kind, Choice) and len(kind.names) < 12:
        yield from kind.names
    elif isinstance(kind, PostOps | Quantizations) or option is OFFSET:
        yield from _other_entries(kind, text.split("+") if text else [])
    if text == "any":
        yield from ("abx", "axb")
    yield from _other_words(text)


def _other_entries(kind: object, entries: list[str]) -> Iterator[str]:
    """A list of entries with one more, with one less, and backwards."""
    if isinstance(kind, PostOps):
        yield "+".join([*entries, "relu"])
    elif not entries:
        yield "src:common:2" if isinstance(kind, Quantizations) else "src:16"
    yield from ("+".join(entries[:i] + entries[i + 1 :]) for i in range(len(entries)))
    yield "+".join(reversed(entries))


def _other_words(text: str) -> Iterator[str]:
    """The text with one word or number changed, and with a word changed wherever it stands."""
    parts = re.split(r"([:+])", text)
    for place, part in enumerate(parts):
        others = [word for words in _ALIKE if part in words for word in words if word != part]
        if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", part):
            others = [f"{float(part) + 1:g}"]
        for other in others:
            yield "".join([*parts[:place], other, *parts[place + 1 :]])
            yield "".join(other if each == part else each for each in parts)


def _other_numbers(descriptor: str) -> Iterator[str]:
    """A descriptor with one number changed, in one place or in all that it stands in."""
    for number in re.finditer(r"\d+(\.\d*)?(e-?\d+)?", descriptor):
        other = str(int(number[0]) + 1) if number[0].isdigit() else f"{2 * float(number[0]):g}"
        yield descriptor[: number.start()] + other + descriptor[number.end() :]
        yield re.sub(rf"(?<![\d.]){re.escape(number[0])}(?![\d.])", other, descriptor)
