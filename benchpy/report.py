"""Sends a run's records to the screen and to files, and closes them all with one verdict."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.answers import Cliff
from benchpy.model.comparison import Record
from benchpy.model.ending import Ending
from benchpy.model.errors import InputError, RunError, suggest
from benchpy.model.finding import Finding
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Section
from benchpy.model.wording import counted
from benchpy.store.output_files import check_writable, locked_output, writing_to
from benchpy.store.resume import ResumedFile
from benchpy.writers.base import Writer
from benchpy.writers.comparisons import PipedComparisons, TerminalComparisons
from benchpy.writers.plain import FindingsWriter, ListingWriter, PlainWriter
from benchpy.writers.terminal import TerminalWriter

# Imported only when asked for.
FORMATS = {
    ".jsonl": "jsonl.JsonlWriter",
    ".csv": "csv.CsvWriter",
    ".md": "markdown.MarkdownWriter",
    ".xml": "junit.JunitWriter",
    ".html": "html.HtmlWriter",
}


@dataclass(frozen=True)
class Stream:
    """What a workflow gives: the first record, the others as they come, and where they go."""

    info: RunInfo
    records: Iterable[Record]
    outputs: Sequence[Path] = ()
    sections: Callable[[], Sequence[Section]] = tuple  # to be asked after the last record
    # With this, an interrupt only ends the records, and the sections follow.
    on_interrupt: Callable[[KeyboardInterrupt], None] | None = None
    # Only a search for bugs has these. They are whole once the sections were asked for.
    findings: Sequence[Finding] | None = None
    cliffs: Callable[[], Sequence[Cliff]] = tuple  # to be asked after the last record
    ending: Callable[[], Ending | None] = Ending  # to be asked last, unless the run was cut short
    resumed: ResumedFile | None = None  # one of the outputs, which has its results already
    read_from: Sequence[Path] = ()


def check_outputs(
    paths: Sequence[Path], inputs: Sequence[Path], warn: Callable[[str], None]
) -> None:
    """Raises `InputError` for a path that cannot be written, without changing any file."""
    for position, path in enumerate(paths):
        if path.suffix.lower() not in FORMATS:
            hint = suggest(path.suffix, FORMATS)
            raise InputError(f"-o {path}: the suffix picks the format; {hint}")
        check_writable(path, inputs)
        if path.resolve() in (earlier.resolve() for earlier in paths[:position]):
            raise InputError(f"-o {path}: the file is named twice")
        if path.suffix.lower() == ".html" and not find_spec("plotly"):
            warn(f"{path} will have no charts; they need plotly")


def usual_screen(output: TextIO, stream: Stream) -> Writer:
    """The writer for standard output."""
    info, kind = stream.info, Writer
    if stream.findings is not None:
        kind = FindingsWriter
    elif info.comparison:
        kind = TerminalComparisons if output.isatty() else PipedComparisons
    elif not info.targets:
        kind = ListingWriter
    else:
        kind = TerminalWriter if output.isatty() else PlainWriter
    return kind(output, info)


def deliver(
    stream: Stream,
    screen: Writer | None = None,
    keep: Callable[[Record], None] | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Writes each record as it arrives. However the run ends, every output gets the summary."""
    summary, resumed = Summary(stream.info), stream.resumed
    paths = [path for path in stream.outputs if not resumed or path != resumed.path]
    with ExitStack() as stack:
        # No file is emptied before all are known to be this run's.
        files = [stack.enter_context(locked_output(path)) for path in paths]
        writers = [_file_writer(*pair, stream.info) for pair in zip(paths, files, strict=True)]
        # The files are finished first, since the screen may be blocked or gone.
        last_step, first_steps = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        for writer in writers:
            _step(writer, writer.start)
            first_steps.callback(_step, writer, writer.finish, summary)
        if screen:
            writers.append(screen)
            _step(screen, screen.start)
            last_step.enter_context(_finishing(screen, summary))
        # Flushing each line of a listing or of a stored run would take longer than making it.
        flushes = bool(stream.info.targets) and not stream.read_from
        is_interrupted = False
        try:
            for record in stream.records:
                rows = summary.add(record)
                if keep:
                    keep(record)
                _add(writers, [record], rows, flushes)
        except KeyboardInterrupt as interrupt:
            if not stream.on_interrupt:
                raise
            stream.on_interrupt(interrupt)
            is_interrupted = True
        except InputError as error:  # it was sound when it was checked
            raise RunError(f"the run could not go on: {error}") from None
        finally:
            with suppress(RunError, OSError):  # `finish` will meet the same error
                _add(writers, [], summary.close(), flushes)
        if summary.disturbed and not stream.read_from:
            results = counted(summary.disturbed, "result")
            warn(f"other work disturbed {results}, whose times may be too long")
        summary.sections, summary.cliffs = stream.sections(), stream.cliffs()
        if not is_interrupted:
            ending = stream.ending()
            summary.tally.coverage.ending = resumed.completed(ending) if resumed else ending
        if resumed:
            resumed.close_with(summary.closing_records(), summary.tally.coverage.ending)
    return summary


@contextmanager
def _finishing(screen: Writer, summary: Summary) -> Iterator[None]:
    """Closes the screen with the summary, unless its reader has left, as with `| head`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except BaseException:
        with suppress(RunError, OSError):  # the terminal is gone after SIGHUP, which is the cause
            _step(screen, screen.finish, summary)
        raise
    _step(screen, screen.finish, summary)


def _file_writer(path: Path, file: TextIO, info: RunInfo) -> Writer:
    if path.is_file():
        with writing_to(path):
            file.truncate(0)
    module, name = FORMATS[path.suffix.lower()].split(".")
    writer: Writer = getattr(import_module(f"benchpy.writers.{module}"), name)(file, info)
    return writer


def _add(
    writers: Sequence[Writer], records: Sequence[Record], rows: Sequence[Row], flushes: bool
) -> None:
    for writer in writers:
        try:
            for record in records:
                writer.add(record)
            for row in rows:
                writer.add_row(row)
            if flushes:
                writer.stream.flush()
        except OSError:
            with writing_to(writer.stream.name):
                raise


def _step(writer: Writer, step: Callable[..., None], *arguments: Any) -> None:
    with writing_to(getattr(writer.stream, "name", "the output")):
        step(*arguments)
        writer.stream.flush()
