"""What the batch language needs to know about a driver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

from benchpy.model.attributes import Binary
from benchpy.model.errors import InputError, suggest
from benchpy.model.problem import Options, Problem
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.parsers.attributes import ATTRIBUTE_OPTIONS
from benchpy.parsers.descriptors import split_name
from benchpy.parsers.older import Config, config_types, modernize
from benchpy.parsers.options import COMMON_OPTIONS, Option, Scope
from benchpy.parsers.settings import CONTROL_OPTIONS
from benchpy.parsers.values import TAG


class Grammar(ABC):
    name: ClassVar[str]
    own_options: ClassVar[tuple[Option, ...]]  # in the order in which sweeps nest, outermost first
    attribute_options: ClassVar[tuple[Option, ...]] = ATTRIBUTE_OPTIONS

    @abstractmethod
    def parse_shape(self, text: str) -> Any:
        """The shape, as a NamedTuple or another hashable value. Raises `InputError`."""

    @abstractmethod
    def format_shape(self, shape: Any) -> str:
        """The canonical text of `shape`, without the name."""

    def settle(self, values: dict[str, Any]) -> None:  # noqa: B027 (optional)
        """Brings one combination of values to canonical form, in place. Raises `InputError`."""

    def check(self, options: Options, shape: Any) -> None:  # noqa: B027 (optional)
        """Raises `InputError` where the options cannot apply to the shape. Must be quick."""

    def override(self, shape: Any, field: str, value: int) -> Any:
        """`shape` under an option of `Scope.SHAPE`, such as --mb."""
        return shape._replace(**{field: value})

    @cached_property
    def options(self) -> tuple[Option, ...]:
        return (*self.own_options, *self.attribute_options, *COMMON_OPTIONS)

    @cached_property
    def _by_spelling(self) -> dict[str, Option]:
        return {
            spelling: option
            for option in (*CONTROL_OPTIONS, *self.options)
            for spelling in (option.name, *option.aliases)
        }

    def read_option(self, word: str) -> tuple[Option, tuple[Any, ...]]:
        if word.startswith("-v") and word[2:].isdigit():
            word = f"--verbose={word[2:]}"
        name, equals, text = word.removeprefix("--").partition("=")
        option = self._by_spelling.get(name) or self._by_spelling.get(name.replace("_", "-"))
        if option is None and name == "cfg" and equals and (option := self._by_spelling.get("dt")):
            types = option.parse(",".join(map(config_types, text.split(","))))
            return option, tuple(Config(t) if isinstance(t, tuple) else t for t in types)
        if option is None:
            hint = suggest(f"--{name}", [f"--{n}" for n in (*self._by_spelling, "batch", "reset")])
            hint = hint if hint.endswith("?") else f"see benchpy {self.name} --help"
            raise InputError(f"{self.name} has no such option; {hint}")
        if not equals:
            raise InputError(f"write the value after '=', as in --{name}={option.kind.usage}")
        return option, option.parse(text)

    def combine(self, values: dict[str, Any]) -> Options:
        """One combination: a value for each option that is part of the problem."""
        modernize(self.name, values)
        self.settle(values)
        if values["allow-enum-tags-only"]:
            for tag in self._tags(values):
                if (letters := letter_tag(tag)) not in SPECIAL_TAGS and letters not in _enum_tags():
                    raise InputError(
                        f"tag {tag} is not in dnnl_format_tag_t; if it is what you mean, "
                        "put --allow-enum-tags-only=false before it"
                    )
        words = (option.word(values[option.name]) for option in self.problem_options)
        return Options(" ".join([f"--{self.name}", *filter(None, words)]), values)

    @cached_property
    def problem_options(self) -> tuple[Option, ...]:
        """In the order of the canonical line. benchdnn checks a tag as soon as it reads it."""
        options = (o for o in self.options if o.scope in (Scope.PROBLEM, Scope.STICKY))
        return tuple(sorted(options, key=lambda option: option.name != "allow-enum-tags-only"))

    def _tags(self, values: Mapping[str, Any]) -> Iterator[str]:
        for option in self.own_options:
            if option.kind is TAG:
                yield values[option.name]
            elif getattr(option.kind, "item", None) is TAG:
                yield from values[option.name]
        for op in values.get("attr-post-ops", ()):
            if isinstance(op, Binary) and op.tag != "grouped":
                yield op.tag

    def describe(self, shape: Any, name: str) -> str:
        text = self.format_shape(shape)
        if not name:
            return text
        return f'{text}{"_" if text[0].isdigit() else ""}n"{name}"'

    def problem(self, line: str) -> Problem:
        """The problem of a canonical line."""
        options, _, descriptor = line.partition(" ")[2].rpartition(" ")
        shape, name, descriptor = self._read_descriptor(descriptor)
        return Problem(self.name, self._read_options(options), shape, descriptor, name)

    @lru_cache(maxsize=4096)  # noqa: B019 (grammars live as long as the process)
    def _read_options(self, text: str) -> Options:
        values = {option.name: option.defaults[0] for option in self.problem_options}
        for word in text.split():
            option, (values[option.name],) = self.read_option(word)
        return self.combine(values)

    @lru_cache(maxsize=4096)  # noqa: B019
    def _read_descriptor(self, text: str) -> tuple[Any, str, str]:
        written, name = split_name(text)
        shape = self.parse_shape(written)
        return shape, name, self.describe(shape, name)


@cache
def _enum_tags() -> frozenset[str]:
    lines = Path(__file__).with_name("enum_tags.txt").read_text().splitlines()
    return frozenset(tag for line in lines if not line.startswith("#") for tag in line.split())
