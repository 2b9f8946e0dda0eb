"""Reads any file that holds results."""

from contextlib import closing
from itertools import chain
from pathlib import Path

from benchpy.parsers.text_files import name_of, text_lines
from benchpy.replay.workload import is_log, read_workload
from benchpy.store.benchdnn_output import is_benchdnn_line, read_benchdnn_output
from benchpy.store.codec import StoredRun, read_results
from benchpy.store.logs import as_stored_run


def read_stored_run(path: Path) -> StoredRun:
    """A result file of benchpy's, what benchdnn printed, or a verbose log. Raises `InputError`."""
    with closing(text_lines(path)) as rest:
        head = []  # a pipe can be read only once
        for line in rest:
            head.append(line)
            if line.strip():
                break
        first, lines = "".join(head).strip(), chain(head, rest)
        if first.startswith("{") or not first or path.suffix == ".jsonl":
            return read_results(name_of(path), lines)
        # benchdnn's output can have verbose lines among its own.
        if is_log(path) and not any(map(is_benchdnn_line, text_lines(path))):
            return as_stored_run(read_workload(path))
        return read_benchdnn_output(name_of(path), lines)
