"""Times the neighbours in a sweep that look like a cliff again, and keeps those that are one."""

from collections.abc import Iterable, Iterator, Mapping

from benchpy.analysis.curves import curves_of, is_on_curve, suspects
from benchpy.model.answers import Cliff
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.settings import Mode
from benchpy.model.wording import counted
from benchpy.runner.candidates import Candidates
from benchpy.runner.jobs import Job
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source

MOST_SUSPECTS = 50


class CliffSearch:
    def __init__(self, context: Context, source: Source, candidates: Candidates):
        self._context, self._source, self._candidates = context, source, candidates
        self._results: list[Result] = []

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            if is_on_curve(result) and result.mode is not Mode.TIME_ONCE:
                self._results.append(result)
            yield result

    def cliffs(self) -> list[Cliff]:
        """The cliffs that a second timing confirms. Ask for them after the last result."""
        engine, observer = self._context.engine, self._context.observer
        due = suspects(curves_of(self._results, along_every_name=True))
        if len(due) > MOST_SUSPECTS:
            observer.warn(
                f"only the {MOST_SUSPECTS} steepest of {len(due):,} steps in the sweep are timed "
                "again; sweep a part of the range to see the others"
            )
            del due[MOST_SUSPECTS:]
        due.sort(key=lambda each: (each.smaller.curve, each.smaller.index))
        wanted = {result.index for each in due for result in (each.smaller, each.larger)}
        problems = {index: each for index, each in enumerate(self._source) if index in wanted}
        found, disturbed = [], 0
        with engine.timer() as timer:
            for done, suspect in enumerate(due):
                observer.progress(f"timing steps again: {done:,} of {len(due):,}")
                pair = suspect.smaller, suspect.larger
                outcomes = timer.time([self._job(result, problems) for result in pair])
                if cliff := suspect.confirmed_by(*outcomes):
                    found.append(cliff)
                elif any(outcome.disturbed for outcome in outcomes):
                    disturbed += 1
        observer.progress("")
        if disturbed:
            steps = counted(disturbed, "step")
            observer.warn(f"the machine was too busy to confirm {steps} in the sweep")
        return found

    def _job(self, result: Result, problems: Mapping[int, Problem]) -> Job:
        """The job that gave a result, with as much timing as an interval needs."""
        job = next(
            job
            for job in self._candidates.jobs(result.index, problems[result.index])
            if job.target.id == result.target and job.form.variant == result.variant
        )
        usual = replace(job.settings, mode=Mode.TIME, fix_times_per_prb=0, max_ms_per_prb=0)
        return job._replace(settings=usual)
