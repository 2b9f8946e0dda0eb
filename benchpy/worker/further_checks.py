"""The checks of --check, which follow a problem's usual verification."""

from collections.abc import Callable
from typing import NamedTuple

from benchpy.drivers.common.neighbours import neighbours
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.status import FAILURES, Status

_VERIFIED = (Status.PASSED, Status.MISTRUSTED, Status.UNCHECKED)


class Conditions(NamedTuple):
    """How a further attempt at a problem differs from the usual one."""

    guards_scratchpad: bool = True
    after: Problem | None = None  # created first, with the primitive cache on
    looks_for_leaks: bool = False  # in place of verifying


USUAL = Conditions()
Attempt = Callable[[Conditions], Outcome]


def with_further_checks(
    checks: tuple[str, ...], problem: Problem, usual: Outcome, attempt: Attempt
) -> Outcome:
    """The usual outcome, unless one of the checks fails."""
    if "cache" in checks and usual.status is Status.FAILED:
        return _with_what_hides_it(problem, usual, attempt)
    if usual.status not in _VERIFIED:
        return usual
    further = []
    if "own-scratchpad" in checks:
        further.append(Conditions(guards_scratchpad=False))
    if "cache" in checks:
        further += [Conditions(after=other) for other in neighbours(problem)]
    if "leaks" in checks:
        further.append(Conditions(guards_scratchpad=False, looks_for_leaks=True))
    for conditions in further:
        outcome = attempt(conditions)
        if outcome.status is Status.FAILED and conditions.after:
            return outcome.failed_with(_stale(conditions.after, outcome))
        if outcome.status in FAILURES or (outcome.skip_cause and not conditions.after):
            return outcome
    return usual


def _stale(neighbour: Problem, outcome: Outcome) -> Fault:
    fault = outcome.fault or Fault(FaultKind.WRONG_RESULT)
    evidence, detail = str(neighbour), outcome.reason
    return replace(
        fault, kind=FaultKind.STALE_CACHE, evidence=evidence, detail=detail, unpromised=""
    )


def _with_what_hides_it(problem: Problem, failure: Outcome, attempt: Attempt) -> Outcome:
    """Names a neighbour after which the failure goes away, since the two share a kernel."""
    for other in neighbours(problem):
        outcome = attempt(Conditions(after=other))
        if outcome.breaks_worker:
            return outcome
        if outcome.status is Status.PASSED:
            remark = f"the primitive cache confuses it with {other}, after which it passes"
            return replace(failure, reason=f"{failure.reason}; {remark}")
    return failure
