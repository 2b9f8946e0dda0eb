"""A problem on a target, and the Result that it comes to."""

import shlex
from typing import Any, NamedTuple

from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import FAILURES, Status
from benchpy.model.target import Target
from benchpy.parsers.settings import repro_flags


class Job(NamedTuple):
    number: int  # the problem's index in expansion order
    problem: Problem
    target: Target
    settings: Settings

    @property
    def request(self) -> tuple[str, Settings]:
        """Workers get the canonical line, so what runs is what is printed."""
        return str(self.problem), self.settings

    def result(self, outcome: dict[str, Any]) -> Result:
        problem, target = self.problem, self.target
        place = target.library.label, target.isa, target.threads
        result = Result(
            self.number, problem.driver, str(problem), *place, name=problem.name, **outcome
        )
        if result.status in FAILURES:
            words = [*target.flags, *repro_flags(self.settings), *result.problem.split()[1:]]
            result.repro = shlex.join(["benchpy", problem.driver, *words])
        return result


def spoils_worker(outcome: dict[str, Any]) -> bool:
    """Once oneDNN has failed to generate a kernel, it fails on every later one in the process."""
    return outcome["status"] is Status.INVALID and "dnnl_primitive_create" in outcome["reason"]
