"""The checks of --check, which follow a problem's usual verification."""

from collections.abc import Callable
from functools import partial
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
    further: list[Callable[[], Outcome]] = []
    if "own-scratchpad" in checks:
        further.append(partial(attempt, Conditions(guards_scratchpad=False)))
    if "cache" in checks:
        further.append(partial(_after_neighbours, problem, usual, attempt))
    if "leaks" in checks:
        further.append(partial(attempt, Conditions(guards_scratchpad=False, looks_for_leaks=True)))
    so_far = usual
    for check in further:
        outcome = check()
        if outcome.status in FAILURES:
            so_far = _with_faults_of(so_far, outcome)
            if outcome.status is not Status.FAILED:  # the library may be unfit for more
                break
        elif outcome.skip_cause and not so_far.fault:
            return outcome
    return so_far


def _with_faults_of(earlier: Outcome, failure: Outcome) -> Outcome:
    if not (earlier.fault and failure.fault):
        return failure
    if failure.status is not Status.FAILED:  # it comes first, as it tells if the worker is broken
        return failure.failed_with(combined([failure.fault, earlier.fault]))
    fault = combined([earlier.fault, failure.fault])
    if fault != earlier.fault:
        return earlier.failed_with(fault)
    return failure if failure.fault is earlier.fault else earlier  # it may have gained a remark


def _after_neighbours(problem: Problem, usual: Outcome, attempt: Attempt) -> Outcome:
    """The outcome of the problem after the first neighbour that changes it, or else the usual one.

    A neighbour may also make a failure go away, since the two share a kernel.
    """
    for other in neighbours(problem):
        outcome = attempt(Conditions(after=other))
        if outcome.status is Status.PASSED and usual.fault:
            remark = f"the primitive cache confuses it with {other}, after which it passes"
            return replace(usual, reason=f"{usual.reason}; {remark}")
        if outcome.status is Status.FAILED:
            if added := _first_added_fault(usual, outcome):
                return outcome.failed_with(_stale(other, added, outcome.reason))
        elif outcome.status in FAILURES:
            return outcome
    return usual


def _first_added_fault(usual: Outcome, failure: Outcome) -> Fault | None:
    if not (usual.fault and failure.fault):
        return failure.fault
    added = combined([usual.fault, failure.fault]).also[len(usual.fault.also) :]
    return added[0] if added else None


def _stale(neighbour: Problem, fault: Fault, reason: str) -> Fault:
    """One fault stands for all that another problem's kernel gets wrong."""
    evidence = str(neighbour)
    return replace(
        fault, kind=FaultKind.STALE_CACHE, evidence=evidence, detail=reason, unpromised="", also=()
    )
