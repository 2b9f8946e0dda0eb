"""Opens the files that a run writes, so that neither an input nor another run's work is lost."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TextIO

from benchpy.model.errors import InputError, RunError


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raises `InputError` for an output that cannot be written, without changing any file."""
    existed = os.path.lexists(path)
    if any(_is_same_file(path, other) for other in inputs):
        raise InputError(f"-o {path}: this would overwrite the input")
    try:
        path.open("a").close()
    except OSError as error:
        raise InputError(f"-o {path}: {error.strerror}") from None
    if not existed:
        path.unlink(missing_ok=True)


def numbered_names(name: str) -> Iterator[str]:
    """Names to try for a file that nobody named: `repro.c`, `repro-2.c`, and so on."""
    stem, suffix = os.path.splitext(name)
    yield name
    yield from (f"{stem}-{number}{suffix}" for number in count(2))


def new_file(name: str) -> Path:
    """Creates an empty file under the first free one of its `numbered_names`.

    So it overwrites nothing, also not the file of a run that ends at the same time.
    """
    paths = map(Path, numbered_names(name))
    while True:
        path = next(paths)
        with writing_to(path), suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path


def _is_same_file(path: Path, other: Path) -> bool:
    return os.path.exists(path) and os.path.exists(other) and path.samefile(other)


@contextmanager
def locked_output(path: Path) -> Iterator[TextIO]:
    """Opens a file to append to, unless another run is writing it. Raises `InputError`."""
    try:
        stream = path.open("a", encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise InputError(f"-o {path}: {error.strerror}") from None
    try:
        if path.is_file():  # devices may be shared
            _lock(stream, path)
        yield stream
    finally:
        with suppress(ImportError, OSError):  # or a fork of the caller would keep the lock
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_UN)
        with suppress(OSError):  # each write was flushed, and its failure reported
            stream.close()


def _lock(stream: TextIO, path: Path) -> None:
    try:
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"-o {path}: another run is writing this file") from None
    except (ImportError, OSError):  # Windows, or a network file system without locks
        return


@contextmanager
def writing_to(name: object) -> Iterator[None]:
    """Turns a failure to write into a `RunError` that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"cannot write {name}: {error.strerror}") from None
