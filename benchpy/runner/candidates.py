"""The jobs that are timed in turns with each other, and what their results say of each other."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from benchpy.analysis.ranking import ranked
from benchpy.analysis.ratios import parallel_efficiency
from benchpy.drivers import get_driver
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.target import Target
from benchpy.model.variant import Variant
from benchpy.model.wording import joined
from benchpy.parsers.options import Option
from benchpy.runner.jobs import Job

_Numbered = tuple[int, Problem]


class Candidates(NamedTuple):
    """What each problem is run on, and as."""

    targets: Sequence[Target]
    controls: Controls = ()  # they beat the problems' own
    variants: Sequence[Variant] = ()
    default_indices: Sequence[int] = ()  # with --all-impls, each problem's one as written
    first_rivals: Mapping[int, int] = {}  # see `find_rivals`

    def jobs(self, index: int, problem: Problem) -> list[Job]:
        if self.variants:
            jobs = [
                Job.of_variant(index, problem, target, self.controls, variant)
                for variant in self.variants
                for target in self.targets
            ]
        else:
            jobs = [Job.of(index, problem, target, self.controls) for target in self.targets]
        if index in self.first_rivals:
            names = (joined(_values(job), job.variant, separator=" ") for job in jobs)
            jobs = [job._replace(variant=name) for job, name in zip(jobs, names, strict=True)]
        default = self.default_indices[index] if self.default_indices else None
        if (first := self.first_rivals.get(index, default)) is not None:
            jobs = [job._replace(first_rival=first) for job in jobs]
        return [
            job._replace(is_before_start=True) if index < job.settings.start else job
            for job in jobs
        ]

    def rows(self, problems: Iterable[_Numbered]) -> Iterator[list[Job]]:
        """The jobs of problems that do the same work. Most problems are alone in their row."""
        jobs = (job for entry in problems for job in self.jobs(*entry))
        return (list(row) for _, row in groupby(jobs, lambda job: job.row))


def find_rivals(problems: Iterable[Problem], drivers: Iterable[str]) -> dict[int, int]:
    """Maps the index of each rival to that of the first in its group.

    Rivals are neighbours that differ only in an option such as --fusion.
    """
    if not any(map(_varying_options, drivers)):
        return {}
    return {
        index: rivals[0][0]
        for _, alike in groupby(enumerate(problems), _work)
        for rivals in _without_repeats(alike)
        if len(rivals) > 1
        for index, _ in rivals
    }


def _work(entry: _Numbered) -> Hashable:
    index, problem = entry
    if not (options := _varying_options(problem.driver)):
        return index
    varying = [option.word(problem[option]) for option in options]
    return tuple(word for word in str(problem).split() if word not in varying)


def _without_repeats(problems: Iterable[_Numbered]) -> Iterator[list[_Numbered]]:
    """Yields the problems in groups. A problem that comes again starts a new group."""
    group: list[_Numbered] = []
    for index, problem in problems:
        if any(problem == other and problem.controls == other.controls for _, other in group):
            yield group
            group = []
        group.append((index, problem))
    yield group


@cache
def _varying_options(driver: str) -> tuple[Option[Hashable], ...]:
    """The options whose values are timed side by side, such as a graph's --fusion."""
    return tuple(option for option in get_driver(driver).options if option.side_by_side)


def compared(jobs: Sequence[Job], results: Sequence[Result]) -> list[Result]:
    """A row's results, with what only the others of the row can tell about each."""
    if _varying_options(jobs[0].problem.driver):
        results = list(_with_notes(jobs, results))
    return _with_ranks([_with_efficiency(result, results) for result in results])


def _with_notes(jobs: Sequence[Job], results: Sequence[Result]) -> Iterator[Result]:
    """Tells how each problem fares against the first of its rivals."""
    firsts: dict[Hashable, tuple[Job, Result]] = {}
    for job, result in zip(jobs, results, strict=True):
        other_options = (job.variant or "").removeprefix(_values(job))
        first_job, first = firsts.setdefault((result.target, other_options), (job, result))
        if first_job is not job and first.time_ms and result.time_ms:
            slowdown = result.time_ms.typical / first.time_ms.typical
            note = f"{_values(first_job)} is {slowdown:.2f}x as fast as {_values(job)}"
            if result.speedup_interval and not first.speedup:
                low, high = result.speedup_interval
                note += f" ({1 / high:.2f}x to {1 / low:.2f}x)"
            result = replace(result, note=joined(note, result.note))
        yield result


def _values(job: Job) -> str:
    options = _varying_options(job.problem.driver)
    return " ".join(f"{o.name}={o.kind.format(job.problem[o])}" for o in options)


def _with_efficiency(result: Result, row: Sequence[Result]) -> Result:
    if not result.time_ms:
        return result
    times = {r.series: r.time_ms.typical for r in row if r.time_ms and r.index == result.index}
    return replace(result, efficiency=parallel_efficiency(result.series, times))


def _with_ranks(row: Sequence[Result]) -> list[Result]:
    found = list(row)
    for target in {result.target for result in row}:
        places = [place for place, result in enumerate(row) if result.target == target]
        for place, result in zip(places, ranked([row[place] for place in places]), strict=True):
            found[place] = result
    return found
