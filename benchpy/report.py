"""Sends Results to the screen and to files."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO, TypeVar

from benchpy.model.comparison import Comparison
from benchpy.model.errors import InputError, OutputError, suggest
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.writers.base import Writer
from benchpy.writers.cells import printable
from benchpy.writers.plain import PlainWriter
from benchpy.writers.summary import summary_for
from benchpy.writers.verdicts import VerdictWriter

# Imported only when asked for.
FORMATS = {
    ".jsonl": "jsonl.JsonlWriter",
    ".csv": "csv.CsvWriter",
    ".md": "markdown.MarkdownWriter",
    ".xml": "junit.JunitWriter",
    ".html": "html.HtmlWriter",
}
Record = TypeVar("Record", bound=Result | Comparison)


def check_outputs(paths: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    """Raises `InputError` for a path that cannot be written, without touching any file."""
    for position, path in enumerate(paths):
        if path.suffix.lower() not in FORMATS:
            hint = suggest(path.suffix, FORMATS)
            raise InputError(f"-o {path}: the suffix picks the format; {hint}")
        if path.resolve() in (earlier.resolve() for earlier in paths[:position]):
            raise InputError(f"-o {path}: the file is named twice")
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"-o {path}: this would overwrite the input")
        if path.suffix.lower() == ".html" and not find_spec("plotly"):
            print(f"warning: {path} will have no charts; they need plotly", file=sys.stderr)
        check_writable(path)


def check_writable(path: Path) -> None:
    existed = os.path.lexists(path)
    try:
        path.open("a").close()
    except OSError as error:
        raise InputError(f"-o {path}: {error.strerror}") from None
    if not existed:
        path.unlink()


def screen_writer(run: Mapping[str, Any]) -> Writer:
    if "comparison" in run:
        return VerdictWriter(sys.stdout)
    if not sys.stdout.isatty():
        return PlainWriter(sys.stdout)
    from benchpy.writers.terminal import TerminalWriter  # rich is slow to import

    return TerminalWriter(sys.stdout)


def report(
    run: Mapping[str, Any],
    results: Iterable[Record],
    paths: Sequence[Path] = (),
    also_failing: Collection[Status] = (),
) -> int:
    """Writes each result as it arrives, then the summary. Returns the exit status."""
    run = {**run, "fail_on": list(also_failing)}
    summary = summary_for(run)
    # A listing stays a valid batch file, so its summary goes to standard error.
    stream = sys.stdout if run["targets"] or "comparison" in run else sys.stderr
    try:
        write(run, results, paths, screen_writer(run), summary.add)
    finally:
        print(*map(printable, summary.lines()), sep="\n", file=stream)
    return summary.exit_status


def write(
    run: Mapping[str, Any],
    results: Iterable[Record],
    paths: Sequence[Path],
    screen: Writer | None,
    observe: Callable[[Record], None],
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
                step = writer.add if isinstance(result, Result) else writer.add_comparison
                deliver(writer, step, result)


@contextmanager
def _file_writer(path: Path) -> Iterator[Writer]:
    module, name = FORMATS[path.suffix.lower()].split(".")
    stream: TextIO = path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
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
