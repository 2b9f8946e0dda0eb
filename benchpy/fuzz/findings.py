"""Failures: what tells one from another, and how one is made minimal."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import NamedTuple

from benchpy.drivers import get_driver
from benchpy.drivers.common.base import DIR, is_forward
from benchpy.fuzz.simpler import simpler
from benchpy.model.fault import Fault, general_kind
from benchpy.model.finding import Finding
from benchpy.model.isas import without_isa
from benchpy.model.records import replace as replace_record
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.parsers.attribute_options import ATTRIBUTE_OPTIONS
from benchpy.runner.jobs import Job

RunJob = Callable[[Job], Result]
# A simpler problem has fewer steps, so the next one to try may have moved up the list by a few.
_STEPS_BACK = 4
# Kernels fetch the operands of these post-ops with the same code, and that is where they err.
_KINDS = dict.fromkeys(("sub", "mul", "div", "max", "min"), "add")
_KINDS |= dict.fromkeys(("ne", "ge", "gt", "le", "lt"), "eq")


class Symptom(NamedTuple):
    """A failure without its particulars."""

    status: Status
    fault: Fault | None
    kernel: str  # the implementation, without its ISA

    @classmethod
    def of(cls, result: Result) -> "Symptom":
        fault = result.fault
        if fault:
            tensor = re.sub(r"\d+", "", fault.tensor)  # the place in a chain or a list may change
            fault = Fault(general_kind(fault.kind), tensor, call=fault.call, answer=fault.answer)
        if result.status is Status.ERROR:
            return cls(result.status, fault, "")
        return cls(result.status, fault, without_isa(result.impl))


def traits(job: Job) -> set[str]:
    """The options that a problem sets and the kinds of its attributes, but not their numbers."""
    problem, found = job.problem, set(job.check_words)
    for option in get_driver(problem.driver).problem_options:
        value = problem[option]
        if not option.word(value):
            continue
        found.add(option.name)
        if option.name == DIR.name and not is_forward(value):
            found.add(value[:5])  # BWD_W stands for BWD_WB too
        elif option in ATTRIBUTE_OPTIONS:
            heads = (entry.partition(":")[0] for entry in option.kind.format(value).split("+"))
            found |= {f"{option.name}={_KINDS.get(head, head)}" for head in heads}
    return found


@dataclass
class JobFinding(Finding):
    """A Finding with the job that repeats it."""

    job: Job = field(kw_only=True)

    def __post_init__(self) -> None:
        self.settings = self.job.check_words

    def explains(self, job: Job, result: Result) -> bool:
        """Whether another failure is one of these. A known bug stands only for its own matches."""
        if self.known_bug or result.known_bug:
            return self.known_bug == result.known_bug and self._has_library_of(job)
        return self._is_like(job, result)

    def covers(self, other: "JobFinding") -> bool:
        """Whether an earlier finding turns out to be one of these."""
        if self.known_bug or other.known_bug or self.resembles != other.resembles:
            return False
        return self.repeats and self._is_like(other.job, other.result)

    def _is_like(self, job: Job, result: Result) -> bool:
        """Whether another failure shows the same symptom, and has all that this one needs."""
        return (
            Symptom.of(result) == Symptom.of(self.result)
            and self._has_library_of(job)
            and traits(self.job) <= traits(job)
        )

    def _has_library_of(self, job: Job) -> bool:
        return job.target.library == self.job.target.library


def shrink(job: Job, result: Result, run: RunJob, run_afresh: RunJob, seconds: float) -> JobFinding:
    """Takes simpler problems for as long as one shows the same symptom."""
    symptom, deadline = Symptom.of(result), monotonic() + seconds
    if Symptom.of(again := run_afresh(job)) != symptom:
        return JobFinding(result, result, job=job, repeats=False)
    accepted, tried, position, minimal = [job], {job}, 0, False
    while not minimal and monotonic() < deadline:
        steps = list(_steps(accepted[-1]))
        # Going on from the last success spares the steps that have just been refused.
        for offset in range(len(steps)):
            place = (position + offset) % len(steps)
            step = steps[place]
            if monotonic() > deadline:
                break
            if step not in tried:
                tried.add(step)
                if Symptom.of(run(step)) == symptom:
                    accepted.append(step)
                    position = max(0, place - _STEPS_BACK)
                    break
        else:
            minimal = True
    # A step may have failed only through what earlier ones left in the worker's memory.
    for step in reversed(accepted[1:]):
        if Symptom.of(confirmed := run_afresh(step)) == symptom:
            return JobFinding(confirmed, result, job=step, minimal=minimal and step is accepted[-1])
    return JobFinding(again, result, job=job, minimal=minimal and len(accepted) == 1)


def _steps(job: Job) -> Iterator[Job]:
    target = job.target
    for threads in (1, 2):
        if threads < target.threads and target.library.runtime == "OpenMP":
            yield job._replace(target=replace(target, threads=threads))
    if job.problem.controls and job.check_words:  # they were drawn, or came from a batch file
        usual = replace_record(job.settings, fill="default", check=())
        yield job._replace(problem=job.problem.replace(controls=()), settings=usual)
    yield from (job._replace(problem=problem) for problem in simpler(job.problem))


def distinct(
    failures: Sequence[tuple[Job, Result]], minimize: Callable[[Job, Result], JobFinding]
) -> list[JobFinding]:
    """Minimizes each failure that no earlier finding explains, the smallest first.

    The new findings come first, then those that resemble a known bug, and then the known bugs.
    """
    findings: list[JobFinding] = []
    for job, result in sorted(failures, key=lambda f: (f[1].input_bytes or 0, len(f[1].problem))):
        earlier = next((f for f in findings if f.explains(job, result)), None)
        if earlier is None:
            new = minimize(job, result)
            covered = [f for f in findings if new.covers(f)]
            new.count += sum(finding.count for finding in covered)
            findings = [*(finding for finding in findings if finding not in covered), new]
        else:
            earlier.count += 1
    return sorted(findings, key=lambda f: (bool(f.known_bug), bool(f.resembles), f.original.index))
