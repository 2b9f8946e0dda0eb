"""The batch language: options are state, and each descriptor runs under all its combinations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from benchpy.model.errors import InputError
from benchpy.model.problem import Controls, Options, Problem
from benchpy.parsers.descriptors import split_name
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.words import Word, with_batches

MAX_PROBLEMS = 20_000_000
MAX_WORDS = 5_000_000
MAX_BATCH_READS = 50_000
_MAX_KEPT_COMBINATIONS = 20_000


@dataclass
class Survey:
    """What the validating pass learned."""

    count: int = 0
    unfiltered: int = 0  # before --match
    warnings: list[str] = field(default_factory=list)
    unused: list[Word] = field(default_factory=list)  # command-line options after the last problem


class Batch:
    """The problems of a command line, expanded lazily and as often as needed.

    `defaults` replaces the default values of options, also after --reset.
    """

    def __init__(
        self, grammar: Grammar, args: Sequence[str], defaults: Mapping[str, Any] | None = None
    ):
        self.grammar, self.args, self.defaults = grammar, args, defaults or {}

    def survey(self) -> Survey:
        """Checks all the input without running anything. Raises `InputError`."""
        survey = Survey()
        # Sizes come first, so that an input past the limit is refused without expanding it.
        for sweep, word in self._descriptors(survey):
            survey.unfiltered += sweep.size
            if survey.unfiltered > MAX_PROBLEMS:
                raise word.error(f"the input expands to more than {MAX_PROBLEMS:,} problems")
        for sweep, word in self._descriptors(Survey()):
            try:
                for options, (shape, _, _) in sweep.pairs(word.text):
                    sweep.grammar.check(options, shape)
                    survey.count += 1
            except InputError as error:
                raise word.error(error) from None
        return survey

    def __iter__(self) -> Iterator[Problem]:
        for sweep, word in self._descriptors(Survey()):
            for options, (shape, descriptor, name) in sweep.pairs(word.text):
                yield Problem(sweep.grammar.name, options, shape, descriptor, name, sweep.controls)

    def _descriptors(self, survey: Survey) -> Iterator[tuple["_Sweep", Word]]:
        state = _State(self.grammar, self.defaults, survey)
        batch_reads = 0
        for count, word in enumerate(with_batches(map(Word, self.args), self.grammar.name)):
            if count > MAX_WORDS:
                raise word.error(f"the input has more than {MAX_WORDS:,} words")
            if word.text.startswith("--batch="):
                if (batch_reads := batch_reads + 1) > MAX_BATCH_READS:
                    raise word.error(f"more than {MAX_BATCH_READS:,} batch files are included")
            elif word.text.startswith("-"):
                state.apply(word)
            else:
                yield state.sweep(), word
        survey.unused = list(state.waiting.values())


class _State:
    """The option values so far."""

    def __init__(self, grammar: Grammar, defaults: Mapping[str, Any], survey: Survey):
        self.grammar, self.survey = grammar, survey
        self.initial = {
            option: (defaults[option.name],) if option.name in defaults else option.defaults
            for option in grammar.options
        }
        self.values = dict(self.initial)
        self.controls: dict[str, Any] = {}
        self.waiting: dict[Option, Word] = {}  # command-line options that reached no problem yet
        self._sweep: _Sweep | None = None

    def apply(self, word: Word) -> None:
        self._sweep = None
        if word.text == f"--{self.grammar.name}":
            return
        if word.text == "--reset":
            for option, values in self.initial.items():
                if option.scope is not Scope.STICKY:
                    self._set(option, values, word)
            return
        try:
            option, values = self.grammar.read_option(word.text)
        except InputError as error:
            raise word.error(error) from None
        if option.scope is Scope.CONTROL:
            self.controls[option.name] = values[0]
            return
        self._set(option, values, word)
        for other in self.initial:
            if other.name == option.clears:
                self._set(other, other.defaults, word)
        if word.file is None:
            self.waiting[option] = word

    def _set(self, option: Option, values: tuple[Any, ...], cause: Word) -> None:
        if values == self.values[option] and cause.file:
            return
        self.values[option] = values
        if (overridden := self.waiting.pop(option, None)) and cause.file:
            self.survey.warnings.append(
                f"{overridden.text} reached no problem: {cause.text} at {cause.place} overrides it"
            )

    def sweep(self) -> "_Sweep":
        self.waiting.clear()
        if self._sweep is None:
            self._sweep = _Sweep(self.grammar, dict(self.values), tuple(self.controls.items()))
        return self._sweep


_Variant = tuple[Any, str, str]  # shape, descriptor, name


class _Sweep:
    """All the combinations of one state."""

    def __init__(self, grammar: Grammar, values: dict[Option, tuple[Any, ...]], controls: Controls):
        self.grammar, self.controls = grammar, controls
        self._lists = {option.name: values[option] for option in grammar.problem_options}
        self._overrides = {o.name: v for o, v in values.items() if o.scope is Scope.SHAPE}
        self._pattern = next(v[0] for option, v in values.items() if option.name == "match")
        self.size = prod(map(len, values.values()))

    def pairs(self, descriptor: str) -> Iterator[tuple[Options, _Variant]]:
        variants = list(self._variants(descriptor))
        kept = self.size <= _MAX_KEPT_COMBINATIONS
        combinations: Iterable[Options] = self._kept if kept else self._combinations()
        for options in combinations:
            for variant in variants:
                if not self._pattern or self._pattern.search(f"{options.text} {variant[1]}"):
                    yield options, variant

    @cached_property
    def _kept(self) -> list[Options]:
        return list(self._combinations())

    def _combinations(self) -> Iterator[Options]:
        for values in product(*self._lists.values()):
            yield self.grammar.combine(dict(zip(self._lists, values, strict=True)))

    def _variants(self, descriptor: str) -> Iterator[_Variant]:
        if descriptor.split() != [descriptor] or not descriptor.isprintable():
            raise InputError("a descriptor is one word, without blanks or control characters")
        text, name = split_name(descriptor)
        written = self.grammar.parse_shape(text)
        for values in product(*self._overrides.values()):
            shape = written
            for option, value in zip(self._overrides, values, strict=True):
                if value:
                    shape = self.grammar.override(shape, option, value)
            yield shape, self.grammar.describe(shape, name), name
