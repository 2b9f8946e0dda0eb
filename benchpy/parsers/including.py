"""Puts the words of each batch file after the --batch that names it."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Protocol

from benchpy.model.errors import suggest
from benchpy.parsers.file_search import FileSearch, named_file
from benchpy.parsers.words import BUNDLED_INPUTS, Word, file_words, with_values_joined

MAX_NESTING = 32


class BatchReader(Protocol):
    """What reading batches asks of a driver."""

    name: ClassVar[str]

    def words_of_folder(self, folder: Path) -> list[str]: ...


def with_batches(
    words: Iterable[Word],
    driver: Callable[[], BatchReader],
    search: FileSearch,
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
            yield from with_batches(file_words(path), driver, search, (*including, real))
        except UnicodeDecodeError:
            raise word.error("the file is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise word.error(error.strerror) from None


def _words_of_folder(word: Word, driver: BatchReader, search: FileSearch) -> list[str]:
    matches = search.matches(word, driver.name, [named_file(word)])
    folder = next(matches, None)
    if not (folder and folder.is_dir() and (words := driver.words_of_folder(folder))):
        return []
    search.warn_if_hiding(word, folder, filter(Path.is_dir, matches))
    return words


def _locate(word: Word, driver: str, search: FileSearch) -> Path:
    name = named_file(word)
    matches = (path for path in search.matches(word, driver, [name]) if not path.is_dir())
    if path := next(matches, None):
        if not path.is_file():  # it is read twice: once to check it, once to run it
            raise word.error("a batch must be a regular file, not a pipe or a device")
        search.warn_if_hiding(word, path, matches)
        return path
    bundled = sorted(path.name for path in (BUNDLED_INPUTS / driver).glob("*"))
    folders = dict.fromkeys(search.folders(word, driver))
    known = sorted(path.name for folder in folders for path in folder.glob("*") if path.is_file())
    hint = suggest(name, known, f"the bundled {driver} inputs are {', '.join(bundled)}")
    raise word.error(f"{search.where_sought(word, driver, name)}; {hint}")
