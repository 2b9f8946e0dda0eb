"""The gate's samples: both sides of each problem, timed in fresh pairs of processes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log
from random import Random
from statistics import median

from benchpy.measure.decision import SCREENING_PAIRS
from benchpy.measure.interleaving import usual_best
from benchpy.model.outcome import Outcome
from benchpy.model.result import Result
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer, combined, paired_log_ratio, shared_call_cost
from benchpy.runner.timing_pool import TimingPool
from benchpy.workflows.observer import Observer

# With few problems left, starting a pair costs more than timing them. Each is then prepared
# several times in it, which evens out the luck of where its buffers lie.
_VISITS_PER_PAIR, _MOST_REPEATS = 9, 3
_CREATIONS = 3  # in each visit


@dataclass
class Side:
    job: Job
    verified: Outcome
    timed: list[Outcome] = field(default_factory=list)
    # Only the base needs these two, since the new side's times follow from the ratios.
    nanoseconds: list[int] = field(default_factory=list)
    creation_ns: list[int] = field(default_factory=list)

    def result(self) -> Result:
        outcome = self.verified.with_timing(combined(self.timed)) if self.timed else self.verified
        return self.job.result(outcome)


Case = tuple[Side, Side]


class Pairs:
    """Draws samples for `decide`, each time from a fresh pair of processes."""

    def __init__(self, cases: Sequence[Case], timer: PairedTimer, observer: Observer):
        self._cases, self._timer, self._observer = cases, timer, observer
        self._rng, self._started = Random(), 0
        self.creation_ratios: defaultdict[int, list[float]] = defaultdict(list)  # by problem

    def draw(self, questions: Sequence[int]) -> dict[int, float]:
        """Times a fresh pair of processes, and gives the logarithm of each question's ratio.

        Each question is about a problem's execution, or about its creation.
        """
        self._started += 1
        asked = set(questions)
        numbers = list({max(question, creation_of(question)) for question in questions})
        repeats = max(1, min(_VISITS_PER_PAIR // len(numbers), _MOST_REPEATS))
        visits = self._rng.sample(numbers * repeats, len(numbers) * repeats)
        samples: defaultdict[int, list[float]] = defaultdict(list)
        ended = set()
        with self._timer.fresh_pool() as pool:
            for done, number in enumerate(visits):
                count = f"{done // repeats:,} of {len(numbers):,}"
                self._observer.progress(f"pair {self._started}: {count}")
                if number in ended:
                    continue
                creates = self._started <= SCREENING_PAIRS or creation_of(number) in asked
                if not (ratios := self._visit(pool, number, _CREATIONS if creates else 0)):
                    ended |= {number, creation_of(number)}
                for question, ratio in ratios.items():
                    samples[question].append(ratio)
        medians = {key: median(values) for key, values in samples.items() if key not in ended}
        for number in numbers:
            if creation_of(number) in medians:
                self.creation_ratios[number].append(medians[creation_of(number)])
        return {question: medians[question] for question in questions if question in medians}

    def _visit(self, pool: TimingPool, number: int, creations: int) -> dict[int, float]:
        """The logarithms of the new side's times over the base's. It is empty if a side failed."""
        case = self._cases[number]
        base, new = self._timer.take_turns(pool, [side.job for side in case], creations=creations)
        for side, samples in zip(case, (base, new), strict=True):
            side.timed.append(samples.outcome)
        if not (base.batches and new.batches):
            return {}
        cost = shared_call_cost(base, new)
        case[0].nanoseconds.append(max(usual_best(base.batches) - cost, 1))
        ratios = {number: paired_log_ratio(base, new)}
        if base.creation_ns and new.creation_ns:  # a gemm creates nothing
            case[0].creation_ns.append(base.creation_ns)
            ratios[creation_of(number)] = log(new.creation_ns / base.creation_ns)
        return ratios


def creation_of(number: int) -> int:
    """The number under which `decide` knows a problem's creation. This is its own inverse."""
    return -1 - number
