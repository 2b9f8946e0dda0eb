"""The gate: verifies both sides, then times them in fresh pairs of processes."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from statistics import median

from benchpy.measure.changes import compare_statuses
from benchpy.measure.decision import Decision, decide
from benchpy.measure.interleaving import usual_best
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.errors import InputError
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.settings import Mode
from benchpy.model.status import SUCCESSES
from benchpy.model.target import Target
from benchpy.report import Stream
from benchpy.runner.engine import verified
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer, combined, paired_log_ratio, shared_call_cost
from benchpy.runner.timing_pool import TimingPool
from benchpy.workflows.any_source import from_anything
from benchpy.workflows.checks import check_files
from benchpy.workflows.context import Context
from benchpy.workflows.observer import Observer
from benchpy.workflows.sources import Source

# With few problems left, starting a pair costs more than timing them. Each is then prepared
# several times in it, which evens out the luck of where its buffers lie.
_VISITS_PER_PAIR, _MOST_REPEATS = 9, 3
_TargetPair = tuple[Target, Target]  # of the base and of the new library


@dataclass
class _Side:
    job: Job
    verified: Outcome
    timed: list[Outcome] = field(default_factory=list)
    nanoseconds: list[int] = field(default_factory=list)

    def result(self) -> Result:
        outcome = self.verified.with_timing(combined(self.timed)) if self.timed else self.verified
        return self.job.result(outcome)


_Case = tuple[_Side, _Side]


@contextmanager
def gate(context: Context, words: Sequence[str]) -> Iterator[Stream]:
    """Gives the base's Result, the new one's and their Comparison, for each problem and target."""
    request, observer = context.request, context.observer
    if not (request.base and request.new):
        raise InputError("the gate needs both a base and a new library")
    request = dataclasses.replace(request, lib=(request.base, request.new))
    source, request = from_anything(words, request, observer)
    mode = _checked_mode(request.settings.mode, observer)
    context = context.with_request(request.with_mode(mode))
    if request.threshold is not None:
        rules = dataclasses.replace(source.rules, threshold=request.threshold)
        source = dataclasses.replace(source, rules=rules)
    check_files(context, source)
    pairs = _target_pairs(context.engine.targets(request.selection))
    base, new = (target.library for target in pairs[0])
    if (base.content_hash, base.core_path) == (new.content_hash, new.core_path):
        observer.warn("--base and --new are the same library")
    terms = ComparisonTerms(
        base=f"oneDNN {base.label} {base.path}",
        new=f"oneDNN {new.label} {new.path}",
        count=source.count * len(pairs),
        threshold=source.rules.threshold,
        paired=True,
        times_block=mode.times,
    )
    info = context.run_info(source, [target for pair in pairs for target in pair])
    info = replace(info, comparison=terms)
    yield Stream(info, _records(context, source, pairs, info), request.output)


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
    sides = list(map(_Side, jobs, verified(engine.verifier(), jobs, observer.progress)))
    cases = list(zip(sides[::2], sides[1::2], strict=True))
    thresholds = {
        number: source.rules.threshold_for(str(case[0].job.problem))
        for number, case in enumerate(cases)
        if info.timed and all(side.verified.status in SUCCESSES for side in case)
    }
    with engine.timer() as timer:
        draw = _Pairs(cases, timer, observer).draw
        decisions = decide(thresholds, draw, request.max_pairs, patient=request.strict)
    observer.progress("")
    for number, case in enumerate(cases):
        base, new = (source.rules.marked(side.result(), info.libraries) for side in case)
        comparison = compare_statuses(base, new)
        if absent := case[1].job.target.unavailable or case[0].job.target.unavailable:
            comparison = replace(comparison, verdict=Change.MISSING, blocks=True, reason=absent)
        elif number in decisions:
            comparison = _with_times(comparison, case, decisions[number], request.strict)
            comparison = replace(comparison, threshold=thresholds[number])
        if request.has_output(".html"):  # for the roofline
            base, new = (engine.peaks.added_to(each, info.libraries) for each in (base, new))
        yield from (base, new, comparison)


class _Pairs:
    """Draws samples for `decide`, each time from a fresh pair of processes."""

    def __init__(self, cases: Sequence[_Case], timer: PairedTimer, observer: Observer):
        self._cases, self._timer, self._observer = cases, timer, observer
        self._rng, self._started = Random(), 0

    def draw(self, numbers: Sequence[int]) -> dict[int, float]:
        self._started += 1
        repeats = max(1, min(_VISITS_PER_PAIR // len(numbers), _MOST_REPEATS))
        visits = self._rng.sample([*numbers] * repeats, len(numbers) * repeats)
        samples: dict[int, list[float]] = {number: [] for number in numbers}
        with self._timer.fresh_pool() as pool:
            for done, number in enumerate(visits):
                count = f"{done // repeats:,} of {len(numbers):,}"
                self._observer.progress(f"pair {self._started}: {count}")
                if number not in samples:
                    continue
                if (sample := self._visit(pool, self._cases[number])) is None:
                    del samples[number]
                else:
                    samples[number].append(sample)
        return {number: median(values) for number, values in samples.items()}

    def _visit(self, pool: TimingPool, case: _Case) -> float | None:
        base, new = self._timer.take_turns(pool, [side.job for side in case])
        for side, samples in zip(case, (base, new), strict=True):
            side.timed.append(samples.outcome)
        if not (base.batches and new.batches):
            return None
        cost = shared_call_cost(base, new)
        for side, samples in zip(case, (base, new), strict=True):
            side.nanoseconds.append(max(usual_best(samples.batches) - cost, 1))
        return paired_log_ratio(base, new)


def _with_times(
    comparison: Comparison, case: _Case, decision: Decision, strict: bool
) -> Comparison:
    change, found, pairs = decision
    base_ms, new_ms = (median(side.nanoseconds) / 1e6 for side in case)
    return replace(
        comparison,
        verdict=change,
        pairs=pairs,
        ratio=found.ratio,
        interval=(found.low, found.high),
        confidence=found.confidence,
        base_ms=base_ms,
        new_ms=new_ms,
        blocks=change is Change.REGRESSED or (strict and change is Change.INCONCLUSIVE),
    )
