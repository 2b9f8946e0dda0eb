"""Writes a task's C program, asking the real library only as much as is known to be safe."""

from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from benchpy.drivers import parse_problem
from benchpy.drivers.common.neighbours import neighbours
from benchpy.model.errors import FaultFound, Unsupported
from benchpy.model.fault import FaultKind
from benchpy.model.operation import Role
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.program import LastStep, Program
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.effective_isa import effective_isa
from benchpy.native.system import captured_output
from benchpy.parsers.options import CTX_EXE, CTX_INIT, impl_filter
from benchpy.program.expectations import Expectation, expectations
from benchpy.program.observation import ObservedPasses, observed_passes
from benchpy.program.source import assemble
from benchpy.program.steps import Scenario
from benchpy.verify.buffers import GuardedAllocator
from benchpy.verify.case import Case
from benchpy.verify.check import compare_outputs
from benchpy.verify.expectation import InputData, judged_outputs
from benchpy.verify.input_data import input_data
from benchpy.verify.loading import Loaded, load
from benchpy.worker.creation import library_switches, planned
from benchpy.worker.messages import Reproduce

MOST_NUMBERS = 1 << 26  # an input's elements count once, and an output's three times


class ProgramWriter:
    def __init__(
        self, api: Api, owner: ExitStack, clock: AbstractContextManager[Any], message: Reproduce
    ):
        self._api, self._owner, self._clock = api, owner, clock
        self._order, self._last_step = message.order, message.last_step
        line, self._settings = message.task
        self._problem = parse_problem(line)
        self._logged: list[str] = []

    @np.errstate(all="ignore")
    def program(self) -> Program:
        """Writes the program. Raises `Unsupported` for a problem that is too large."""
        api, problem, threads = self._api, self._problem, self._api.threads.count
        plan = planned(problem, self._order.guards_scratchpad)
        _check_size(plan)
        with captured_output(self._logged):
            with self._clock, library_switches(api, self._owner, problem, self._settings):
                passes = self._observe(problem, plan)
            case = self._case(plan, passes)
            loaded = self._executed(case) if self._last_step is LastStep.EXECUTION else None
        scenario = Scenario(
            problem=passes,
            neighbour=self._neighbour(),
            fault=self._order.fault,
            isa=case.isa,
            threads=threads,
            creation_threads=problem[CTX_INIT] or threads,
            execution_threads=problem[CTX_EXE] or threads,
        )
        data = loaded.data if loaded else input_data(case)
        expected = self._expectations(case, data, loaded)
        program = assemble(api.library, case, scenario, data, expected, self._order)
        return replace(program, verbose=_heading_and_last_line(self._logged))

    def _observe(self, problem: Problem, plan: Plan) -> ObservedPasses:
        """Creates the real kernels. After an error of the library, no further step is taken."""
        accepts, offered = impl_filter(problem, self._settings.nth_impl), list[str]()

        def noted(impl: str) -> bool:
            offered.append(impl)
            return accepts(impl)

        forward = kernel = None
        last_step, self._last_step = self._last_step, LastStep.NOTHING
        with suppress(FaultFound):
            if last_step >= LastStep.DESCRIPTOR:
                if plan.forward:
                    forward = make_kernel(self._api, self._owner, plan.forward)
                kernel = make_kernel(self._api, self._owner, plan.operation, noted, forward)
            if kernel and last_step >= LastStep.CREATION:
                kernel.create()
            self._last_step = last_step
        return observed_passes(plan, self._api.library.version, kernel, forward, tuple(offered))

    def _case(self, plan: Plan, passes: ObservedPasses) -> Case:
        forward = passes.forward.kernel if passes.forward else None
        isa = effective_isa(self._api.library)
        owner, line = self._owner, str(self._problem)
        return Case(
            plan, passes.main.kernel, forward, self._settings, owner, self._clock, line, isa
        )

    def _executed(self, case: Case) -> Loaded | None:
        allocator = GuardedAllocator()
        allocator.use_guard_pages(self._settings.guard_pages)
        try:
            loaded = load(case, allocator)
            loaded.run()
        except FaultFound:
            return None
        return loaded

    def _neighbour(self) -> ObservedPasses | None:
        """The problem that the primitive cache confuses with this one, if that is the fault."""
        fault = self._order.fault
        if not fault or fault.kind is not FaultKind.STALE_CACHE:
            return None
        other = next(each for each in neighbours(self._problem) if str(each) == fault.evidence)
        return observed_passes(planned(other, guards_scratchpad=True), self._api.library.version)

    def _expectations(
        self, case: Case, data: InputData, loaded: Loaded | None
    ) -> dict[str, Expectation]:
        try:
            follows = loaded and _has_made_right_choices(loaded)
            return expectations(case, data, loaded.read if loaded and follows else None)
        except FaultFound:  # the reference objects to a layout that the library gave
            stated = observed_passes(case.plan, self._api.library.version).main.kernel
            return expectations(replace(case, kernel=stated), data, None)


def _check_size(plan: Plan) -> None:
    tensors = plan.tensors.values()
    count = sum(prod(t.dims) * (1 if t.role is Role.IN else 3) for t in tensors)
    if count > MOST_NUMBERS:
        raise Unsupported(f"it needs {count:,} numbers, and a program holds {MOST_NUMBERS:,}")


def _has_made_right_choices(loaded: Loaded) -> bool:
    """Whether there are outputs that others follow from, and a mended library may keep them."""
    followed = {"scales.dst", *loaded.case.plan.follows}
    if followed.isdisjoint(judged_outputs(loaded.case)):
        return False
    return not any(check.fails for check in compare_outputs(loaded) if check.name in followed)


def _heading_and_last_line(logged: list[str]) -> tuple[str, ...]:
    """The log's heading, and its last line about an execution or else about a creation."""
    heading = [line for line in logged if ",info," in line and "template" not in line]
    for step in (",exec,", ",compile", ",create"):
        if lines := [line for line in logged if step in line and ",info," not in line]:
            return (*heading, lines[-1])
    return tuple(heading)
