"""The gate: verifies both sides, then times them in fresh pairs of processes."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import median

from benchpy.measure.changes import clear_of_pool, compare_statuses
from benchpy.measure.decision import Decision, decide
from benchpy.measure.ratios import Estimate, estimate
from benchpy.model import wording
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.status import SUCCESSES
from benchpy.model.target import LibraryInfo, Target
from benchpy.report import Stream
from benchpy.runner.engine import verified
from benchpy.runner.jobs import Job
from benchpy.workflows.any_source import from_anything
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.gate_pairs import Case, Pairs, Side, creation_of
from benchpy.workflows.observer import Observer
from benchpy.workflows.sources import Source

_TargetPair = tuple[Target, Target]  # of the base and of the new library


@contextmanager
def gate(context: Context, words: Sequence[str]) -> Iterator[Stream]:
    """Gives the base's Result, the new one's and their Comparison, for each problem and target."""
    request, observer = context.request, context.observer
    if not (request.base and request.new):
        raise InputError("the gate needs both a base and a new library")
    for flag in {"--vary", "--sweep"} & {word.partition("=")[0] for word in words}:
        raise InputError(f"the gate takes no {flag}; write the values out, as in --dt=f32,bf16")
    request = dataclasses.replace(request, lib=(request.base, request.new))
    source, request = from_anything(words, request, observer)
    mode = _checked_mode(request.settings.mode, observer)
    if request.create_threshold is not None and not mode.times:
        raise InputError(f"--create-threshold needs times, and --mode={mode} takes none")
    context = context.with_request(request.with_mode(mode))
    if request.threshold is not None:
        rules = dataclasses.replace(source.rules, threshold=request.threshold)
        source = dataclasses.replace(source, rules=rules)
    check_files(context, source)
    pairs = _target_pairs(context.engine.targets(request.selection))
    base, new = (target.library for target in pairs[0])
    if base.build == new.build:
        observer.warn("--base and --new are the same library")
    terms = ComparisonTerms(
        base=_named(base),
        new=_named(new),
        count=source.count * len(pairs),
        threshold=source.rules.threshold,
        paired=True,
        times_block=mode.times,
    )
    info = context.run_info(source, [target for pair in pairs for target in pair])
    info = replace(info, comparison=terms)
    yield Stream(info, _records(context, source, pairs, info), request.output)


def _named(library: LibraryInfo) -> str:
    pool = f" ({library.threading})" if library.pool else ""
    return f"oneDNN {library.label}{pool} {library.path}"


def _checked_mode(mode: Mode, observer: Observer) -> Mode:
    if mode not in (Mode.VERIFY_AND_TIME, Mode.VERIFY, Mode.TIME):
        raise InputError(f"--mode={mode}: the gate verifies and times (CP), or does only C or P")
    if mode is Mode.TIME:
        observer.warn("in mode P the gate cannot notice wrong results")
    return mode


def _target_pairs(targets: Sequence[Target]) -> list[_TargetPair]:
    base, new = dict.fromkeys(target.library for target in targets)
    pairs = []
    for target in (target for target in targets if target.library == base):
        others = [t for t in targets if t.library == new and t.threads == target.threads]
        if not others:
            raise InputError(
                f"the base would use {target.threads} threads, and the new library would not; "
                "give --threads"
            )
        same_isa = [other for other in others if other.isa == target.isa]
        same_cap = [other for other in others if other.isa_cap == target.isa_cap]
        lost = f"{target.isa} is absent from oneDNN {new.version}"
        absent = dataclasses.replace(target, library=new, unavailable=lost)
        pairs.append((target, (*same_isa, *same_cap, absent)[0]))
    return pairs


def _records(
    context: Context, source: Source, pairs: Sequence[_TargetPair], info: RunInfo
) -> Iterator[Record]:
    engine, observer, request = context
    jobs = [
        Job.of(index, problem, target, request.controls)
        for index, problem in enumerate(source)
        for pair in pairs
        for target in pair
    ]
    sides = list(map(Side, jobs, verified(engine.verifier(), jobs, observer.progress)))
    cases = list(zip(sides[::2], sides[1::2], strict=True))
    thresholds = {
        number: source.rules.threshold_for(str(case[0].job.problem))
        for number, case in enumerate(cases)
        if info.timed and all(side.verified.status in SUCCESSES for side in case)
    }
    if (create_threshold := request.create_threshold) is not None:
        thresholds |= {creation_of(number): create_threshold for number in thresholds}
    with engine.timer() as timer:
        drawn = Pairs(cases, timer, observer)
        decisions = decide(thresholds, drawn.draw, request.max_pairs, patient=request.strict)
    observer.progress("")
    for number, case in enumerate(cases):
        base, new = (source.rules.marked(side.result(), info.libraries) for side in case)
        comparison = compare_statuses(base, new)
        if absent := case[1].job.target.unavailable or case[0].job.target.unavailable:
            comparison = replace(comparison, verdict=Change.MISSING, blocks=True, reason=absent)
        elif number in decisions and comparison.verdict is Change.UNTIMED:  # none failed later
            comparison = _with_times(comparison, case, decisions[number], request.strict)
            comparison = replace(comparison, threshold=thresholds[number])
            comparison = clear_of_pool(comparison, base, new, request.strict)
            comparison = _with_creation(comparison, case, drawn.creation_ratios[number])
            if decision := decisions.get(creation_of(number)):
                comparison = _judged_by_creation(comparison, decision, request.strict)
        if request.has_output(".html"):  # for the roofline
            base, new = (engine.peaks.added_to(each, info.libraries) for each in (base, new))
        yield from (base, new, comparison)


def _with_times(comparison: Comparison, case: Case, decision: Decision, strict: bool) -> Comparison:
    change, found, pairs = decision
    base_ms = median(case[0].nanoseconds) / 1e6
    return replace(
        comparison,
        verdict=change,
        pairs=pairs,
        ratio=found.ratio,
        interval=(found.low, found.high),
        confidence=found.confidence,
        base_ms=base_ms,
        new_ms=base_ms * found.ratio,  # the paired ratio is surer than the new side's own time
        blocks=change is Change.REGRESSED or (strict and change is Change.INCONCLUSIVE),
    )


def _with_creation(comparison: Comparison, case: Case, ratios: Sequence[float]) -> Comparison:
    if len(ratios) < 2:
        return comparison
    return _with_create_times(comparison, median(case[0].creation_ns) / 1e6, estimate(ratios))


def _with_create_times(comparison: Comparison, base_ms: float, found: Estimate) -> Comparison:
    return replace(
        comparison,
        create_ratio=found.ratio,
        create_interval=(found.low, found.high),
        base_create_ms=base_ms,
        new_create_ms=base_ms * found.ratio,
    )


def _judged_by_creation(comparison: Comparison, decision: Decision, strict: bool) -> Comparison:
    """The worse of the verdicts on execution and on creation stands."""
    change, found, _ = decision
    comparison = _with_create_times(comparison, comparison.base_create_ms or 0, found)
    if change not in (Change.REGRESSED, Change.INCONCLUSIVE):
        return comparison
    before, after = map(wording.number, (comparison.base_create_ms, comparison.new_create_ms))
    times = f"{before} ms to {after} ms"
    reason = f"creation {change}: {times} ({found.low:.2f}x to {found.high:.2f}x)"
    return replace(
        comparison,
        verdict=Change.REGRESSED if comparison.verdict is Change.REGRESSED else change,
        blocks=comparison.blocks or change is Change.REGRESSED or strict,
        reason=wording.joined(comparison.reason, reason),
    )
