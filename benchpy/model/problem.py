"""A problem: a driver, its option values and a shape."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from benchpy.model.attributes import Attributes

T = TypeVar("T")
# Run settings as they were written: (name, parsed value), of which later ones win.
Controls = tuple[tuple[str, Any], ...]
MAX_COUNT_DIGITS = 15  # a float holds such a count exactly
_COUNT = re.compile(rf"\*(\d{{1,{MAX_COUNT_DIGITS}}})$")


@dataclass(frozen=True, eq=False)
class OptionKey(Generic[T]):
    """Names an option, and tells mypy the type of its value."""

    name: str


class _ByOption:
    values: Mapping[str, Any]  # by the options' names

    def __getitem__(self, option: OptionKey[T]) -> T:
        value: T = self.values[option.name]
        return value

    def get(self, option: OptionKey[T], default: T) -> T:
        """The value of an option that only some drivers have."""
        return self[option] if option.name in self.values else default


class OptionValues(_ByOption):
    """A value for each option of a problem, while it is brought to canonical form."""

    def __init__(self, values: Mapping[str, Any]):
        self.values: dict[str, Any] = dict(values)

    def __contains__(self, option: OptionKey[Any]) -> bool:
        return option.name in self.values

    def __setitem__(self, option: OptionKey[T], value: T) -> None:
        self.values[option.name] = value


class ProblemGrammar(Protocol):
    """What a Problem asks of its driver, to stay valid and to print itself."""

    def check(self, options: "Options", shape: Any) -> None: ...

    def validated(self, shape: Any, name: str) -> tuple[Any, str]: ...

    def changed(
        self, options: "Options", shape: Any, changes: Mapping[str, Any]
    ) -> tuple["Options", Any]: ...


@dataclass(frozen=True)
class Options(_ByOption):
    """One combination of option values, shared by all the shapes that run under it."""

    text: str  # the canonical line up to the descriptor
    values: Mapping[str, Any] = field(compare=False, repr=False)
    grammar: ProblemGrammar = field(compare=False, repr=False)

    @cached_property
    def attributes(self) -> Attributes:
        named = {f.name: "attr-" + f.name.replace("_", "-") for f in fields(Attributes)}
        given = {name: self.values.get(option) for name, option in named.items()}
        return Attributes(**{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True, slots=True)
class Problem:
    """A valid problem. However it is made, one that is not valid raises `InputError`."""

    driver: str
    options: Options
    shape: Any  # hashable, and the driver's own
    # The shape's canonical text, with the name. It is always derived, whatever is given.
    descriptor: str = field(default="", compare=False)
    name: str = ""
    # Run settings that were in force where the problem was written, such as a file's
    # --max-ms-per-prb. They say how to run it, not what it is.
    controls: Controls = field(default=(), compare=False)

    _: KW_ONLY
    is_checked: InitVar[bool] = False  # only for a Batch, which has just checked these very parts

    def __post_init__(self, is_checked: bool) -> None:
        if is_checked:
            return
        grammar = self.options.grammar
        shape, descriptor = grammar.validated(self.shape, self.name)
        grammar.check(self.options, shape)
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "descriptor", descriptor)

    def __getitem__(self, option: OptionKey[T]) -> T:
        value: T = self.options.values[option.name]
        return value

    def __str__(self) -> str:
        """The canonical line."""
        return f"{self.options.text} {self.descriptor}"

    @property
    def attributes(self) -> Attributes:
        return self.options.attributes

    def replace(
        self,
        options: Mapping[str, Any] | None = None,
        *,
        shape: Any = None,
        name: str | None = None,
        controls: Controls | None = None,
    ) -> "Problem":
        """Returns a copy with new options, by name, or a new shape. Either may be given as text."""
        new_options, new_shape = self.options, self.shape if shape is None else shape
        if options:
            new_options, new_shape = self.options.grammar.changed(new_options, new_shape, options)
        return Problem(
            self.driver,
            new_options,
            new_shape,
            name=self.name if name is None else name,
            controls=self.controls if controls is None else controls,
        )


def repeat_count(name: str) -> int:
    """How often a layer occurs in its model: the N of a name that ends in `*N`."""
    match = _COUNT.search(name)
    return int(match[1]) if match else 1


def without_name(line: str) -> str:
    """A canonical line less its name and count: what comparisons match on."""
    start, _, name = line.partition('n"')
    return start.removesuffix("_") if name.endswith('"') else line
