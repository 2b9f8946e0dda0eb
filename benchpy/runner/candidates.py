"""The candidates of each problem: the targets that it runs on, and the forms that it takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from benchpy.drivers.common.varying import varied
from benchpy.model.problem import Controls, Problem
from benchpy.model.target import Target
from benchpy.model.variant import Variant
from benchpy.runner.jobs import Form, Job


class Alternative(NamedTuple):
    """A problem that does the same work as its neighbours, and so is timed in turns with them."""

    row: int  # the index of the first of them
    variant: Variant = Variant()  # what sets it apart, unless that is its implementation


class Candidates(NamedTuple):
    targets: Sequence[Target]
    controls: Controls = ()  # they beat the problems' own
    variants: Sequence[Variant] = ()
    alternatives: Mapping[int, Alternative] = {}  # by index

    def forms(self, index: int, problem: Problem) -> Iterator[tuple[Problem, Controls, Form]]:
        """The problem in each variant, with the settings of the whole run and of the variant."""
        if not self.variants and index not in self.alternatives:
            yield problem, self.controls, Form()
            return
        row, own = self.alternatives.get(index) or (None, Variant())
        for variant in self.variants or [Variant()]:
            changed, controls, adjustments = varied(problem, variant)
            name = str(Variant(own.choices + variant.choices)) or None
            yield changed, self.controls + controls, Form(name, adjustments or None, row)

    def jobs(self, index: int, problem: Problem) -> list[Job]:
        jobs = []
        for changed, controls, form in self.forms(index, problem):
            for target in self.targets:
                job = Job.of(index, changed, target, controls)
                jobs.append(job._replace(form=form, is_before_start=index < job.settings.start))
        return jobs

    def rows(self, problems: Iterable[tuple[int, Problem]]) -> Iterator[list[Job]]:
        """The jobs of problems that do the same work. Most problems are alone in their row."""
        jobs = (job for entry in problems for job in self.jobs(*entry))
        return (list(row) for _, row in groupby(jobs, lambda job: job.row))
