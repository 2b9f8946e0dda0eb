"""A problem on a target, and the Result that it comes to."""

import shlex
from typing import NamedTuple

from msgspec.structs import astuple

from benchpy.known_bugs import recognition
from benchpy.model.errors import Skipped
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.settings import Mode, Settings
from benchpy.model.status import FAILURES, SkipCause, Status
from benchpy.model.target import Target
from benchpy.model.wording import joined
from benchpy.parsers.options import ISA_HINTS
from benchpy.parsers.settings import repro_flags, settings_from
from benchpy.worker.messages import Task

_QEMU = "qemu faults on masked-off lanes; try --guard-pages=false"


class Form(NamedTuple):
    """What tells a candidate from the others of its row, apart from its target."""

    variant: str | None = None
    adjustments: tuple[str, ...] | None = None
    shared_row: int | None = None  # the first index, if its row has several problems


class Job(NamedTuple):
    """A problem to verify or to time, with its target and its settings."""

    number: int  # the problem's index in expansion order
    problem: Problem
    target: Target
    settings: Settings
    is_before_start: bool = False
    form: Form = Form()

    @classmethod
    def of(cls, number: int, problem: Problem, target: Target, controls: Controls) -> "Job":
        """A job with its settings. The whole run's `controls` beat the problem's own."""
        target = target.with_hints(problem[ISA_HINTS])
        return cls(number, problem, target, settings_from(problem.controls + controls))

    @property
    def row(self) -> int:
        return self.number if self.form.shared_row is None else self.form.shared_row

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
            default_index=self.form.shared_row,
            variant=self.form.variant,
            adjustments=self.form.adjustments,
        )

    def _matched_with_known_bugs(self, failure: Outcome) -> tuple[Outcome, str | None]:
        """The failure as it is to be reported, and the id of the known bug that explains it."""
        seen = self.problem, self.target, self.settings, failure
        if bug := recognition.recognised(*seen):
            return failure, bug.id
        return recognition.with_new_fault_first(*seen), None


def listed(index: int, problem: Problem, form: Form) -> Result:
    """The result of a problem in mode L, which needs no target."""
    return Result(
        status=Status.LISTED,
        index=index,
        driver=problem.driver,
        problem=str(problem),
        lib=None,
        isa=None,
        threads=None,
        name=problem.name,
        mode=Mode.LIST,
        default_index=form.shared_row,
        variant=form.variant,
        adjustments=form.adjustments,
    )
