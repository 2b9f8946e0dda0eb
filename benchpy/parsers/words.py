"""Batch files and command lines, as a stream of words that know where they stand."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from benchpy.model.errors import InputError, suggest

MAX_NESTING = 32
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
    """A word that starts with # ends its line. A backslash joins the words around it."""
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
    """The options that name a file may have a blank in place of the `=`."""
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


class BatchReader(Protocol):
    """What reading batches asks of a driver."""

    name: ClassVar[str]

    def words_of_folder(self, folder: Path) -> list[str]: ...


def with_batches(
    words: Iterable[Word],
    driver: Callable[[], BatchReader],
    files: dict[Path, None],
    including: tuple[Path, ...] = (),
) -> Iterator[Word]:
    """`words`, with the contents of each batch file after the word that names it.

    `driver` gives the driver in force, whose bundled inputs are searched. Each file that is read
    is added to `files`.
    """
    for word in with_values_joined(words):
        yield word
        if not word.text.startswith("--batch="):
            continue
        try:
            if in_folder := _words_of_folder(word, driver()):
                yield from (word._replace(text=text) for text in in_folder)
                continue
            path = _locate(word, driver().name)
            if (real := path.resolve()) in including:
                chain = " -> ".join(p.name for p in (*including[including.index(real) :], real))
                raise word.error(f"batch files include each other: {chain}")
            if len(including) >= MAX_NESTING:
                raise word.error(f"batch files nest more than {MAX_NESTING} deep")
            files[path] = None
            yield from with_batches(file_words(path), driver, files, (*including, real))
        except UnicodeDecodeError:
            raise word.error("the file is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise word.error(error.strerror) from None


def named_file(word: Word) -> str:
    """The file that an option such as --batch names."""
    name = re.sub(r"""^(["'])(.*)\1$""", r"\2", word.text.partition("=")[2])
    if not name:
        raise word.error("needs a file name")
    return os.path.expanduser(name)


def search_path(word: Word, driver: str) -> list[Path]:
    """The folders in which that file is sought. The last has the driver's bundled inputs."""
    folders = [Path(), *([word.file.parent] if word.file else []), BUNDLED_INPUTS / driver]
    if word.file and word.file.is_relative_to(BUNDLED_INPUTS):
        del folders[0]  # a bundled input means the same in every folder
    return folders


def _words_of_folder(word: Word, driver: BatchReader) -> list[str]:
    paths = (folder / named_file(word) for folder in search_path(word, driver.name))
    folder = next(filter(os.path.exists, paths), None)
    return driver.words_of_folder(folder) if folder and folder.is_dir() else []


def _locate(word: Word, driver: str) -> Path:
    name, folders = named_file(word), search_path(word, driver)
    for folder in folders:
        if os.path.exists(path := folder / name) and not path.is_dir():
            if not path.is_file():  # it is read twice: once to check it, once to run it
                raise word.error("a batch must be a regular file, not a pipe or a device")
            return path
    bundled = sorted(path.name for path in folders[-1].glob("*"))
    nearby = [path.name for path in word.file.parent.glob("*")] if word.file else []
    hint = suggest(name, bundled + nearby, f"the bundled {driver} inputs are {', '.join(bundled)}")
    raise word.error(f"no such file; {hint}")
