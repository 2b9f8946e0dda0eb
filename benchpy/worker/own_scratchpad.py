"""Decides which problems also run with the library's own scratchpad.

Verification provides the scratchpad, so that it can be guarded. But oneDNN's default is its own,
and that is what gets timed. Trying it costs one more creation and execution.
"""

from collections.abc import Hashable

from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.status import Status
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.kernel import Kernel
from benchpy.native.signatures import FUNCTIONS
from benchpy.native.system import dirty_heap
from benchpy.parsers.options import impl_filter
from benchpy.verify.case import Case
from benchpy.worker.creation import library_switches, planned


class ScratchpadTrials:
    """Tries all that will be timed, and else each implementation until it has passed once."""

    def __init__(self) -> None:
        self._is_sound: dict[Hashable, bool] = {}

    def is_due(self, problem: Problem, case: Case) -> bool:
        operation = case.plan.operation
        is_replaced = operation.attributes.scratchpad != problem.attributes.scratchpad
        if not is_replaced or operation.kind in FUNCTIONS:
            return False
        return case.settings.mode.times or not self._is_sound.get(_implementation(case))

    def note(self, case: Case, outcome: Outcome) -> None:
        if outcome.fault and outcome.fault.own_scratchpad:
            self._is_sound[_implementation(case)] = False  # for good, so that all its faults show
        elif outcome.status is Status.PASSED:
            self._is_sound.setdefault(_implementation(case), True)


def _implementation(case: Case) -> Hashable:
    return case.plan.operation.kind, case.kernel.impl, "scratchpad" in case.kernel.tensors


def with_own_scratchpad(api: Api, problem: Problem, case: Case) -> Kernel:
    """Creates a case's kernel once more, as an application would."""
    operation, settings = planned(problem, guards_scratchpad=False).operation, case.settings
    with library_switches(api, case.owner, problem, replace(settings, jit_dump="")):
        accepts = impl_filter(problem, settings.nth_impl)
        kernel = make_kernel(api, case.owner, operation, accepts, case.forward)
        with dirty_heap():
            kernel.create()
    return kernel
