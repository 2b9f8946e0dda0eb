"""A run that was read from a file. Memory holds only an entry for each of its results."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from sys import intern
from typing import cast

from msgspec import Struct

from benchpy.model.answers import Cliff
from benchpy.model.comparison import Comparison, Record
from benchpy.model.ending import Ending
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo, targets_of
from benchpy.model.target import Series
from benchpy.store.codec import ComparisonSpool, decode, decode_lines
from benchpy.store.spool import Spool


class Entry(Struct, gc=False):
    """What merging and matching ask of a result, and where the rest of it waits."""

    source: Spool | list[Result]
    position: int
    # Merging changes these three.
    index: int
    shared_row: int | None  # the first index in its row, if that has several problems
    series: Series
    problem: str
    cpu: str | None
    is_timed: bool
    file_number: int = 0  # among the files that are merged

    def result(self) -> Result:
        """The result as its file has it."""
        stored = self.source[self.position]
        return stored if isinstance(stored, Result) else cast(Result, decode(stored))

    def moved(self) -> Result:
        """The result in the place that merging gave it."""
        return replace(
            self.result(),
            index=self.index,
            default_index=self.shared_row,
            lib=self.series.lib,
            started=self.series.started,
        )


def _entry(result: Result, source: Spool | list[Result], position: int) -> Entry:
    return Entry(
        source=source,
        position=position,
        index=result.index,
        shared_row=result.default_index,
        series=result.series,
        problem=intern(result.problem),  # targets and files share it
        cpu=result.cpu and intern(result.cpu),
        is_timed=result.time_ms is not None,
    )


def entries_of(results: list[Result]) -> list[Entry]:
    """The entries of results that are in memory already."""
    return [_entry(result, results, position) for position, result in enumerate(results)]


@dataclass
class StoredRun:
    name: str  # of the file
    info: RunInfo
    entries: list[Entry] = field(default_factory=list)  # in problem order
    comparisons: ComparisonSpool = field(default_factory=ComparisonSpool)
    warnings: list[str] = field(default_factory=list)
    may_be_cut: bool = False  # nothing in the file tells whether it is whole
    cliffs: list[Cliff] = field(default_factory=list)  # totals follow from the results
    ending: Ending | None = None
    disturbed: int = 0  # results
    has_known_bugs: bool = False
    load: Callable[[Entry], Result] = Entry.result  # a merged run changes its results

    @property
    def results(self) -> list[Result]:
        """All results at once, which only a short run can afford."""
        return list(map(self.load, self.entries))

    def records(self) -> Iterator[Record]:
        yield from map(self.load, self.entries)
        yield from self.comparisons

    def series(self) -> list[Series]:
        """The series that have results, in order."""
        return list(dict.fromkeys(map(attrgetter("series"), self.entries)))

    def change_series(self, changes: Mapping[Series, Series]) -> None:
        if any(old != new for old, new in changes.items()):
            for entry in self.entries:
                entry.series = changes[entry.series]


def read_results(name: str, lines: Iterable[str], spool: Spool) -> StoredRun:
    """A whole result file, whose results are added to `spool`. Raises `InputError`."""
    warnings: list[str] = []
    info, records = decode_lines(name, lines, warnings)
    stored = StoredRun(name, info, warnings=warnings)
    for line, record in records:
        if isinstance(record, Result):
            stored.entries.append(_entry(record, spool, spool.append(line)))
            if record.disturbed:
                stored.disturbed += 1
            if record.known_bug:
                stored.has_known_bugs = True
        elif isinstance(record, Comparison):
            stored.comparisons.append(record)
        elif isinstance(record, Cliff):
            stored.cliffs.append(record)
        elif isinstance(record, Ending):
            stored.ending = record
    stored.entries.sort(key=attrgetter("index"))  # a resumed run may have filled a gap
    announced = {target.id for target in info.targets}
    if others := [target for target in targets_of(stored.series()) if target.id not in announced]:
        # The hosts of a cluster may differ from the one that the first record describes.
        stored.info = replace(info, targets=(*info.targets, *others), scattered=True)
    if warnings and info.drawn:  # it announces no number of problems to fall short of
        stored.info = replace(stored.info, gaps=(*info.gaps, "the file is cut off"))
    return stored
