"""Reads any file that holds results."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from benchpy.parsers.text_files import name_of, text_lines
from benchpy.store.spool import Spool
from benchpy.store.stored_run import StoredRun, read_results


def read_stored_runs(paths: Iterable[Path]) -> Iterator[StoredRun]:
    """Result files of benchpy's, what benchdnn printed, or verbose logs. Raises `InputError`."""
    spool = Spool()  # one for all, since a process may open only so many files
    return (_stored_run(path, spool) for path in paths)


def _stored_run(path: Path, spool: Spool) -> StoredRun:
    with closing(text_lines(path)) as rest:
        head = []  # a pipe can be read only once
        for line in rest:
            head.append(line)
            if line.strip():
                break
        first, lines = "".join(head).strip(), chain(head, rest)
        if first.startswith("{") or not first or path.suffix == ".jsonl":
            return read_results(name_of(path), lines, spool)
        return _run_of_another_tool(path, lines)


def _run_of_another_tool(path: Path, lines: Iterable[str]) -> StoredRun:
    # These load the drivers and numpy, which a result file does not need.
    from benchpy.replay.workload import is_log, read_workload
    from benchpy.store.benchdnn_output import is_benchdnn_line, read_benchdnn_output
    from benchpy.store.logs import as_stored_run

    # benchdnn's output can have verbose lines among its own.
    if is_log(path) and not any(map(is_benchdnn_line, text_lines(path))):
        return as_stored_run(read_workload(path))
    return read_benchdnn_output(name_of(path), lines)
