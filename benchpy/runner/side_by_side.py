"""Problems that are timed in turns with each other, as a graph with and without fusion is."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from benchpy.drivers import get_driver
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.target import Target
from benchpy.parsers.options import Option
from benchpy.runner.jobs import Job

_Numbered = tuple[int, Problem]


@cache
def _varying_options(driver: str) -> tuple[Option[Hashable], ...]:
    return tuple(option for option in get_driver(driver).options if option.side_by_side)


def groups_of_rivals(problems: Iterable[_Numbered]) -> Iterator[list[_Numbered]]:
    """Runs of problems that differ only in such options. Most are alone in theirs."""

    def rest(entry: _Numbered) -> Hashable:
        index, problem = entry
        if not (options := _varying_options(problem.driver)):
            return index
        return tuple(
            w for w in str(problem).split() if w not in (o.word(problem[o]) for o in options)
        )

    for _, alike in groupby(problems, rest):
        group: list[_Numbered] = []
        for entry in alike:
            if any(entry[1] == problem for _, problem in group):  # a repeat starts anew
                yield group
                group = []
            group.append(entry)
        yield group


def with_comparisons(jobs: Sequence[Job], outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
    """Each outcome, with a note of how it compares with the first rival on its target."""
    firsts: dict[Target, tuple[Job, Outcome]] = {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        first_job, first = firsts.setdefault(job.target, (job, outcome))
        if first_job is job or not (first.time_ms and outcome.time_ms):
            yield outcome
            continue
        slowdown = outcome.time_ms.typical / first.time_ms.typical
        if outcome.speedup:  # both are over the first candidate, and paired with it
            slowdown = (first.speedup or 1) / outcome.speedup
        note = f"{_variant(first_job)} is {slowdown:.2f}x as fast as {_variant(job)}"
        if outcome.speedup_interval and not first.speedup:
            low, high = outcome.speedup_interval
            note += f" ({1 / high:.2f}x to {1 / low:.2f}x)"
        yield replace(outcome, note="; ".join(filter(None, (note, outcome.note))))


def _variant(job: Job) -> str:
    options = _varying_options(job.problem.driver)
    return " ".join(f"{o.name}={o.kind.format(job.problem[o])}" for o in options)
