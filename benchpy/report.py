"""Sends Results to the screen and to files."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from benchpy.model.errors import InputError, OutputError, suggest
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.writers.base import Writer
from benchpy.writers.plain import PlainWriter
from benchpy.writers.summary import Summary

# Imported only when asked for.
FORMATS = {".jsonl": "jsonl.JsonlWriter", ".csv": "csv.CsvWriter"}


def check_outputs(paths: Sequence[Path]) -> None:
    """Raises `InputError` for a path that cannot be written, without touching any file."""
    for position, path in enumerate(paths):
        if path.suffix.lower() not in FORMATS:
            hint = suggest(path.suffix, FORMATS)
            raise InputError(f"-o {path}: the suffix picks the format; {hint}")
        if path.resolve() in (earlier.resolve() for earlier in paths[:position]):
            raise InputError(f"-o {path}: the file is named twice")
        existed = os.path.lexists(path)
        try:
            path.open("a").close()
        except OSError as error:
            raise InputError(f"-o {path}: {error.strerror}") from None
        if not existed:
            path.unlink()


def screen_writer() -> Writer:
    if not sys.stdout.isatty():
        return PlainWriter(sys.stdout)
    from benchpy.writers.terminal import TerminalWriter  # rich is slow to import

    return TerminalWriter(sys.stdout)


def report(
    run: Mapping[str, Any],
    results: Iterable[Result],
    paths: Sequence[Path] = (),
    also_failing: Collection[Status] = (),
) -> int:
    """Writes each result as it arrives, then the summary. Returns the exit status."""
    summary = Summary(also_failing)
    # A listing stays a valid batch file, so its summary goes to standard error.
    stream = sys.stdout if run["targets"] else sys.stderr
    try:
        write(run, results, paths, screen_writer(), summary.add)
    finally:
        print(*summary.lines(), sep="\n", file=stream)
    return summary.exit_status


def write(
    run: Mapping[str, Any],
    results: Iterable[Result],
    paths: Sequence[Path],
    screen: Writer | None,
    observe: Callable[[Result], None],
) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(_file_writer(path)) for path in paths]
        writers = [*files, *filter(None, [screen])]
        for writer in writers:
            _guarded(writer, writer.start, run)
            stack.callback(_guarded, writer, writer.finish)
        # Flushing each of a listing's lines would take longer than making them.
        deliver = _guarded if run["targets"] else _unflushed
        for result in results:
            observe(result)
            for writer in writers:
                deliver(writer, writer.add, result)


@contextmanager
def _file_writer(path: Path) -> Iterator[Writer]:
    module, name = FORMATS[path.suffix.lower()].split(".")
    stream: TextIO = path.open("w", encoding="utf-8", newline="")
    try:
        yield getattr(import_module(f"benchpy.writers.{module}"), name)(stream)
    finally:
        with suppress(OSError):  # each write was flushed, and its failure reported
            stream.close()


def _unflushed(writer: Writer, step: Callable[..., None], *arguments: Any) -> None:
    try:
        step(*arguments)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {writer.stream.name}: {error.strerror}") from None


def _guarded(writer: Writer, step: Callable[..., None], *arguments: Any) -> None:
    _unflushed(writer, step, *arguments)
    _unflushed(writer, writer.stream.flush)
