"""Gives the results of several runs one numbering, so that each problem has one row."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from benchpy.model.problem import without_name
from benchpy.model.target import Series
from benchpy.store.stored_run import Entry, StoredRun


def lined_up(runs: Sequence[StoredRun]) -> list[Entry]:
    """The entries of all runs, which are numbered anew.

    A row is a problem's n-th occurrence in each series. Its alternatives follow it.
    """
    entries = []
    for number, stored in enumerate(runs):
        for entry in stored.entries:
            entry.file_number = number
        entries += stored.entries
    entries.sort(key=attrgetter("index"))
    rows = list(_rows(entries))
    row_starts = _row_starts(runs, entries, rows)
    order = sorted(set(rows))
    order.sort(key=lambda row: row_starts.get(row, row))
    indices = [0] * len(entries)  # by row
    for index, row in enumerate(order):
        indices[row] = index
    for entry, row in zip(entries, rows, strict=True):
        entry.index = indices[row]
        if entry.shared_row is not None:
            entry.shared_row = indices[row_starts[row]]
    entries.sort(key=attrgetter("index"))
    return entries


def _rows(entries: Sequence[Entry]) -> Iterator[int]:
    """The row of each entry. Variants change a problem's line, so one line in common is enough."""
    known_rows: dict[Hashable, int] = {}
    occurrences = defaultdict[Series, dict[str, int]](dict)
    # Sets of series are bits, since a `set` for each row would take more memory than all else.
    all_series = dict.fromkeys(entry.series for entry in entries)
    bits = {series: 1 << number for number, series in enumerate(all_series)}
    taken = [0] * len(entries)  # by row
    problems = groupby(entries, attrgetter("file_number", "index"))
    for row, (_, problem) in enumerate(problems):
        keys: list[Hashable] = []
        own_series = 0
        for entry in problem:
            # Over time a layer's count may change, and its line in a log.
            line = without_name(entry.problem) if entry.series.started else entry.problem
            counts = occurrences[entry.series]
            counts[line] = count = counts.get(line, 0) + 1
            keys.append(line if count == 1 else (line, count))
            own_series |= bits[entry.series]
        for key in keys:
            if key in known_rows and not own_series & taken[known_rows[key]]:
                row = known_rows[key]
                break
        taken[row] |= own_series
        for key in keys:
            known_rows[key] = row
            yield row


def _row_starts(
    runs: Sequence[StoredRun], entries: Sequence[Entry], rows: Sequence[int]
) -> dict[int, int]:
    """For each problem, the first of its alternatives. It is empty if no problem has any."""
    if all(entry.shared_row is None for entry in entries):
        return {}
    # The shards of a run share their indices.
    wholes = [run.info.fingerprint if run.info.shard else number for number, run in enumerate(runs)]
    row_at = defaultdict[Hashable, dict[int, int]](dict)
    for entry, row in zip(entries, rows, strict=True):
        row_at[wholes[entry.file_number]][entry.index] = row
    row_starts: dict[int, int] = {}
    for entry, row in zip(entries, rows, strict=True):
        first = row
        if entry.shared_row is not None:
            first = row_at[wholes[entry.file_number]].get(entry.shared_row, row)
        row_starts.setdefault(row, first)
    return row_starts
