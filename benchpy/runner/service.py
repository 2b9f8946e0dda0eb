"""What a worker does for the manager: `verify`, `prepare`, `sample` and `release`."""

import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from math import prod
from time import perf_counter
from typing import Any

from benchpy.drivers import get_driver, parse_problem
from benchpy.measure import loop
from benchpy.measure.cold import make_cold
from benchpy.measure.packing_cost import packing_details
from benchpy.model.choices import Choices
from benchpy.model.errors import Fault, ProblemEnded, Skipped
from benchpy.model.operation import Passing, Role
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.kernel import Kernel
from benchpy.native.system import dirty_heap, on_segfault
from benchpy.parsers.options import CHECK_REF_IMPL, impl_filter
from benchpy.runner.creation import create_again, switched
from benchpy.runner.inspection import inspect
from benchpy.runner.jobs import spoils_worker
from benchpy.runner.marker import Marker, Phase
from benchpy.verify.buffers import AlignedAllocator, GuardedAllocator
from benchpy.verify.check import verify
from benchpy.verify.loading import PRIVATE, Case, Loaded, load

Outcome = dict[str, Any]  # fields of a Result
_BATCH_SECONDS = 0.1  # then a batch is handed back, so that other workers can share its rest
_RELEASE_SECONDS = 10  # even after a problem that used up its --timeout


class LibraryClock:
    """Counts the time inside the library. At the limit SIGALRM ends the process."""

    def __init__(self, marker: Marker):
        self._marker = marker
        self.remaining = 0.0
        self.phase: Phase = "creation"

    def __enter__(self) -> None:
        self._marker.phase = self.phase
        signal.setitimer(signal.ITIMER_REAL, self.remaining)

    def __exit__(self, *_: object) -> None:
        self.remaining = max(signal.setitimer(signal.ITIMER_REAL, 0)[0], 1e-6)
        self._marker.phase = "benchpy"


class Service:
    def __init__(self, api: Api, marker: Marker, memory: int):
        self._api, self._marker, self._memory = api, marker, memory
        self._isa = api.library.effective_isa()
        self._clock, self._guarded = LibraryClock(marker), GuardedAllocator()
        self._owner = ExitStack()
        self._prepared: Loaded | None = None
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        on_segfault(self._note_fault)

    def _note_fault(self, address: int | None, access: str) -> None:
        self._marker.note += "\n" + self._guarded.explain(address, access)

    def serve(self, method: str, arguments: Sequence[Any]) -> tuple[bool, Any]:
        try:
            return True, getattr(self, method)(*arguments)
        except ProblemEnded as ending:
            return False, ending

    def verify(self, jobs: Sequence[tuple[str, Settings]]) -> list[Outcome]:
        """Runs untimed jobs in order, for a short while and at least one."""
        outcomes: list[Outcome] = []
        deadline = perf_counter() + _BATCH_SECONDS
        for self._marker.position, (line, settings) in enumerate(jobs):
            outcomes.append(self._attempt(line, settings, self._run_untimed))
            self.release()
            if perf_counter() > deadline or spoils_worker(outcomes[-1]):
                break
        return outcomes

    def prepare(self, line: str, settings: Settings) -> Outcome:
        """Makes a problem ready for `sample`, if the outcome's status is `unchecked`."""
        self.release()
        return self._attempt(line, settings, self._load_for_timing, timed=True)

    def sample(self, ms: float, runs: int) -> Sequence[int]:
        assert self._prepared
        self._clock.remaining = self._prepared.case.settings.timeout + ms / 1000
        with self._clock:
            return loop.sample(self._prepared.execution, ms, runs)

    def inspect(self, line: str, in_detail: bool, timeout: float) -> Choices:
        self._clock.remaining, self._clock.phase = timeout, "creation"
        with self._clock:
            return inspect(self._api, line, in_detail)

    def release(self) -> None:
        self._clock.phase = "destruction"
        self._clock.remaining = max(self._clock.remaining, _RELEASE_SECONDS)
        with self._clock:
            self._owner.close()
        self._prepared = None
        self._guarded.release()

    def _attempt(
        self, line: str, settings: Settings, finish: Callable[[Case], Outcome], timed: bool = False
    ) -> Outcome:
        outcome: Outcome = {}
        self._marker.note, self._clock.remaining = "", settings.timeout
        try:
            problem = parse_problem(line)
            plan = get_driver(problem.driver).plan(problem)
            checked = settings.verifies and not timed
            if settings.mem_check and settings.mode != "I":
                self._check_memory(_bytes_needed(plan, checked))
            finished = finish(self._create(problem, plan, settings, checked, outcome))
            details = outcome.get("details", {}) | finished.get("details", {})
            return finished | outcome | {"details": details}
        except ProblemEnded as ending:
            return outcome | {"status": ending.status, "reason": str(ending)}
        except MemoryError:
            return outcome | {"status": Status.SKIPPED, "reason": "benchpy ran out of memory"}
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"bug in benchpy: {error!r} at {frame.filename}:{frame.lineno}"
            details = {"traceback": traceback.format_exc()}
            return outcome | {"status": Status.ERROR, "reason": reason, "details": details}

    def _check_memory(self, needed: int) -> None:
        if needed > self._memory:
            sizes = f"{needed / 2**30:,.2f} GiB of memory; a worker has {self._memory / 2**30:,.2f}"
            raise Skipped(f"needs about {sizes} (see --jobs and --mem-check)")

    def _create(
        self, problem: Problem, plan: Plan, settings: Settings, checked: bool, outcome: Outcome
    ) -> Case:
        """Adds to `outcome` as it learns, since a later step may end the problem."""
        accepts = impl_filter(problem, settings.nth_impl)
        api, owner, clock = self._api, self._owner, self._clock
        clock.remaining, clock.phase = settings.timeout, "creation"
        with clock, switched(api, owner, problem, settings, outcome):
            forward = make_kernel(api, owner, plan.forward) if plan.forward else None
            start = perf_counter()
            kernel = make_kernel(api, owner, plan.operation, accepts, forward)
            described = perf_counter()
            self._marker.note = outcome["impl"] = kernel.impl
            if settings.mem_check and settings.mode != "I":
                self._check_memory(sum(layout.size for layout in kernel.layouts.values()))
            # The library allocates its own scratchpad here; fresh pages would be all zero.
            with dirty_heap() if checked else nullcontext():
                kernel.create()
            created = perf_counter()
            cached = create_again(api, problem, plan, settings, forward, kernel.impl)
        clock.phase = "execution"
        outcome["create_ms"] = {
            "descriptor": round((described - start) * 1e3, 4),
            "primitive": round((created - described) * 1e3, 4),
        } | cached
        outcome |= {"ops": plan.operations} | _traffic(plan, kernel)
        if problem[CHECK_REF_IMPL] and "ref" in kernel.impl:
            raise Fault(f"fell to the reference implementation {kernel.impl} (--check-ref-impl)")
        return Case(plan, kernel, forward, settings, owner, clock, str(problem), self._isa)

    def _run_untimed(self, case: Case) -> Outcome:
        if case.settings.verifies:
            return verify(case, self._guarded)
        if case.settings.mode == "R":
            load(case, self._guarded).run()
        return {"status": Status.UNCHECKED}

    def _load_for_timing(self, case: Case) -> Outcome:
        self._prepared = load(case, AlignedAllocator())
        with self._clock:
            cost = loop.call_cost(self._prepared.execution)
            packing = packing_details(self._prepared.execution)
        cold = make_cold(self._prepared, self._check_memory)
        return {"status": Status.UNCHECKED, "details": {"call_cost_ns": cost} | packing | cold}


def _bytes_needed(plan: Plan, with_reference: bool) -> int:
    """An estimate from above: the buffers, the logical inputs and the reference's arrays."""
    total = 0
    for tensor in (*plan.operation.tensors, *(plan.forward.tensors if plan.forward else ())):
        per_element = 0 if tensor.role is Role.OUT else 4
        if with_reference and not (plan.split and tensor.name in plan.split.axes):
            per_element += 16 if tensor.role is Role.IN else 64
        total += tensor.nbytes + per_element * prod(tensor.dims)
    return total


def _traffic(plan: Plan, kernel: Kernel) -> Outcome:
    """The bytes that an execution must read and write at least once."""
    read = written = 0
    for name, tensor in kernel.tensors.items():
        if name not in PRIVATE and tensor.passing is not Passing.HOST_SCALAR:
            read += tensor.nbytes * (tensor.role is not Role.OUT)
            written += tensor.nbytes * (tensor.role is not Role.IN)
    read, written = plan.traffic or (read, written)
    return {"input_bytes": read, "output_bytes": written}
