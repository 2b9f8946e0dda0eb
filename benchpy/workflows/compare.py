"""Compares two stored runs: benchpy's files, benchdnn's output or verbose logs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import asdict

from benchpy import __version__
from benchpy.measure.changes import compare_stored
from benchpy.model.comparison import Change
from benchpy.model.errors import InputError
from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.rules import DEFAULT_THRESHOLD
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.wording import counted
from benchpy.report import Stream, check_outputs
from benchpy.store.codec import StoredRun
from benchpy.store.logs import aligned
from benchpy.store.merging import own_gaps
from benchpy.store.reading import read_stored_run
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer

_Pair = tuple[Result | None, Result | None]


@contextmanager
def compare(context: Context, old: Path, new: Path) -> Iterator[Stream]:
    request, observer = context.request, context.observer
    check_outputs(request.output, (old, new), observer.warn)
    before, after = _comparable(old, observer), _comparable(new, observer)
    if len(_libraries(before)) != len(_libraries(after)):
        raise InputError(
            f"{old} has results of {len(_libraries(before))} libraries and {new} of "
            f"{len(_libraries(after))}; they are compared one to one"
        )
    ours, theirs = _conditions(before), _conditions(after)
    for key in ours:
        if key in theirs and ours[key] != theirs[key]:
            observer.warn(f"the runs differ in {key}: {ours[key]} and {theirs[key]}")
    are_logs = before.info.log is not None and after.info.log is not None
    if are_logs:
        before.results = aligned(before.results, after.results)
    times_block = request.threshold is not None
    percent = DEFAULT_THRESHOLD if request.threshold is None else request.threshold
    pairs = list(_matched(before, after))
    comparisons = [compare_stored(base, result, percent, times_block) for base, result in pairs]
    if are_logs:  # a call may no longer be needed, such as a reorder
        comparisons = [
            replace(each, blocks=False) if each.verdict is Change.MISSING else each
            for each in comparisons
        ]
    terms = ComparisonTerms(
        base=f"{old} ({', '.join(_libraries(before))})",
        new=f"{new} ({', '.join(_libraries(after))})",
        count=len(comparisons),
        threshold=percent,
        times_block=times_block,
    )
    info = RunInfo(
        benchpy=__version__,
        command=observer.command,
        started=after.info.started,  # the verdict is on that run
        problems=len(comparisons),
        comparison=terms,
        scattered=len({each.place for each in comparisons}) < len(comparisons),
        gaps=tuple(_gaps(before, after, pairs)),
    )
    yield Stream(info, comparisons, request.output)


def _comparable(path: Path, observer: Observer) -> StoredRun:
    stored = read_stored_run(path)
    for message in stored.warnings:
        observer.warn(message)
    if disturbed := sum(bool(result.disturbed) for result in stored.results):
        observer.warn(f"other work disturbed {counted(disturbed, 'result')} in {path}")
    if not stored.info.targets:
        raise InputError(f"{path} holds no results of a run")
    return stored


def _gaps(before: StoredRun, after: StoredRun, pairs: Sequence[_Pair]) -> Iterator[str]:
    """What either side lacks. The problems that a base lacks would pass as `added`."""
    for side, (stored, other) in enumerate(((before, after), (after, before))):
        yield from (f"{stored.name}: {gap}" for gap in own_gaps(stored))
        shard = stored.info.shard
        if shard and shard.of > 1 and shard != other.info.shard:
            yield f"{stored.name} is only shard {shard}; `benchpy report` merges shards"
        if stored.may_be_cut and (absent := sum(pair[side] is None for pair in pairs)):
            lacking = counted(absent, "problem")
            yield f"{stored.name} has no closing `tests:` line, and lacks {lacking}"


def _libraries(stored: StoredRun) -> list[str]:
    return list(dict.fromkeys(target.lib or "" for target in stored.info.targets))


def _conditions(stored: StoredRun) -> dict[str, object]:
    """What should be equal for times to be comparable."""
    info = stored.info
    facts: dict[str, object]
    if info.log is not None:
        facts = {"tool": "a log"}
        return facts | {key: value for key, value in info.log.items() if key in ("isa", "threads")}
    if not info.cpu:
        return {"tool": _libraries(stored)[0]}
    facts = {"tool": "benchpy", "CPU": info.cpu.name, "cores": info.cpu.cores}
    facts["--wrap"] = info.wrap or "none"
    facts["ISA"] = ",".join(sorted({str(target.isa) for target in info.targets}))
    facts["threads"] = ",".join(sorted({str(target.threads) for target in info.targets}))
    for name, value in asdict(info.settings).items() if info.settings else ():
        facts[f"--{name.replace('_', '-')}"] = value
    if info.modes:
        facts["--mode"] = ",".join(sorted(str(mode) for mode in info.modes))
    variables = (f"{k}={v}" for k, v in (info.environment or {}).items() if "BENCHPY" not in k)
    return facts | {"variables": " ".join(variables) or "none"}


def _matched(before: StoredRun, after: StoredRun) -> Iterator[_Pair]:
    """Repeats of a line pair up in order; those beyond the other run's meet its last."""
    # A setting that has one value in each run need not be the same: the runs may differ in it.
    target_lists = before.info.targets, after.info.targets
    by_isa = any(len({target.isa for target in targets}) > 1 for targets in target_lists)
    by_threads = any(len({target.threads for target in targets}) > 1 for targets in target_lists)

    by_variant = bool(before.info.variants and after.info.variants)

    def keyed(stored: StoredRun) -> Iterator[tuple[Hashable, Result]]:
        libraries = _libraries(stored)
        for result in stored.results:
            if result.lib is not None:
                place = result.isa if by_isa else None, result.threads if by_threads else None
                what = without_name(result.problem), result.variant if by_variant else None
                yield (what, libraries.index(result.lib), place), result

    bases: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for key, result in keyed(before):
        bases[key].append(result)
    seen = Counter[Hashable]()
    for key, result in keyed(after):
        yield bases[key][min(seen[key], len(bases[key]) - 1)] if key in bases else None, result
        seen[key] += 1
    yield from ((results[0], None) for key, results in bases.items() if not seen[key])
