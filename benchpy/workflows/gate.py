"""The gate: verifies both sides, then times them in fresh pairs of processes."""

import dataclasses
import shlex
from collections.abc import Iterator, Sequence

from benchpy.analysis.changes import compare_statuses
from benchpy.model.comparison import Change, Record
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.status import SUCCESSES
from benchpy.model.target import LibraryInfo, Target
from benchpy.parsers.settings import repro_flags
from benchpy.report import Stream
from benchpy.runner.candidates import Candidates
from benchpy.runner.engine import verified
from benchpy.runner.jobs import Job
from benchpy.workflows.any_source import from_anything
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.gate_pairs import Case, Pairs, Side
from benchpy.workflows.gate_times import TimeVerdicts
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Request
from benchpy.workflows.sources import Source
from benchpy.workflows.variants import checked_variants

_TargetPair = tuple[Target, Target]  # of the base and of the new library


def gate(context: Context, words: Sequence[str]) -> Stream:
    """Gives the base's Result, the new one's and their Comparison, for each problem and target."""
    request, observer = context.request, context.observer
    if not (request.base and request.new):
        raise InputError("the gate needs both a base and a new library")
    if any(word.partition("=")[0] == "--sweep" for word in words):
        raise InputError("the gate takes no --sweep; write the problems out")
    request = dataclasses.replace(request, lib=(request.base, request.new))
    source, context = from_anything(words, context.with_request(request))
    request = context.request
    variants = checked_variants(request, source)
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
        count=source.count * len(pairs) * max(len(variants), 1),
        threshold=source.rules.threshold,
        paired=True,
        times_block=mode.times,
    )
    targets = [target for pair in pairs for target in pair]
    candidates = Candidates(targets, context.request.controls, variants)
    info = replace(context.run_info(source, targets), comparison=terms)
    info = replace(info, variants=tuple(map(str, variants)))
    return Stream(info, _records(context, source, candidates, info), request.output)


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


def _checked_alike(job: Job) -> Job:
    """The job with the checks of mode CP.

    Mode C tries the library's own scratchpad on some problems only, and a fault that both sides
    have would look new if it were another problem on each.
    """
    if job.settings.mode is not Mode.VERIFY:
        return job
    return job._replace(settings=replace(job.settings, mode=Mode.VERIFY_AND_TIME))


def _records(
    context: Context, source: Source, candidates: Candidates, info: RunInfo
) -> Iterator[Record]:
    engine, observer, request = context.engine, context.observer, context.request
    jobs = [job for entry in enumerate(source) for job in candidates.jobs(*entry)]
    outcomes = verified(engine.verifier(), list(map(_checked_alike, jobs)), observer.progress)
    sides = list(map(Side, jobs, outcomes))
    cases = list(zip(sides[::2], sides[1::2], strict=True))
    thresholds = {
        number: source.rules.threshold_for(str(case[0].job.problem))
        for number, case in enumerate(cases)
        if info.timed and all(side.verified.status in SUCCESSES for side in case)
    }
    with engine.timer() as timer:
        times = TimeVerdicts(Pairs(cases, timer, observer), thresholds, request)
    observer.progress("")
    for number, case in enumerate(cases):
        base, new = (source.rules.marked(side.result(), info.libraries) for side in case)
        comparison = compare_statuses(base, new)
        if absent := case[1].job.target.unavailable or case[0].job.target.unavailable:
            comparison = replace(comparison, verdict=Change.MISSING, blocks=True, reason=absent)
        elif comparison.verdict is Change.UNTIMED and number in thresholds:  # none failed later
            comparison = times.added_to(comparison, number, base, new)
            if comparison.blocks:
                comparison = replace(comparison, repro=_command(case, thresholds[number], request))
        if request.has_output(".html"):  # for the roofline
            base, new = (engine.peaks.added_to(each, info.libraries) for each in (base, new))
        yield from (base, new, comparison)


def _command(case: Case, threshold: float, request: Request) -> str:
    """The gate of this case alone."""
    base, new = (side.job for side in case)
    flags = [f"--base={base.target.library.path}", f"--new={new.target.library.path}"]
    flags.append(f"--threshold={threshold:g}")
    if request.create_threshold is not None:
        flags.append(f"--create-threshold={request.create_threshold:g}")
    if request.strict:
        flags.append("--strict")
    _, *target_flags = base.target.flags  # without --lib
    driver, *words = str(new.problem).split()
    words = [*target_flags, *repro_flags(new.settings), *words]
    return shlex.join(["benchpy", "gate", *flags, driver.removeprefix("--"), *words])
