"""The checks of --check, which follow a problem's usual verification."""

from collections.abc import Callable
from typing import NamedTuple

from benchpy.drivers.common.neighbours import neighbours
from benchpy.model.fault import Fault, FaultKind, combined
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.status import FAILURES, Status

_RAN = (Status.PASSED, Status.MISTRUSTED, Status.UNCHECKED, Status.FAILED)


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
    """The usual outcome, with the faults that the checks add.

    A problem that has failed gets them too, or a known bug would excuse what they find.
    """
    if usual.status not in _RAN:
        return usual
    so_far, hiding_neighbour = usual, None
    for conditions in _conditions_of(checks, problem):
        outcome, neighbour = attempt(conditions), conditions.after
        if outcome.status is Status.FAILED and neighbour:
            outcome = outcome.failed_with(_stale(neighbour, outcome))
        if outcome.status in FAILURES:
            so_far = _with_faults_of(so_far, outcome)
            if outcome.status is not Status.FAILED:  # the library may be unfit for more
                return so_far
        elif outcome.skip_cause and not neighbour and not so_far.fault:
            return outcome
        elif outcome.status is Status.PASSED and usual.fault:
            hiding_neighbour = hiding_neighbour or neighbour
    if hiding_neighbour:  # the two share a kernel
        remark = f"the primitive cache confuses it with {hiding_neighbour}, after which it passes"
        return replace(so_far, reason=f"{so_far.reason}; {remark}")
    return so_far


def _conditions_of(checks: tuple[str, ...], problem: Problem) -> list[Conditions]:
    further = []
    if "own-scratchpad" in checks:
        further.append(Conditions(guards_scratchpad=False))
    if "cache" in checks:
        further += [Conditions(after=other) for other in neighbours(problem)]
    if "leaks" in checks:
        further.append(Conditions(guards_scratchpad=False, looks_for_leaks=True))
    return further


def _with_faults_of(earlier: Outcome, failure: Outcome) -> Outcome:
    if not (earlier.fault and failure.fault):
        return failure
    if failure.status is not Status.FAILED:  # it comes first, as it tells if the worker is broken
        return failure.failed_with(combined([failure.fault, earlier.fault]))
    fault = combined([earlier.fault, failure.fault])
    return earlier if fault == earlier.fault else earlier.failed_with(fault)


def _stale(neighbour: Problem, outcome: Outcome) -> Fault:
    """The first fault alone stands for all that another problem's kernel gets wrong."""
    fault = outcome.fault or Fault(FaultKind.WRONG_RESULT)
    evidence, detail = str(neighbour), outcome.reason
    return replace(
        fault, kind=FaultKind.STALE_CACHE, evidence=evidence, detail=detail, unpromised="", also=()
    )
