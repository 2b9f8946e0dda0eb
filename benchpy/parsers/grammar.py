"""What the batch language needs to know about a driver."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

from benchpy.model.attributes import Binary, Depthwise
from benchpy.model.errors import InputError, closest
from benchpy.model.problem import MAX_COUNT_DIGITS, Options, OptionValues, Problem
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.parsers.attribute_options import ATTRIBUTE_OPTIONS, POST_OPS
from benchpy.parsers.descriptors import split_name
from benchpy.parsers.file_search import FileSearch
from benchpy.parsers.older import Config, config_types
from benchpy.parsers.older_options import ALL_ATTRIBUTES, OlderOption
from benchpy.parsers.options import COMMON_OPTIONS, ENUM_TAGS_ONLY, Option, Scope
from benchpy.parsers.settings import CONTROL_OPTIONS
from benchpy.parsers.shape_family import ShapeFamily
from benchpy.parsers.values import TAG
from benchpy.parsers.words import Word


class Grammar:
    shapes: ClassVar[ShapeFamily[Any]]
    # In the order in which sweeps nest, outermost first.
    own_options: ClassVar[tuple[Option[Any], ...]]
    attribute_options: ClassVar[tuple[Option[Any], ...]] = ATTRIBUTE_OPTIONS
    own_older_options: ClassVar[tuple[OlderOption[Any], ...]] = ()
    fuses_depthwise: ClassVar[bool] = False  # whether it takes the dw post-op
    # The options that lead a repro line of benchdnn's, if not in the order of `own_options`.
    order_that_benchdnn_prints: ClassVar[tuple[Option[Any], ...]] = ()

    def __init__(self, name: str):
        self.name = name

    def modernize(self, values: OptionValues) -> None:
        """Rewrites what older benchdnn versions spelled differently. Raises `InputError`."""

    def changed_meanings(self, lists: Mapping[Option[Any], tuple[Any, ...]]) -> Iterator[str]:
        """Warnings for values of its own options that older versions read in another way."""
        yield from ()

    def canonicalize(self, values: OptionValues) -> None:
        """Gives values that mean the same problem one form. Raises `InputError`."""

    def check(self, options: Options, shape: Any) -> None:
        """Checks quickly that the options can apply to the shape. Raises `InputError`."""

    def is_descriptor(self, word: str) -> bool:
        return not word.startswith("-")

    def located(self, word: Word, search: FileSearch) -> Word:
        """A descriptor that names a file, with the path at which a worker will find it."""
        return word

    def words_of_folder(self, folder: Path) -> list[str]:
        """What `--batch=FOLDER` stands for. It is empty where a folder is no batch."""
        return []

    def as_in_a_file(self, options: Options, shape: Any, warn: Callable[[str], None]) -> Options:
        """The options less what benchdnn passes over in batch files, and a command line may not."""
        return options

    def values_that_benchdnn_prints(self, problem: Problem) -> dict[Option[Any], Any]:
        """The values that its repro line has and the canonical line leaves out or shortens."""
        return {}

    def descriptor_that_benchdnn_prints(self, problem: Problem) -> str:
        return problem.descriptor

    def split_name(self, descriptor: str) -> tuple[str, str]:
        return split_name(descriptor)

    @cached_property
    def options(self) -> tuple[Option[Any], ...]:
        return (*self.own_options, *self.attribute_options, *COMMON_OPTIONS, *self.older_options)

    @cached_property
    def older_options(self) -> tuple[OlderOption[Any], ...]:
        if not self.attribute_options:
            return self.own_older_options
        return (*self.own_older_options, ALL_ATTRIBUTES)

    @cached_property
    def problem_options(self) -> tuple[Option[Any], ...]:
        """The options of the canonical line, in its order."""
        options = (o for o in self.options if o.scope in (Scope.PROBLEM, Scope.STICKY))
        # benchdnn checks a tag as soon as it reads it, so the permission has to come first.
        return tuple(sorted(options, key=lambda option: option is not ENUM_TAGS_ONLY))

    @cached_property
    def _by_spelling(self) -> dict[str, Option[Any]]:
        return {
            spelling: option
            for option in (*CONTROL_OPTIONS, *self.options)
            for spelling in (option.name, *option.aliases)
        }

    def find_option(self, name: str) -> Option[Any]:
        """The option of that name, without dashes. Raises `InputError`."""
        if option := self._by_spelling.get(name) or self._by_spelling.get(name.replace("_", "-")):
            return option
        if meant := closest(name, (*self._by_spelling, "batch", "reset")):
            raise InputError(f"{self.name} has no --{name}; did you mean --{meant}?")
        raise InputError(f"{self.name} has no --{name}; see benchpy {self.name} --help")

    def read_option(self, word: str) -> tuple[Option[Any], tuple[Any, ...]]:
        if word.startswith("-v") and word[2:].isdigit():
            word = f"--verbose={word[2:]}"
        name, equals, text = word.lstrip("-").partition("=")
        known = self._by_spelling
        if name == "cfg" and equals and "cfg" not in known and (option := known.get("dt")):
            types = option.parse(",".join(map(config_types, text.split(","))))
            return option, tuple(Config(t) if isinstance(t, tuple) else t for t in types)
        option = self.find_option(name)
        if not equals or not word.startswith(f"--{name}"):
            raise InputError(f"write the value after '=', as in --{name}={option.kind.usage}")
        return option, option.parse(text)

    def combine(self, by_name: Mapping[str, Any]) -> Options:
        """One combination, from a value for each option that is part of the problem."""
        values = OptionValues(by_name)
        self.modernize(values)
        self.canonicalize(values)
        post_ops = values.get(POST_OPS, ())
        if not self.fuses_depthwise and any(isinstance(op, Depthwise) for op in post_ops):
            raise InputError(f"only conv can fuse the post-op dw, and this is {self.name}")
        operands = [op.tag for op in post_ops if isinstance(op, Binary)]
        if "grouped" in operands and "grouped" not in by_name:
            raise InputError(f"a post-op's operand is grouped, but {self.name} has no --grouped")
        if values[ENUM_TAGS_ONLY]:
            for tag in (*self.own_tags(values), *(tag for tag in operands if tag != "grouped")):
                _check_enum_tag(tag)
        words = (option.word(values[option]) for option in self.problem_options)
        return Options(" ".join([f"--{self.name}", *filter(None, words)]), values.values, self)

    def restated(self, options: Options, shape: Any) -> Options:
        """The options with today's in place of older ones, whose meaning may need the shape."""
        given = [option for option in self.older_options if option.name in options.values]
        if not given:
            return options
        values = OptionValues(options.values)
        for option in given:
            if (value := values.values.pop(option.name)) not in option.defaults:
                option.restate(value, values, shape)
        return self.combine(values.values)

    def own_tags(self, values: OptionValues | Options) -> Iterator[str]:
        for option in self.own_options:
            if option.kind is TAG:
                yield values[option]
            elif option.item_kind is TAG:
                yield from values[option]

    def changed(
        self, options: Options, shape: Any, changes: Mapping[str, Any]
    ) -> tuple[Options, Any]:
        """The options and the shape after some options were set. Raises `InputError`."""
        values, shape = dict(options.values), self._canonical(shape)[0]
        for name, given in changes.items():
            option = self.find_option(name)
            value = option.validated(given)
            if option.scope is Scope.SHAPE:
                shape = self.shapes.override(shape, option.name, value) if value else shape
            elif option in (*self.problem_options, *self.older_options):
                values[option.name] = value
            else:
                raise InputError(f"--{name} says how to run a problem, and is no part of it")
        return self.restated(self.combine(values), shape), shape

    def validated(self, shape: Any, name: str) -> tuple[Any, str]:
        """The shape as a worker will read it, and its descriptor. Raises `InputError`."""
        shape, text = self._canonical(shape)
        if not name:
            return shape, text
        if " " in name or not name.isprintable():
            raise InputError("a name is one word, without blanks or control characters")
        _, star, count = name.rpartition("*")
        if star and count.isdecimal() and len(count) > MAX_COUNT_DIGITS:
            raise InputError(f"the count that ends a name has at most {MAX_COUNT_DIGITS} digits")
        separator = "" if text[0].isalpha() else "_"
        return shape, f'{text}{separator}n"{name}"'

    @lru_cache(maxsize=4096)  # noqa: B019 (grammars live as long as the process)
    def _canonical(self, shape: Any) -> tuple[Any, str]:
        """Checks a shape or its text by reading it back, and gives the shape and its text."""
        parsed = self.shapes.parse(shape if isinstance(shape, str) else self.shapes.format(shape))
        return parsed, self.shapes.format(parsed)

    def problem(self, line: str) -> Problem:
        """The problem of a canonical line. Raises `InputError`."""
        words, _, descriptor = line.partition(" ")[2].rpartition(" ")
        text, name = self.split_name(descriptor)
        options, shape = self._read_options(words), self._canonical(text)[0]
        for option in self._shape_options:  # such as --mb, which only a typed line has
            if value := options.values.get(option.name):
                shape = self.shapes.override(shape, option.name, value)
                text = self.shapes.format(shape)
        return Problem(self.name, self.restated(options, shape), text, name=name)

    @cached_property
    def _shape_options(self) -> tuple[Option[Any], ...]:
        return tuple(option for option in self.options if option.scope is Scope.SHAPE)

    @lru_cache(maxsize=4096)  # noqa: B019
    def _read_options(self, text: str) -> Options:
        values = {option.name: option.defaults[0] for option in self.problem_options}
        for word in text.split():
            option, given = self.read_option(word)
            if len(given) > 1:
                raise InputError(f"{word}: one problem has one value for each option")
            values[option.name] = given[0]
        return self.combine(values)


def _check_enum_tag(tag: str) -> None:
    if (letters := letter_tag(tag)) not in SPECIAL_TAGS and letters not in _enum_tags():
        raise InputError(
            f"tag {tag} is not in dnnl_format_tag_t; if it is what you mean, "
            "put --allow-enum-tags-only=false before it"
        )


@cache
def _enum_tags() -> frozenset[str]:
    lines = Path(__file__).with_name("enum_tags.txt").read_text().splitlines()
    return frozenset(tag for line in lines if not line.startswith("#") for tag in line.split())
