"""Makes one run of several stored ones, and carries over what each of them lacks."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo, targets_of
from benchpy.model.target import LibraryInfo
from benchpy.model.verdict import Tally
from benchpy.store.codec import encode
from benchpy.store.history import dated, is_history
from benchpy.store.rows import lined_up
from benchpy.store.stored_run import Entry, StoredRun

_LISTED_SHARDS = 20


def own_gaps(stored: StoredRun) -> tuple[str, ...]:
    """What one file lacks of its own run. That it is only a shard is not counted here."""
    tally = Tally(replace(stored.info, gaps=_gaps_apart_from_shards(stored.info)))
    for entry in stored.entries:
        tally.coverage.add(entry)
    tally.coverage.ending = stored.ending
    for comparison in stored.comparisons:
        tally.add(comparison)
    return tally.verdict().gaps


def _gaps_apart_from_shards(info: RunInfo) -> tuple[str, ...]:
    """A report of one shard has stored which are missing or doubled. Merging counts those anew."""
    of_shards = _shard_gaps([info, info])
    return tuple(gap for gap in info.gaps if gap not in of_shards)


def merged(runs: Sequence[StoredRun]) -> StoredRun:
    """Makes one run of these, and uses them up.

    Shards follow each other, other targets stand side by side, and dates make a history.
    """
    gaps, distinct = _shard_gaps(stored.info for stored in runs), list[StoredRun]()
    for stored in runs:
        if not (twin := next((other for other in distinct if _are_twins(stored, other)), None)):
            distinct.append(stored)
        elif not stored.info.shard:
            gaps.append(f"doubled runs: {twin.name} and {stored.name}")
    warnings = [warning for stored in runs for warning in stored.warnings]
    if len(distinct) == 1:
        (only,) = distinct
        info = replace(only.info, gaps=(*_gaps_apart_from_shards(only.info), *gaps))
        return dataclasses.replace(only, info=info, warnings=warnings)
    gaps += [f"{stored.name}: {gap}" for stored in distinct for gap in own_gaps(stored)]
    if len(cpus := {stored.info.cpu.name for stored in runs if stored.info.cpu}) > 1:
        warnings.append(f"the runs are from different CPUs: {', '.join(sorted(cpus))}")
    if is_history(distinct):
        distinct, doubled = dated(distinct)
        gaps += doubled
    return _joined(distinct, gaps, warnings)


def _joined(runs: Sequence[StoredRun], gaps: Sequence[str], warnings: list[str]) -> StoredRun:
    infos = [stored.info for stored in runs]
    libraries = _relabel(runs)
    series_of_runs = [stored.series() for stored in runs]
    all_series = [series for own in series_of_runs for series in own]
    history = tuple(sorted({series.started for series in all_series if series.started}))
    conditions = {start: own for info in infos for start, own in (info.conditions or {}).items()}
    kinds_of_row = {
        (targets_of(own), info.variants)
        for own, info in zip(series_of_runs, infos, strict=True)
        if own
    }
    load: Callable[[Entry], Result] = Entry.moved
    if history or len(kinds_of_row) > 1:
        load = _unpaired
    elif any(info.shard for info in infos):
        load = _without_figures_of_row
    entries = lined_up(runs)
    info = replace(
        infos[0],
        command=None,
        shard=None,
        libraries=libraries,
        targets=targets_of(all_series),
        modes=tuple(dict.fromkeys(mode for info in infos for mode in info.modes)),
        problems=entries[-1].index + 1 if entries else 0,
        timed=any(info.timed for info in infos),
        has_totals=any(info.timed for info in infos),
        has_ending=False,  # `gaps` has what each run's own ending told
        history=history,
        conditions=conditions or None,
        opening=infos[0].opening if len({repr(info.opening) for info in infos}) == 1 else (),
        all_impls=any(info.all_impls for info in infos),
        has_alternatives=any(info.has_alternatives for info in infos),
        variants=tuple(dict.fromkeys(variant for info in infos for variant in info.variants)),
        fail_on=tuple(dict.fromkeys(status for info in infos for status in info.fail_on)),
        allow_known_bugs=_all_allow_their_known_bugs(runs),
        comparison=_joined_terms(infos, sum(len(stored.comparisons) for stored in runs)),
        scattered=True,
        results=len(entries),
        drawn=all(info.drawn for info in infos),
        may_skip_all=all(info.may_skip_all for info in infos),
        gaps=tuple(gaps),
        omissions=tuple(dict.fromkeys(clause for info in infos for clause in info.omissions)),
    )
    name = ", ".join(stored.name for stored in runs)
    cliffs = [cliff for stored in runs for cliff in stored.cliffs]
    whole = StoredRun(name, info, entries, warnings=warnings, cliffs=cliffs, load=load)
    for stored in runs:
        for comparison in stored.comparisons:
            whole.comparisons.append(comparison)
    return whole


def _all_allow_their_known_bugs(runs: Sequence[StoredRun]) -> bool:
    """Whether the whole allows known bugs. No run's leniency may excuse another's failures."""
    concerned = [stored for stored in runs if stored.has_known_bugs]
    return all(stored.info.allow_known_bugs for stored in concerned or runs)


def _unpaired(entry: Entry) -> Result:
    """The result without its speed-up, which was over the first target of its own run."""
    return replace(entry.moved(), speedup=None, speedup_interval=None, process_ms=None)


def _without_figures_of_row(entry: Entry) -> Result:
    """The result without its speed-up and rank, if its shard has only a part of its row."""
    if entry.shared_row is None:
        return entry.moved()
    return replace(_unpaired(entry), rank=None)


def _joined_terms(infos: Sequence[RunInfo], count: int) -> ComparisonTerms | None:
    parts = [info.comparison for info in infos if info.comparison]
    if not parts:
        return None
    if len(parts) < len(infos):
        raise InputError("a gate's or comparison's file cannot share a report with a plain run's")
    base = "; ".join(dict.fromkeys(part.base for part in parts))
    new = "; ".join(dict.fromkeys(part.new for part in parts))
    return replace(parts[0], base=base, new=new, count=count)


def _relabel(runs: Sequence[StoredRun]) -> tuple[LibraryInfo, ...]:
    """Gives two builds with one label labels of their own, and returns all libraries."""
    libraries: dict[str, LibraryInfo] = {}
    for stored in runs:
        labels: dict[str | None, str] = {}
        for library in stored.info.libraries:
            label, number = library.label, 1
            while _as_run(libraries.get(label, library)) != _as_run(library):
                number += 1
                label = f"{library.label}#{number}"
            labels[library.label] = label
            libraries.setdefault(label, dataclasses.replace(library, label=label))
        stored.change_series({s: s._replace(lib=labels.get(s.lib, s.lib)) for s in stored.series()})
        stored.cliffs = [replace(c, lib=labels.get(c.lib, c.lib)) for c in stored.cliffs]
    return tuple(libraries.values())


def _as_run(library: LibraryInfo) -> tuple[str, ...]:
    """The build and its wrapper. Times under an emulator must not pass for the usual ones."""
    return *library.build, library.wrap


def _whole_run(info: RunInfo) -> Hashable:
    """What the shards of one run have in common."""
    builds = tuple(library.build for library in info.libraries)
    return info.fingerprint, info.data_hash, builds, info.settings, info.named, info.wrap


def _are_twins(stored: StoredRun, other: StoredRun) -> bool:
    """Whether two files hold the same part of one run."""
    ours, theirs = stored.info, other.info
    if ours.shard:
        return ours.shard == theirs.shard and _whole_run(ours) == _whole_run(theirs)
    # Other tools' outputs may be equal by chance.
    if ours.benchpy is None or ours != theirs or stored.ending != other.ending:
        return False
    if (len(stored.entries), len(stored.comparisons)) != (
        len(other.entries),
        len(other.comparisons),
    ):
        return False
    pairs = zip(stored.records(), other.records(), strict=True)
    # A record that holds a NaN does not equal its copy, but their lines are equal.
    return all(own == its or encode(own) == encode(its) for own, its in pairs)


def _shard_gaps(infos: Iterable[RunInfo]) -> list[str]:
    """What keeps the shards among these runs from making up whole ones."""
    wholes: dict[tuple[Hashable, int], Counter[int]] = {}
    for info in infos:
        if info.shard:
            wholes.setdefault((_whole_run(info), info.shard.of), Counter())[info.shard.number] += 1
    gaps = []
    for (_, of), seen in wholes.items():
        numbers = range(1, min(of, len(seen) + _LISTED_SHARDS) + 1)
        if absent := [f"{number}/{of}" for number in numbers if number not in seen]:
            if len(absent) < of - len(seen):
                absent.append("...")
            gaps.append(f"missing shards: {', '.join(absent)}")
        if doubled := [f"{number}/{of}" for number, times in sorted(seen.items()) if times > 1]:
            gaps.append(f"doubled shards: {', '.join(doubled)}")
    if gaps and len(wholes) > 1:
        gaps.append("the shards come from different commands or libraries")
    return gaps
