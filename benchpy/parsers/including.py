"""Puts the words of each batch file after the --batch that names it."""

from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Protocol

from benchpy.model.errors import InputError, suggest
from benchpy.parsers.file_search import FileSearch, named_file
from benchpy.parsers.text_files import STANDARD_INPUT, name_of, text_lines
from benchpy.parsers.words import (
    BUNDLED_INPUTS,
    MAX_WORD_LENGTH,
    Word,
    file_words,
    with_repeats_dropped,
    with_values_joined,
)

MAX_NESTING = 32
MAX_PIPED_LINES = 1_000_000
MAX_PIPED_CHARACTERS = 20_000_000
PipedTexts = dict[Path, str]  # a pipe can be read only once, and a batch is read several times


class BatchReader(Protocol):
    """What reading batches asks of a driver."""

    name: str

    def words_of_folder(self, folder: Path) -> list[str]: ...


def with_batches(
    words: Iterable[Word],
    driver: Callable[[], BatchReader],
    search: FileSearch,
    piped: PipedTexts,
    including: tuple[Path, ...] = (),
) -> Iterator[Word]:
    """Yields `words`, with the contents of each batch file after the word that names it.

    `driver` gives the driver in force, whose folders of inputs are searched.
    """
    for word in with_values_joined(words):
        yield word
        if not word.text.startswith("--batch="):
            continue
        try:
            if in_folder := _words_of_folder(word, driver(), search):
                yield from (word._replace(text=text) for text in in_folder)
                continue
            path = _locate(word, driver().name, search)
            if (real := path.resolve()) in including:
                chain = " -> ".join(p.name for p in (*including[including.index(real) :], real))
                raise word.error(f"batch files include each other: {chain}")
            if len(including) >= MAX_NESTING:
                raise word.error(f"batch files nest more than {MAX_NESTING} deep")
            search.note_opened(word, driver().name, path)
            inner = with_repeats_dropped(file_words(path, _lines(path, piped)))
            yield from with_batches(inner, driver, search, piped, (*including, real))
        except OSError as error:
            raise word.error(error.strerror) from None


def _lines(path: Path, piped: PipedTexts) -> Iterable[str]:
    if path != STANDARD_INPUT and path.is_file():
        return text_lines(path, MAX_WORD_LENGTH)
    if path not in piped:
        text = StringIO()
        for number, line in enumerate(text_lines(path, MAX_WORD_LENGTH), 1):
            text.write(line)
            if number > MAX_PIPED_LINES or text.tell() > MAX_PIPED_CHARACTERS:
                limits = f"{MAX_PIPED_LINES:,} lines and {MAX_PIPED_CHARACTERS:,} characters"
                raise InputError(f"{name_of(path)}: a batch in a pipe has at most {limits}")
        piped[path] = text.getvalue()
    return StringIO(piped[path])


def _words_of_folder(word: Word, driver: BatchReader, search: FileSearch) -> list[str]:
    matches = search.matches(word, driver.name, [named_file(word)])
    folder = next(matches, None)
    if not (folder and folder.is_dir() and (words := driver.words_of_folder(folder))):
        return []
    search.warn_if_hiding(word, folder, filter(Path.is_dir, matches))
    return words


def _locate(word: Word, driver: str, search: FileSearch) -> Path:
    name = named_file(word)
    if Path(name) == STANDARD_INPUT:
        return STANDARD_INPUT
    matches = (path for path in search.matches(word, driver, [name]) if not path.is_dir())
    if path := next(matches, None):
        search.warn_if_hiding(word, path, matches)
        return path
    bundled = sorted(path.name for path in (BUNDLED_INPUTS / driver).glob("*"))
    folders = dict.fromkeys(search.folders(word, driver))
    known = sorted(path.name for folder in folders for path in folder.glob("*") if path.is_file())
    hint = suggest(name, known, f"the bundled {driver} inputs are {', '.join(bundled)}")
    raise word.error(f"{search.where_sought(word, driver, name)}; {hint}")
