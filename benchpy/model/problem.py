"""A problem: a driver, its option values and a shape."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from benchpy.model.attributes import Attributes

Controls = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Options:
    """One combination of option values, shared by all the shapes that run under it."""

    text: str  # the canonical line up to the descriptor
    values: Mapping[str, Any] = field(compare=False, repr=False)

    @cached_property
    def attributes(self) -> Attributes:
        named = {f.name: "attr-" + f.name.replace("_", "-") for f in fields(Attributes)}
        return Attributes(**{k: self.values[v] for k, v in named.items() if v in self.values})


@dataclass(frozen=True, slots=True)
class Problem:
    driver: str
    options: Options
    shape: Any  # hashable, and the driver's own
    descriptor: str = field(compare=False)  # the shape's canonical text, with the name
    name: str = ""
    # Run settings that were in force where the problem was written, such as a file's
    # --max-ms-per-prb. They say how to run it, not what it is.
    controls: Controls = field(default=(), compare=False)

    def __getitem__(self, option: str) -> Any:
        return self.options.values[option]

    def __str__(self) -> str:
        """The canonical line."""
        return f"{self.options.text} {self.descriptor}"

    @property
    def attributes(self) -> Attributes:
        return self.options.attributes


def repeat_count(name: str) -> int:
    """How often a layer occurs in its model: the N of a name that ends in `*N`."""
    match = re.search(r"\*(\d{1,9})$", name)
    return int(match[1]) if match else 1


def without_name(line: str) -> str:
    """A canonical line less its name and count: what comparisons match on."""
    return re.sub(r'_?n".*"$', "", line)
