"""Tells runs that repeat a measurement at several dates from runs that stand side by side."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime

from benchpy.model.errors import InputError
from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.store.codec import StoredRun

_LEAST_DAYS = 3  # fewer runs of different builds are a comparison of those builds


def is_history(runs: Sequence[StoredRun]) -> bool:
    """Whether a problem was timed twice on one build, or on any builds over several days."""
    infos = [stored.info for stored in runs]
    if any(info.shard or info.comparison or not info.started for info in infos):
        return False
    if any(info.history for info in infos):
        return True
    starts: defaultdict[Hashable, set[datetime]] = defaultdict(set)
    days: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    for stored in runs:
        start = _start(stored)
        builds = {each.label: (each.version, each.content_hash) for each in stored.info.libraries}
        for result in stored.results:
            if result.time_ms and result.lib:
                measured = without_name(result.problem), result.isa, result.threads, result.variant
                starts[measured, builds.get(result.lib)].add(start)
                days[measured].add(start.date())
    is_repeated = any(len(found) > 1 for found in starts.values())
    return is_repeated or any(len(found) >= _LEAST_DAYS for found in days.values())


def dated(runs: Sequence[StoredRun]) -> tuple[list[StoredRun], list[str]]:
    """The runs from the oldest on, with its start in each result. Also what was given twice."""
    found, doubled = [], dict[str, None]()
    first_files: dict[Hashable, str] = {}
    for stored in sorted(runs, key=_start):
        started = _start(stored).isoformat(timespec="seconds")
        results = []
        for result in stored.results:
            result = replace(result, started=result.started or started)
            same = result.series._replace(lib=None), result.problem, result.time_ms
            first = first_files.setdefault(same, stored.name) if result.time_ms else stored.name
            if first == stored.name:
                results.append(result)
            else:
                doubled[f"doubled runs: {first} and {stored.name}"] = None
        found.append(StoredRun(stored.name, stored.info, results))
    return found, list(doubled)


def _start(stored: StoredRun) -> datetime:
    try:
        return datetime.fromisoformat(stored.info.started or "").astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{stored.name}:1: `started` is no date in ISO 8601") from None
