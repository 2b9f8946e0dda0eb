"""Tells runs that repeat a measurement at several dates from runs that stand side by side."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, date, datetime

from benchpy.model.errors import InputError
from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.target import Series
from benchpy.store.conditions import conditions_of
from benchpy.store.stored_run import StoredRun

_LEAST_DAYS = 3  # fewer runs of different builds are a comparison of those builds


def is_history(runs: Sequence[StoredRun]) -> bool:
    """Whether a problem was timed twice on one build, or on any builds over several days."""
    infos = [stored.info for stored in runs]
    if any(info.shard or info.comparison or not info.started for info in infos):
        return False
    if any(info.history for info in infos):
        return True
    return _is_repeated_on_one_build(runs) or _is_repeated_on_several_days(runs)


def _is_repeated_on_one_build(runs: Sequence[StoredRun]) -> bool:
    first_starts = defaultdict[Hashable, dict[str, datetime]](dict)
    for stored in runs:
        start = _start(stored)
        builds = {each.label: (each.version, each.build) for each in stored.info.libraries}
        for line, (lib, isa, threads, variant, _) in _measurements(stored):
            starts = first_starts[builds.get(lib or ""), isa, threads, variant]
            if starts.setdefault(line, start) != start:
                return True
    return False


def _is_repeated_on_several_days(runs: Sequence[StoredRun]) -> bool:
    if len({_start(stored).date() for stored in runs}) < _LEAST_DAYS:
        return False
    days: dict[Hashable, tuple[date, ...]] = {}
    for stored in runs:
        day = _start(stored).date()
        for line, (_, isa, threads, variant, _) in _measurements(stored):
            earlier = days.get((line, isa, threads, variant), ())
            if day not in earlier:
                if len(earlier) + 1 >= _LEAST_DAYS:
                    return True
                days[line, isa, threads, variant] = (*earlier, day)
    return False


def _measurements(stored: StoredRun) -> Iterator[tuple[str, Series]]:
    """The line without its name, and the series, of each result that has a time."""
    for entry in stored.entries:
        if entry.is_timed and entry.series.lib:
            yield without_name(entry.problem), entry.series


def dated(runs: Sequence[StoredRun]) -> tuple[list[StoredRun], list[str]]:
    """The runs from the oldest on, with its start in each entry. Also what was given twice."""
    runs = sorted(runs, key=_start)
    for stored in runs:
        started = _start(stored).isoformat(timespec="seconds")
        stored.change_series({s: s._replace(started=s.started or started) for s in stored.series()})
        stored.cliffs = []  # they belong to no date
        if not stored.info.history:
            stored.info = replace(stored.info, conditions={started: conditions_of(stored.info)})
    return runs, _drop_doubled(runs)


def _drop_doubled(runs: Sequence[StoredRun]) -> list[str]:
    """Removes the results that an earlier file has too, and names those files."""
    files_by_date = Counter(start for run in runs for start in {s.started for s in run.series()})
    first_files: dict[Hashable, str] = {}
    doubled: dict[str, None] = {}
    for stored in runs:
        kept = []
        for entry in stored.entries:
            first = stored.name
            if entry.is_timed and files_by_date[entry.series.started] > 1:
                same = entry.series._replace(lib=None), entry.problem, entry.result().time_ms
                first = first_files.setdefault(same, stored.name)
            if first == stored.name:
                kept.append(entry)
            else:
                doubled[f"doubled runs: {first} and {stored.name}"] = None
        stored.entries = kept
    return list(doubled)


def _start(stored: StoredRun) -> datetime:
    try:
        return datetime.fromisoformat(stored.info.started or "").astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{stored.name}:1: `started` is no date in ISO 8601") from None
