"""Finds the results of two stored runs that are about the same problem."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from benchpy.model.problem import without_name
from benchpy.store.stored_run import Entry, StoredRun

Pair = tuple[Entry | None, Entry | None]  # the old result and the new one


def libraries_of(stored: StoredRun) -> list[str]:
    return list(dict.fromkeys(target.lib or "" for target in stored.info.targets))


def matched(before: StoredRun, after: StoredRun) -> list[Pair]:
    """A pair for each new result, and then one for each problem that only the old run has.

    Repeats of a line pair up in order; those beyond the other run's meet its last.
    """
    bases: dict[Hashable, Entry] = {}  # the next to be met
    repeats = defaultdict[Hashable, list[Entry]](list)
    for key, entry in _keyed(before, after):
        if bases.setdefault(key, entry) is not entry:
            repeats[key].append(entry)
    for later in repeats.values():
        later.reverse()
    unmet = bases.copy()
    pairs: list[Pair] = []
    for key, entry in _keyed(after, before):
        pairs.append((bases.get(key), entry))
        unmet.pop(key, None)
        if repeats.get(key):
            bases[key] = repeats[key].pop()
    pairs += [(entry, None) for entry in unmet.values()]
    return pairs


def _keyed(stored: StoredRun, other: StoredRun) -> Iterator[tuple[Hashable, Entry]]:
    """Each entry that has a target, with what its partner in the other run must share."""
    # A setting that has one value in each run need not be the same: the runs may differ in it.
    target_lists = stored.info.targets, other.info.targets
    by_isa = any(len({target.isa for target in targets}) > 1 for targets in target_lists)
    by_threads = any(len({target.threads for target in targets}) > 1 for targets in target_lists)
    by_variant = bool(stored.info.variants and other.info.variants)
    libraries = libraries_of(stored)
    places = {
        series: (
            libraries.index(series.lib),
            series.isa if by_isa else None,
            series.threads if by_threads else None,
            series.variant if by_variant else None,
        )
        for series in stored.series()
        if series.lib is not None
    }
    for entry in stored.entries:
        if place := places.get(entry.series):
            yield (without_name(entry.problem), place), entry
