"""Times jobs while nothing else of ours runs. Several targets take turns."""

from collections.abc import Sequence
from functools import partial
from random import Random

from benchpy.measure.interleaving import interleave, log_ratio
from benchpy.measure.ratios import estimate
from benchpy.measure.sampling import collect, planned_turns
from benchpy.runner.crew import Crew, Outcome, Timing, combined
from benchpy.runner.jobs import Job

# Times differ from process to process, so each target's interval rests on this many.
_CREWS = 3


class Timer:
    def __init__(self, memory: int):
        self._memory = memory
        self._crews: dict[int, Crew] = {}
        self._rng = Random()

    def close(self) -> None:
        while self._crews:
            self._crews.popitem()[1].close()

    def expect(self, jobs: Sequence[Job]) -> None:
        """A lone target's worker starts while its problems are still being verified."""
        if len(jobs) == 1 and not jobs[0].target.unavailable:
            self._crew(0, 1).launch([jobs[0].target])

    def time(self, jobs: Sequence[Job]) -> list[Outcome]:
        """The outcomes of one problem on its targets."""
        if len(jobs) > 1 and (plans := planned_turns(jobs[0].settings, _CREWS)):
            return self._side_by_side(jobs, plans)
        return [self._alone(job) for job in jobs]

    def _crew(self, number: int, sides: int) -> Crew:
        return self._crews.setdefault(number, Crew(self._memory // sides))

    def _alone(self, job: Job) -> Outcome:
        crew = self._crew(0, 1)
        return crew.time([job], lambda sides: [[collect(sides[0], job.settings)]])[0].outcome

    def _side_by_side(
        self, jobs: Sequence[Job], plans: Sequence[Sequence[tuple[float, int]]]
    ) -> list[Outcome]:
        timings: list[list[Timing]] = [[] for _ in jobs]
        for number, turns in enumerate(plans):
            sound = [i for i, earlier in enumerate(timings) if all(t.batches for t in earlier)]
            self._rng.shuffle(sound)
            schedule = partial(interleave, rng=self._rng, turns=turns)
            timed = self._crew(number, len(jobs)).time([jobs[i] for i in sound], schedule)
            for position, timing in zip(sound, timed, strict=True):
                timings[position].append(timing)
        outcomes = [combined([timing.outcome for timing in side]) for side in timings]
        complete = [i for i, side in enumerate(timings) if all(t.batches for t in side)]
        for position in complete[1:]:
            outcomes[position]["details"] |= _speedup(timings[complete[0]], timings[position])
        return outcomes


def _speedup(first: Sequence[Timing], other: Sequence[Timing]) -> Outcome:
    found = estimate(
        [
            -log_ratio(a.batches, b.batches, min(a.call_cost, b.call_cost))
            for a, b in zip(first, other, strict=True)
        ]
    )
    return {"speedup": found.ratio, "speedup_interval": [found.low, found.high]}
