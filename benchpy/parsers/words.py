"""Batch files and command lines, as a stream of words that know where they stand."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchpy.model.errors import InputError, suggest
from benchpy.parsers.pasted_lines import (
    REPRO,
    PastedProblem,
    is_other_output,
    pasted_problem,
    starts_status_line,
)
from benchpy.parsers.text_files import name_of

MAX_WORD_LENGTH = 1_000_000
SWEPT_NAME = "[A-Za-z][A-Za-z0-9_]*"
PLACEHOLDER = re.compile(rf"\{{({SWEPT_NAME})\}}")
_COMMENT = re.compile(r"(?<!\S)#")
_PACKAGE = Path(__file__).parents[1]
# The wheel holds the inputs inside the package; a checkout has them beside it.
BUNDLED_INPUTS = (
    _PACKAGE / "inputs" if (_PACKAGE / "inputs").is_dir() else _PACKAGE.parent / "inputs"
)


class Word(NamedTuple):
    text: str
    file: Path | None = None
    line: int = 0
    origin: str = "command line"  # the place of a word that is in no batch file
    pasted: PastedProblem | None = None  # if the word is a whole line that benchdnn printed

    @property
    def place(self) -> str:
        return f"{name_of(self.file)}:{self.line}" if self.file else self.origin

    def error(self, cause: object) -> "WordError":
        shown = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        shown = shown if shown.isprintable() else repr(shown)
        error = WordError(f"{self.place}: {shown}: {cause}")
        error.word = self
        return error


class WordError(InputError):
    """Bad input that was found at one word."""

    word: Word


def file_words(path: Path, lines: Iterable[str]) -> Iterator[Word]:
    """Yields the words of a batch file.

    A word that starts with # ends its line. A backslash joins the words around it.
    """
    held: Word | None = None
    joining = False
    other_output: Word | None = None
    has_pasted_lines = False
    for number, line in enumerate(lines, 1):
        if held and len(line) + len(held.text) >= MAX_WORD_LENGTH:
            raise InputError(f"{held.place}: line of over {MAX_WORD_LENGTH:,} characters")
        line = _COMMENT.split(line, maxsplit=1)[0] if "#" in line else line
        if not line.startswith("--") and (pasted := pasted_problem(line)):
            if held:
                yield held
            held, joining = Word(line.strip(), path, number, pasted=pasted), False
            has_pasted_lines = True
        elif not line.startswith("--") and is_other_output(line):
            other_output = other_output or Word(line.strip(), path, number)
        else:
            for text in line.split():
                stem = text.removesuffix("\\")
                if held and joining and not stem.startswith("--"):
                    held = held._replace(text=held.text + stem)
                elif stem:
                    if held:
                        yield held
                    held = Word(stem, path, number)
                joining = stem != text
    if other_output and not has_pasted_lines:
        raise other_output.error(f"this is a program's output, but no line has {REPRO}")
    if held:
        yield held


def with_pasted_lines_read(words: Iterable[Word]) -> Iterator[Word]:
    """A command line's words. A line that benchdnn printed is one, even if a shell split it."""
    line: list[Word] = []
    has_repro = False
    for word in words:
        if not line and not starts_status_line(word.text):
            yield word._replace(pasted=pasted_problem(word.text)) if " " in word.text else word
            continue
        line.append(word)
        if has_repro and (word.text.startswith("--case=") or not word.text.startswith("-")):
            text = " ".join(each.text for each in line)
            yield word._replace(text=text, pasted=pasted_problem(text))
            line, has_repro = [], False
        has_repro |= word.text == REPRO
    if line:
        raise line[0].error(f"a line of benchdnn's needs its {REPRO} part, up to the descriptor")


def with_repeats_dropped(words: Iterable[Word]) -> Iterator[Word]:
    """The words, with each pasted problem once.

    benchdnn names a problem as it starts it, with its status, with its times and in its summary.
    Only the line of status is sure to have all settings.
    """
    results: set[PastedProblem] = set()
    latest: PastedProblem | None = None
    announced: Word | None = None  # it stands for its problem unless a line of status follows
    for word in words:
        pasted = word.pasted
        is_repeat = bool(pasted and latest and pasted.is_same_problem(latest))
        if announced and not is_repeat:
            yield announced
            announced = None
        latest = pasted
        if not pasted:
            yield word
        elif pasted.is_result:
            announced = None
            if (problem := pasted._replace(target_flags=())) not in results:
                results.add(problem)
                yield word
        elif not is_repeat:
            announced = word
    if announced:
        yield announced


def with_values_joined(words: Iterable[Word]) -> Iterator[Word]:
    """Joins --batch and --case to their file, where a blank stands in place of the `=`."""
    words = iter(words)
    for word in words:
        if word.text in ("--batch", "--case"):
            word = word._replace(text=f"{word.text}={next(words, Word('')).text}")
        yield word


def filled_in(words: Iterable[Word], values: Mapping[str, int], used: set[str]) -> Iterator[Word]:
    """`words`, with a value in place of each name in braces. Those names are added to `used`."""
    for word in words:
        for name in PLACEHOLDER.findall(word.text):
            if name not in values:
                raise word.error(f"no --sweep has the name {name}; {suggest(name, values)}")
            used.add(name)
        yield word._replace(text=PLACEHOLDER.sub(lambda found: str(values[found[1]]), word.text))
