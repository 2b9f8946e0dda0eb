"""The batch language: options are state, and each descriptor runs under all its combinations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from benchpy.model.errors import InputError
from benchpy.model.problem import Controls, Options, Problem
from benchpy.parsers.attribute_options import POST_OPS
from benchpy.parsers.changed_meanings import warnings_for_post_ops
from benchpy.parsers.file_search import FileSearch
from benchpy.parsers.grammar import Grammar
from benchpy.parsers.including import PipedTexts, with_batches
from benchpy.parsers.options import MATCH, Option, Scope
from benchpy.parsers.pasted_lines import PastedProblem
from benchpy.parsers.settings import EXPANSION_OPTIONS, SETTING_OPTIONS
from benchpy.parsers.words import Word, filled_in, with_pasted_lines_read

MAX_PROBLEMS = 20_000_000
MAX_WORDS = 5_000_000
MAX_BATCH_READS = 50_000
_MAX_KEPT_COMBINATIONS = 20_000
_GLOBAL_FILTERS = {"global-impl": "impl", "global-skip-impl": "skip-impl"}
_POSITIONAL = (*SETTING_OPTIONS, *EXPANSION_OPTIONS)  # the controls that act on later problems


@dataclass
class Survey:
    """What the validating pass learned."""

    count: int = 0
    unfiltered: int = 0  # before --match
    warnings: list[str] = field(default_factory=list)
    unused: list[Word] = field(default_factory=list)  # command-line options after the last problem
    drivers: dict[str, None] = field(default_factory=dict)  # those with problems, in order
    controls: dict[Controls, None] = field(default_factory=dict)  # each set that problems have
    final_controls: dict[str, Any] = field(default_factory=dict)
    files: dict[Path, None] = field(default_factory=dict)  # the batch files that were read
    swept: set[str] = field(default_factory=set)  # the names that stood in braces


class Batch:
    """The problems of a command line, expanded lazily and as often as needed.

    `defaults` replaces the default values of options, also after --reset. `grammars` finds the
    driver that a word such as `--matmul` switches to. `swept` has a value for each name in braces.
    """

    def __init__(
        self,
        grammar: Grammar,
        args: Sequence[str | Word],
        defaults: Mapping[str, Any] | None = None,
        grammars: Callable[[str], Grammar | None] = lambda name: None,
        swept: Mapping[str, int] | None = None,
    ):
        self.grammar, self.args, self.defaults = grammar, args, defaults or {}
        self.grammars, self.swept = grammars, swept
        self._piped: PipedTexts = {}

    def at(self, swept: Mapping[str, int]) -> "Batch":
        """The same words at a point of a sweep."""
        batch = Batch(self.grammar, self.args, self.defaults, self.grammars, swept)
        batch._piped = self._piped
        return batch

    def survey(self) -> Survey:
        """Checks all the input without running anything. Raises `InputError`."""
        return self._survey

    @cached_property
    def _survey(self) -> Survey:
        survey = Survey()
        # Sizes come first, so that an input past the limit is refused without expanding it.
        for grid, word in self._descriptors(survey):
            survey.unfiltered += grid.size
            if survey.unfiltered > MAX_PROBLEMS:
                raise word.error(f"the input expands to more than {MAX_PROBLEMS:,} problems")
        for grid, word in self._descriptors(Survey()):
            try:
                for options, (shape, _, _) in grid.pairs(word, survey.warnings.append):
                    grid.grammar.check(options, shape)
                    survey.count += grid.repeats
                survey.drivers[grid.grammar.name] = survey.controls[grid.controls] = None
            except InputError as error:
                raise word.error(error) from None
        return survey

    def __iter__(self) -> Iterator[Problem]:
        # Should a file change after the survey, the workers still check each line that they run.
        is_checked = "_survey" in vars(self)
        for grid, word in self._descriptors(Survey()):
            driver, controls = grid.grammar.name, grid.controls
            try:
                for options, (shape, name, text) in grid.pairs(word, lambda _: None):
                    problem = Problem(
                        driver, options, shape, text, name, controls, is_checked=is_checked
                    )
                    for _ in range(grid.repeats):
                        yield problem
            except InputError as error:
                raise word.error(error) from None

    def places(self) -> Iterator[int]:
        """The index that each problem would have without --match."""
        place = 0
        for grid, word in self._descriptors(Survey()):
            for options, (_, _, text) in grid.pairs(word, lambda _: None, filtered=False):
                if grid.matches(options, text):
                    yield from range(place, place + grid.repeats)
                place += grid.repeats

    def _descriptors(self, survey: Survey) -> Iterator[tuple["_Grid", Word]]:
        state = _State(self.grammar, self.defaults, survey)
        batch_reads, started = 0, False
        given = (word if isinstance(word, Word) else Word(word) for word in self.args)
        search = FileSearch(survey.files, survey.warnings.append)
        words = with_batches(
            with_pasted_lines_read(given), lambda: state.grammar, search, self._piped
        )
        if self.swept:
            words = filled_in(words, self.swept, survey.swept)
        for count, word in enumerate(words):
            if count > MAX_WORDS:
                raise word.error(f"the input has more than {MAX_WORDS:,} words")
            if word.pasted:
                started = True
                yield self._pasted(word, word.pasted, state, search)
            elif word.text.startswith("--batch="):
                if (batch_reads := batch_reads + 1) > MAX_BATCH_READS:
                    raise word.error(f"more than {MAX_BATCH_READS:,} batch files are included")
            elif state.grammar.is_descriptor(word.text):
                started = True
                yield state.grid(word), state.grammar.located(word, search)
            elif not (grammar := self._named_driver(word.text)):
                state.apply(word)
            elif started or word.file or grammar is not state.grammar:
                state.switch(grammar, word)
        survey.unused = list(state.waiting.values())
        survey.final_controls = state.controls

    def _pasted(
        self, line: Word, pasted: PastedProblem, around: "_State", search: FileSearch
    ) -> tuple["_Grid", Word]:
        """A line that benchdnn printed. What it sets holds for no other problem."""
        grammar = self._named_driver(pasted.driver) if pasted.driver else around.grammar
        if not grammar:
            raise line.error(f"benchpy has no {pasted.driver} driver")
        words = [line._replace(text=text) for text in (*pasted.settings, *pasted.words)]
        if not words or not grammar.is_descriptor(words[-1].text):
            raise line.error("this line does not end with a descriptor; it may have been cut")
        if pasted.target_flags:
            around.survey.warnings.append(
                f"{line.place}: passed over {' '.join(pasted.target_flags)}; "
                "such options of the whole run belong on the command line"
            )
        state = around.for_pasted_line(grammar, line)
        for word in words[:-1]:
            state.apply(word)
        return state.grid(words[-1]), grammar.located(words[-1], search)

    def _named_driver(self, text: str) -> Grammar | None:
        if text == f"--{self.grammar.name}":
            return self.grammar
        return self.grammars(text[2:]) if text.startswith("--") else None


class _State:
    """The option values so far."""

    def __init__(self, grammar: Grammar, defaults: Mapping[str, Any], survey: Survey):
        self.grammar, self.defaults, self.survey = grammar, defaults, survey
        self.values = dict(self.initial)
        self.controls: dict[str, Any] = {}
        # The command line's options that have reached no problem yet.
        self.waiting: dict[Option[Any], Word] = {}
        self._grid: _Grid | None = None
        self._warned: set[str] = set()

    @property
    def initial(self) -> dict[Option[Any], tuple[Any, ...]]:
        return {
            o: (self.defaults[o.name],) if o.name in self.defaults else o.defaults
            for o in self.grammar.options
        }

    def switch(self, grammar: Grammar, word: Word) -> None:
        """Changes the driver. That resets, so that canonical lines can follow each other."""
        self._reset(word)
        self.grammar, self._grid = grammar, None
        self.values = {o: self.values.get(o, values) for o, values in self.initial.items()}

    def for_pasted_line(self, grammar: Grammar, line: Word) -> "_State":
        """A copy with the driver's defaults, from which --match still chooses."""
        state = copy(self)
        state.values, state.controls = dict(self.values), dict(self.controls)
        self.waiting.pop(MATCH, None)
        state.switch(grammar, line)
        state.values[MATCH] = self.values[MATCH]
        return state

    def _reset(self, word: Word) -> None:
        for option, values in self.initial.items():
            if option.scope is not Scope.STICKY:
                self._set(option, values, word)

    def apply(self, word: Word) -> None:
        self._grid = None
        if word.text == "--reset":
            self._reset(word)
            return
        try:
            option, values = self.grammar.read_option(word.text)
        except InputError as error:
            raise word.error(error) from None
        if option is POST_OPS:
            self._warn_once(word, warnings_for_post_ops(word.text.partition("=")[2], values))
        if option.scope is Scope.CONTROL:
            if option.name in _GLOBAL_FILTERS:  # each replaces the other
                self.controls |= dict.fromkeys(_GLOBAL_FILTERS, ())
            self.controls[option.name] = values[0]
        else:
            self._set(option, values, word)
        if option.clears:
            for other in self.values:
                if other.name == option.clears:
                    self._set(other, other.defaults, word)
        if word.file is None and (option.scope is not Scope.CONTROL or option in _POSITIONAL):
            self.waiting[option] = word

    def _set(self, option: Option[Any], values: tuple[Any, ...], cause: Word) -> None:
        unchanged, self.values[option] = values == self.values[option], values
        if unchanged and cause.file:
            return
        overridden = self.waiting.pop(option, None)
        if overridden and (cause.file or cause.pasted or "=" not in cause.text):
            place = f" at {cause.place}" if cause.file else ""
            self.survey.warnings.append(
                f"{overridden.text} reached no problem: {cause.text}{place} overrides it"
            )

    def _warn_once(self, word: Word, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                self.survey.warnings.append(f"{word.place}: {message}")

    def grid(self, descriptor: Word) -> "_Grid":
        self.waiting.clear()
        if self._grid is None:
            self._warn_once(descriptor, self.grammar.changed_meanings(self.values))
            self._grid = _Grid(self.grammar, dict(self.values), tuple(self.controls.items()))
        return self._grid


_NamedShape = tuple[Any, str, str]  # the shape, its name, and the canonical descriptor of both


class _Grid:
    """All the combinations of one state."""

    def __init__(
        self, grammar: Grammar, values: dict[Option[Any], tuple[Any, ...]], controls: Controls
    ):
        self.grammar, self.controls = grammar, controls
        self._lists = {option.name: values[option] for option in grammar.problem_options}
        self._lists |= {o.name: values[o] for o in grammar.older_options if values[o] != o.defaults}
        self._overrides = {o.name: v for o, v in values.items() if o.scope is Scope.SHAPE}
        self._pattern = values[MATCH][0]
        named = dict(controls)
        if any(map(named.get, _GLOBAL_FILTERS)):
            self._lists |= {local: (named[name],) for name, local in _GLOBAL_FILTERS.items()}
        self.repeats: int = named.get("repeats-per-prb", 1)
        self.size = prod(map(len, values.values())) * self.repeats

    def pairs(
        self, word: Word, warn: Callable[[str], None], filtered: bool = True
    ) -> Iterator[tuple[Options, _NamedShape]]:
        def warn_here(message: str) -> None:
            warn(f"{word.place}: {message}")

        shapes = list(self._shapes(word.text))
        kept = self.size <= _MAX_KEPT_COMBINATIONS
        combinations: Iterable[Options] = self._kept if kept else self._combinations()
        for options in combinations:
            options = self.grammar.restated(options, shapes[0][0])
            if word.file:
                options = self.grammar.as_in_a_file(options, shapes[0][0], warn_here)
            for named_shape in shapes:
                if not (filtered and self._pattern) or self.matches(options, named_shape[2]):
                    yield options, named_shape

    def matches(self, options: Options, descriptor: str) -> bool:
        return not self._pattern or bool(self._pattern.is_in(f"{options.text} {descriptor}"))

    @cached_property
    def _kept(self) -> list[Options]:
        return list(self._combinations())

    def _combinations(self) -> Iterator[Options]:
        options = {option.name: option for option in self.grammar.problem_options}
        dependent = [(name, options[o.only_with]) for name, o in options.items() if o.only_with]
        for combination in product(*self._lists.values()):
            values = dict(zip(self._lists, combination, strict=True))
            if not any(
                values[needed.name] in needed.defaults and values[name] != self._lists[name][0]
                for name, needed in dependent
            ):
                yield self.grammar.combine(values)

    def _shapes(self, descriptor: str) -> Iterator[_NamedShape]:
        """The shape under each value of options such as --mb."""
        if descriptor.split() != [descriptor] or not descriptor.isprintable():
            raise InputError("a descriptor is one word, without blanks or control characters")
        text, name = self.grammar.split_name(self.grammar.shapes.modernize(descriptor))
        written, _ = self.grammar.validated(text, name)
        for values in product(*self._overrides.values()):
            shape = written
            for option, value in zip(self._overrides, values, strict=True):
                if value:
                    shape = self.grammar.shapes.override(shape, option, value)
            shape, text = self.grammar.validated(shape, name)
            yield shape, name, text
