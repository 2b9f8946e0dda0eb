"""The gate's samples: both sides of each problem, timed in fresh pairs of processes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import exp, log
from random import Random
from statistics import fmean, median
from time import monotonic
from typing import NamedTuple

from benchpy.analysis.decision import SCREENING_PAIRS
from benchpy.model.outcome import Outcome
from benchpy.model.result import Result
from benchpy.runner.interleaving import undisturbed_mean, usual_best
from benchpy.runner.jobs import Job
from benchpy.runner.timer import PairedTimer, combined, paired_log_ratio, shared_call_cost
from benchpy.runner.timing_pool import TimingPool
from benchpy.workflows.observer import Observer

# With few problems left, starting a pair costs more than timing them. Each is then prepared
# several times in it, which evens out the luck of where its buffers lie, and meets rarer calls.
_VISITS_PER_PAIR, _MOST_REPEATS, _LEAST_SECONDS = 9, 3, 0.25
_CREATIONS = 3  # in each visit


class Time(Enum):
    """The times that the gate compares."""

    TYPICAL = "typical"
    MEAN = "mean"  # it also counts a minority of slow calls
    CREATION = "creation"


class Question(NamedTuple):
    """Whether one time of one case has changed."""

    case: int
    time: Time


@dataclass
class Side:
    job: Job
    verified: Outcome
    timed: list[Outcome] = field(default_factory=list)

    def result(self) -> Result:
        outcome = self.verified.with_timing(combined(self.timed)) if self.timed else self.verified
        return self.job.result(outcome)


Case = tuple[Side, Side]


class _Visit(NamedTuple):
    """One time of both sides, while they were prepared once."""

    base_ns: float
    log_ratio: float  # of the new side's over the base's


class Pairs:
    """Draws samples for `decide`, each time from a fresh pair of processes."""

    def __init__(self, cases: Sequence[Case], timer: PairedTimer, observer: Observer):
        self._cases, self._timer, self._observer = cases, timer, observer
        self._rng, self._started = Random(), 0
        self._base_ns: defaultdict[Question, list[float]] = defaultdict(list)
        # All samples so far, also of the questions that were not asked.
        self.samples: defaultdict[Question, list[float]] = defaultdict(list)

    def base_ms(self, question: Question) -> float:
        """The base's time. The new side's follows from the ratio, which is surer than its own."""
        average = fmean if question.time is Time.MEAN else median
        return float(average(self._base_ns[question])) / 1e6

    def draw(self, questions: Sequence[Question]) -> dict[Question, float]:
        """Times a fresh pair of processes, and gives the logarithm of each question's ratio."""
        self._started += 1
        asked, ended = set(questions), set[int]()
        visits: defaultdict[Question, list[_Visit]] = defaultdict(list)
        with self._timer.fresh_pool() as pool:
            for number in self._order(list({question.case for question in questions})):
                if number in ended:
                    continue
                is_screening = self._started <= SCREENING_PAIRS
                creates = is_screening or Question(number, Time.CREATION) in asked
                if not (found := self._visit(pool, number, _CREATIONS if creates else 0)):
                    ended.add(number)
                for time, visit in found.items():
                    visits[Question(number, time)].append(visit)
        drawn = {q: _joined(q.time, found) for q, found in visits.items() if q.case not in ended}
        for question, log_ratio in drawn.items():
            self.samples[question].append(log_ratio)
            self._base_ns[question] += [visit.base_ns for visit in visits[question]]
        return {question: drawn[question] for question in questions if question in drawn}

    def _order(self, numbers: list[int]) -> Iterator[int]:
        """The cases for one pair to visit: all of them in random order, once or several times."""
        least_rounds = min(_VISITS_PER_PAIR // len(numbers), _MOST_REPEATS)
        rounds, enough = 0, None
        while enough is None or rounds < least_rounds or monotonic() < enough:
            for done, number in enumerate(self._rng.sample(numbers, len(numbers))):
                self._observer.progress(f"pair {self._started}: {done:,} of {len(numbers):,}")
                yield number
                enough = enough or monotonic() + _LEAST_SECONDS  # the processes have started now
            rounds += 1

    def _visit(self, pool: TimingPool, number: int, creations: int) -> dict[Time, _Visit]:
        """Times both sides of a case. The answer is empty if a side failed."""
        case = self._cases[number]
        base, new = self._timer.take_turns(pool, [side.job for side in case], creations=creations)
        for side, samples in zip(case, (base, new), strict=True):
            side.timed.append(samples.outcome)
        if not (base.batches and new.batches):
            return {}
        cost = shared_call_cost(base, new)
        typical = max(usual_best(base.batches) - cost, 1)
        before, after = (max(undisturbed_mean(s.batches, s.stolen) - cost, 1) for s in (base, new))
        found = {
            Time.TYPICAL: _Visit(typical, paired_log_ratio(base, new)),
            Time.MEAN: _Visit(before, log(after / before)),
        }
        if base.creation_ns and new.creation_ns:  # a gemm creates nothing
            found[Time.CREATION] = _Visit(base.creation_ns, log(new.creation_ns / base.creation_ns))
        return found


def _joined(time: Time, visits: Sequence[_Visit]) -> float:
    """The one sample that a pair's visits come to."""
    if time is not Time.MEAN:
        return median(visit.log_ratio for visit in visits)
    # A median would pass over the few visits that met a slow call.
    new_ns = sum(visit.base_ns * exp(visit.log_ratio) for visit in visits)
    return log(new_ns / sum(visit.base_ns for visit in visits))
