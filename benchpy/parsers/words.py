"""Batch files and command lines, as a stream of words that know where they stand."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchpy.model.errors import InputError, suggest

MAX_WORD_LENGTH = 1_000_000
SWEPT_NAME = "[A-Za-z][A-Za-z0-9_]*"
PLACEHOLDER = re.compile(rf"\{{({SWEPT_NAME})\}}")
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

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.origin

    def error(self, cause: object) -> "WordError":
        shown = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        shown = shown if shown.isprintable() else repr(shown)
        error = WordError(f"{self.place}: {shown}: {cause}")
        error.word = self
        return error


class WordError(InputError):
    """Bad input that was found at one word."""

    word: Word


def file_words(path: Path) -> Iterator[Word]:
    """Yields the words of a batch file.

    A word that starts with # ends its line. A backslash joins the words around it.
    """
    held: Word | None = None
    joining = False
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(iter(lambda: lines.readline(MAX_WORD_LENGTH), ""), 1):
            if len(line) + (len(held.text) if held else 0) >= MAX_WORD_LENGTH:
                raise InputError(f"{path}:{number}: line of over {MAX_WORD_LENGTH:,} characters")
            for text in line.split():
                if text.startswith("#"):
                    break
                stem = text.removesuffix("\\")
                if held and joining and not stem.startswith("--"):
                    held = held._replace(text=held.text + stem)
                elif stem:
                    if held:
                        yield held
                    held = Word(stem, path, number)
                joining = stem != text
    if held:
        yield held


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
