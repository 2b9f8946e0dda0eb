"""A problem on a target, and the Result that it comes to."""

import shlex
from typing import NamedTuple

from msgspec.structs import astuple

from benchpy.drivers.common.varying import varied
from benchpy.model.errors import Skipped
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.settings import Settings
from benchpy.model.status import FAILURES, SkipCause, Status
from benchpy.model.target import Target
from benchpy.model.variant import Variant
from benchpy.model.wording import joined
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.settings import repro_flags, settings_from
from benchpy.worker.messages import Task

_QEMU = "qemu faults on masked-off lanes; try --guard-pages=false"


class Job(NamedTuple):
    """What is verified, and as a candidate what is timed."""

    number: int  # the problem's index in expansion order
    problem: Problem
    target: Target
    settings: Settings
    is_before_start: bool = False
    variant: str | None = None
    adjustments: tuple[str, ...] = ()
    first_rival: int | None = None  # the first of several problems that do the same work

    @classmethod
    def of(cls, number: int, problem: Problem, target: Target, controls: Controls) -> "Job":
        """A job with its settings. The whole run's `controls` beat the problem's own."""
        target = target.with_hints(problem[ISA_HINTS])
        return cls(number, problem, target, settings_from(problem.controls + controls))

    @classmethod
    def of_variant(
        cls, number: int, problem: Problem, target: Target, controls: Controls, variant: Variant
    ) -> "Job":
        changed, own_controls, adjustments = varied(problem, variant)
        job = cls.of(number, changed, target, controls + own_controls)
        return job._replace(variant=str(variant), adjustments=adjustments)

    @property
    def row(self) -> int:
        return self.number if self.first_rival is None else self.first_rival

    @property
    def task(self) -> Task:
        return str(self.problem), self.settings

    @property
    def check_words(self) -> tuple[str, ...]:
        """Its --fill and --check, unless they are the defaults."""
        words = repro_flags(self.settings)
        return tuple(word for word in words if word.startswith(("--fill=", "--check=")))

    @property
    def skipped_outcome(self) -> Outcome | None:
        """The outcome of a job that no worker is to run."""
        if self.is_before_start:
            return Outcome().ended_by(Skipped("before --start", SkipCause.BEFORE_START))
        if self.target.unavailable:
            return Outcome().ended_by(Skipped(self.target.unavailable, SkipCause.ABSENT_ISA))
        return None

    def result(self, outcome: Outcome) -> Result:
        problem, target, line, repro = self.problem, self.target, str(self.problem), None
        known_bug = None
        if outcome.status in FAILURES:
            outcome, known_bug = self._matched_with_known_bugs(outcome)
        if outcome.is_faulty:
            words = [*target.flags, *repro_flags(self.settings), *line.split()[1:]]
            repro = shlex.join(["benchpy", problem.driver, *words])
        is_on_qemu = "qemu" in target.library.wrap
        if outcome.status is Status.CRASHED and is_on_qemu and self.settings.guard_pages:
            outcome = replace(outcome, note=joined(outcome.note, _QEMU))
        return Result(
            *astuple(outcome),
            index=self.number,
            driver=problem.driver,
            problem=line,
            lib=target.library.label,
            isa=target.isa,
            threads=target.threads,
            name=problem.name,
            mode=self.settings.mode,
            repro=repro,
            known_bug=known_bug,
            nth_impl=self.settings.nth_impl if self.settings.nth_impl > 1 else None,
            default_index=self.first_rival,
            variant=self.variant,
            adjustments=self.adjustments or None,
        )

    def _matched_with_known_bugs(self, failure: Outcome) -> tuple[Outcome, str | None]:
        """The failure as it is to be reported, and the id of the known bug that explains it."""
        from benchpy.known_bugs import recognition  # a run without failures is spared it

        seen = self.problem, self.target, self.settings, failure
        if bug := recognition.recognised(*seen):
            return failure, bug.id
        return recognition.with_new_fault_first(*seen), None
