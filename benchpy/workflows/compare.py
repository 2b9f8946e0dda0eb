"""Compares two stored runs: benchpy's files, benchdnn's output or verbose logs."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchpy import __version__
from benchpy.analysis.changes import compare_stored
from benchpy.model.comparison import Change, Comparison
from benchpy.model.coverage import ComparedPlaces
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.wording import counted
from benchpy.report import Stream, check_outputs
from benchpy.store.conditions import conditions_of
from benchpy.store.matching import Pair, libraries_of, matched
from benchpy.store.merging import own_gaps
from benchpy.store.reading import read_stored_runs
from benchpy.store.stored_run import StoredRun, entries_of
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer


def compare(context: Context, old: Path, new: Path) -> Stream:
    request, observer = context.request, context.observer
    mode = request.settings.mode
    if mode not in (Mode.VERIFY_AND_TIME, Mode.TIME):
        raise InputError(f"--mode={mode}: compare takes CP, or P if only times matter")
    check_outputs(request.output, (old, new), observer.warn)
    runs = read_stored_runs([old, new])
    before, after = _comparable(next(runs), old, observer), _comparable(next(runs), new, observer)
    if len(libraries_of(before)) != len(libraries_of(after)):
        raise InputError(
            f"{old} has results of {len(libraries_of(before))} libraries and {new} of "
            f"{len(libraries_of(after))}; they are compared one to one"
        )
    ours, theirs = _conditions(before), _conditions(after)
    for key in ours:
        if key in theirs and ours[key] != theirs[key]:
            observer.warn(f"the runs differ in {key}: {ours[key]} and {theirs[key]}")
    are_logs = before.info.log is not None and after.info.log is not None
    if are_logs:
        from benchpy.store.logs import aligned  # it loads the drivers and numpy

        before.entries = entries_of(aligned(before.results, after.results))
    times_block = request.threshold is not None
    percent = DEFAULT_THRESHOLD if request.threshold is None else request.threshold
    pairs = matched(before, after)
    terms = ComparisonTerms(
        base=f"{old} ({', '.join(libraries_of(before))})",
        new=f"{new} ({', '.join(libraries_of(after))})",
        count=len(pairs),
        threshold=percent,
        times_block=times_block,
        only_times=mode is Mode.TIME,
    )
    info = RunInfo(
        benchpy=__version__,
        command=observer.command,
        started=after.info.started,  # the verdict is on that run
        problems=len(pairs),
        comparison=terms,
        scattered=_are_scattered(pairs),
        gaps=tuple(_gaps(before, after, pairs)),
        omissions=tuple(
            f"{stored.name}: {clause}"
            for stored in (before, after)
            for clause in stored.info.omissions
        ),
    )
    gate = _gate_of(before, after, percent)
    return Stream(info, _comparisons(pairs, terms, are_logs, gate), request.output)


def _comparable(stored: StoredRun, path: Path, observer: Observer) -> StoredRun:
    for message in stored.warnings:
        observer.warn(message)
    if stored.disturbed:
        results = counted(stored.disturbed, "result")
        observer.warn(f"other work disturbed {results} in {path}")
    if not stored.info.targets:
        raise InputError(f"{path} holds no results of a run")
    return stored


def _comparisons(
    pairs: Sequence[Pair], terms: ComparisonTerms, are_logs: bool, gate: Sequence[str]
) -> Iterator[Comparison]:
    for old, new in pairs:
        base, result = old.result() if old else None, new.result() if new else None
        comparison = compare_stored(base, result, terms.threshold, terms.times_block)
        if are_logs and comparison.verdict is Change.MISSING:
            # A call may no longer be needed, such as a reorder.
            comparison = replace(comparison, blocks=False)
        if comparison.verdict is Change.REGRESSED:
            comparison = replace(comparison, repro=_command(comparison, gate))
        yield comparison


def _gate_of(before: StoredRun, after: StoredRun, threshold: float) -> list[str]:
    """The words that gate the two runs' libraries. There are none unless each names just one."""
    if not len(before.info.libraries) == len(after.info.libraries) == 1:
        return []
    base, new = before.info.libraries[0].path, after.info.libraries[0].path
    return ["gate", f"--base={base}", f"--new={new}", f"--threshold={threshold:g}"]


def _command(comparison: Comparison, gate: Sequence[str]) -> str:
    """Times the problem again: on both libraries if they are known, and else on the default one."""
    target = {"isa": comparison.isa, "threads": comparison.threads}
    flags = [f"--{name}={value}" for name, value in target.items() if value]
    return shlex.join(
        ["benchpy", *gate, comparison.driver, *flags, *comparison.problem.split()[1:]]
    )


def _are_scattered(pairs: Sequence[Pair]) -> bool:
    places = ComparedPlaces()
    for old, new in pairs:
        if known := new or old:
            places.add(known.index, known.series, new is not None)
    return places.count < len(pairs)


def _gaps(before: StoredRun, after: StoredRun, pairs: Sequence[Pair]) -> Iterator[str]:
    """What either side lacks. The problems that a base lacks would pass as `added`."""
    for side, (stored, other) in enumerate(((before, after), (after, before))):
        yield from (f"{stored.name}: {gap}" for gap in own_gaps(stored))
        shard = stored.info.shard
        if shard and shard.of > 1 and shard != other.info.shard:
            yield f"{stored.name} is only shard {shard}; `benchpy report` merges shards"
        if stored.may_be_cut and (absent := sum(pair[side] is None for pair in pairs)):
            lacking = counted(absent, "problem")
            yield f"{stored.name} has no closing `tests:` line, and lacks {lacking}"


def _conditions(stored: StoredRun) -> dict[str, object]:
    """What should be equal for times to be comparable."""
    info = stored.info
    facts: dict[str, object]
    if info.log is not None:
        facts = {"tool": "a log"}
        return facts | {key: value for key, value in info.log.items() if key in ("isa", "threads")}
    if not info.cpu:
        return {"tool": libraries_of(stored)[0]}
    facts = {"tool": "benchpy", "cores": info.cpu.cores, **conditions_of(info)}
    facts.pop("benchpy", None)  # its releases time alike
    return facts
