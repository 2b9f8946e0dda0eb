"""What a worker does for each message."""

import dataclasses
import errno
import os
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from time import perf_counter
from typing import Any, Literal

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.choices import Choices
from benchpy.model.errors import FaultFound, NoKernel, ProblemEnded, Skipped
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.operation import Passing, Role
from benchpy.model.outcome import Creation, Outcome
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.program import Program
from benchpy.model.records import replace
from benchpy.model.settings import Mode, Settings
from benchpy.model.status import SkipCause
from benchpy.model.tensor_names import is_private
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.effective_isa import effective_isa
from benchpy.native.exceptions import on_uncaught_error
from benchpy.native.first_touch import FirstTouch
from benchpy.native.kernel import Kernel
from benchpy.native.signatures import GRAPH
from benchpy.native.status_page import StatusPage
from benchpy.native.system import dirty_heap, on_segfault
from benchpy.parsers.options import CHECK_REF_IMPL, impl_filter
from benchpy.verify.buffers import AlignedAllocator, GuardedAllocator
from benchpy.verify.case import Case
from benchpy.verify.check import verify
from benchpy.verify.loading import Loaded, load
from benchpy.verify.memory import bytes_needed, is_small, least_bytes
from benchpy.worker import messages, timing_loop
from benchpy.worker.cold import make_cold
from benchpy.worker.creation import (
    create_again,
    create_and_destroy,
    leave_in_cache,
    library_switches,
    milliseconds,
    planned,
    time_creation,
)
from benchpy.worker.declining import lack_of_type, with_cause
from benchpy.worker.further_checks import USUAL, Conditions, with_further_checks
from benchpy.worker.inspection import inspect
from benchpy.worker.leaks import check_for_leak
from benchpy.worker.messages import Allowance, Message, Task
from benchpy.worker.own_scratchpad import ScratchpadTrials, with_own_scratchpad
from benchpy.worker.packing_cost import with_packing_cost
from benchpy.worker.partition_times import with_partition_times
from benchpy.worker.stolen_time import StolenTime

_BATCH_SECONDS = 0.1  # then a batch is handed back, so that other workers can share its rest
_RELEASE_SECONDS = 10  # even after a problem that used up its --timeout


class LibraryClock:
    """Counts the time inside the library. At the limit SIGALRM ends the process."""

    def __init__(self, page: StatusPage):
        self._page = page
        self.remaining = 0.0
        self.phase: Literal["creation", "execution", "destruction"] = "creation"

    def __enter__(self) -> None:
        self._page.phase = self.phase.encode()
        if self.phase == "execution":
            self._page.has_executed = True
        signal.setitimer(signal.ITIMER_REAL, self.remaining)

    def __exit__(self, *_: object) -> None:
        self.remaining = max(signal.setitimer(signal.ITIMER_REAL, 0)[0], 1e-6)
        self._page.phase = b""


class Service:
    def __init__(self, api: Api, page: StatusPage):
        self._api, self._page, self._memory = api, page, 0
        self._cores = 1
        self._isa = effective_isa(api.library)
        self._clock, self._guarded = LibraryClock(page), GuardedAllocator()
        self._spread = FirstTouch(api.library, api.threads).spread
        self._owner = ExitStack()
        self._prepared: Loaded | None = None
        self._stolen, self._scratchpad_trials = StolenTime(), ScratchpadTrials()
        self._so_far = Outcome()  # what is known of the running task, should a step end it
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        on_segfault(self._note_fault)
        on_uncaught_error(api.library, page.note)

    def _note_fault(self, address: int | None, access: str) -> None:
        self._page.note(self._guarded.explain(address, access))

    def answer(self, message: Message[Any]) -> Any:
        try:
            match message:
                case messages.Sample():
                    return self._sample(message.ms, message.runs)
                case messages.TellLosses():
                    return self._stolen.losses
                case messages.TimeCreation():
                    return self._time_creation()
                case messages.Verify():
                    return self.verify(message.tasks, message.allowance)
                case messages.Prepare():
                    return self._prepare(message.task, message.allowance)
                case messages.Inspect():
                    return self._inspect(message)
                case messages.Reproduce():
                    return self._reproduce(message)
                case messages.Release():
                    return self.release()
        except ProblemEnded as ending:
            return ending
        raise TypeError(f"a worker cannot answer {message}")

    def verify(self, tasks: Sequence[Task], allowance: Allowance) -> list[Outcome]:
        self._take(allowance)
        outcomes: list[Outcome] = []
        deadline = perf_counter() + _BATCH_SECONDS
        for position, task in enumerate(tasks):
            self._page.position = position
            outcomes.append(self._verified(task))
            self.release()
            if perf_counter() > deadline or outcomes[-1].breaks_worker:
                break
        return outcomes

    def _prepare(self, task: Task, allowance: Allowance) -> Outcome:
        self.release()
        self._take(allowance)
        self._stolen = StolenTime()
        return self._attempt(task, self._load_for_timing, timed=True)

    def _sample(self, ms: float, runs: int) -> Sequence[int]:
        assert self._prepared
        self._clock.remaining = self._prepared.case.settings.timeout + ms / 1000
        self._clock.phase = "execution"
        with self._clock, self._stolen.watched():
            return timing_loop.sample(self._prepared.execution, ms, runs)

    def _time_creation(self) -> int:
        assert self._prepared
        case = self._prepared.case
        self._clock.remaining, self._clock.phase = case.settings.timeout, "creation"
        with self._clock:
            return time_creation(self._api, parse_problem(case.problem), case)

    def _inspect(self, message: messages.Inspect) -> Choices:
        self._clock.remaining, self._clock.phase = message.timeout, "creation"
        os.chdir(message.folder)
        try:
            with self._clock:
                return inspect(self._api, parse_problem(message.line), message.in_detail)
        except Exception as error:
            ended = _ended_by(error, Outcome())
            return Choices(status=ended.status, reason=ended.reason)

    def _reproduce(self, message: messages.Reproduce) -> Program:
        from benchpy.worker.reproduction import ProgramWriter  # most workers never need it

        self.release()
        self._clock.remaining, self._clock.phase = message.task[1].timeout, "creation"
        os.chdir(message.folder)
        return ProgramWriter(self._api, self._owner, self._clock, message).program()

    def release(self) -> None:
        self._clock.phase = "destruction"
        self._clock.remaining = max(self._clock.remaining, _RELEASE_SECONDS)
        with self._clock:
            self._owner.close()
        self._prepared = None
        self._guarded.release()

    def _take(self, allowance: Allowance) -> None:
        self._memory, self._cores = allowance.memory, allowance.cores
        os.chdir(allowance.folder)

    def _verified(self, task: Task) -> Outcome:
        outcome, settings = self._attempt(task, self._run_untimed), task[1]
        if not (settings.check and settings.mode.verifies and outcome.impl):
            return outcome

        def again(conditions: Conditions) -> Outcome:
            self.release()
            finish = self._look_for_leaks if conditions.looks_for_leaks else self._run_untimed
            return self._attempt(task, finish, conditions=conditions)

        return with_further_checks(settings.check, parse_problem(task[0]), outcome, again)

    def _attempt(
        self,
        task: Task,
        finish: Callable[[Case], Outcome],
        timed: bool = False,
        conditions: Conditions = USUAL,
    ) -> Outcome:
        line, settings = task
        self._so_far, self._clock.remaining = Outcome(), settings.timeout
        self._page.begin("")
        self._guarded.use_guard_pages(settings.guard_pages)
        try:
            problem, checked = parse_problem(line), settings.mode.verifies and not timed
            plan = planned(problem, guards_scratchpad=checked and conditions.guards_scratchpad)
            if settings.mem_check and settings.mode is not Mode.CREATE:
                self._check_memory(least_bytes(plan))
            is_graph = plan.operation.kind == GRAPH
            self._page.lack_of_type = lack_of_type(self._isa, plan).encode() if is_graph else b""
            try:
                return finish(self._create(problem, plan, settings, checked, conditions.after))
            except NoKernel as answer:
                with self._clock:
                    raise with_cause(answer, self._api, self._isa, problem, plan) from None
        except Exception as error:
            return _ended_by(error, self._so_far)

    def _check_memory(self, needed: int) -> None:
        if needed > self._memory:
            self._so_far = replace(self._so_far, needed_bytes=needed)
            sizes = f"{needed / 2**30:,.2f} GiB of memory; a worker has {self._memory / 2**30:,.2f}"
            raise Skipped(f"needs about {sizes} (see --jobs and --mem-check)", SkipCause.MEMORY)

    def _create(
        self, problem: Problem, plan: Plan, settings: Settings, checked: bool, after: Problem | None
    ) -> Case:
        accepts = impl_filter(problem, settings.nth_impl)
        api, owner, clock = self._api, self._owner, self._clock
        clock.remaining, clock.phase = settings.timeout, "creation"
        with clock, library_switches(api, owner, problem, settings) as dumped_code:
            if after:
                self._page.note(f"not of this problem, but of its neighbour {after}")
                leave_in_cache(api, owner, after, settings)
                self._page.begin("")
            forward = make_kernel(api, owner, plan.forward) if plan.forward else None
            start = api.library.creation_ns
            kernel = make_kernel(api, owner, plan.operation, accepts, forward)
            described = api.library.creation_ns
            self._page.begin(kernel.impl)
            self._so_far = Outcome(impl=kernel.impl)
            counts_memory = settings.mem_check and settings.mode is not Mode.CREATE
            if counts_memory and not is_small(plan, kernel, self._memory):
                self._check_memory(bytes_needed(plan, kernel, forward, settings, checked))
            # What the library allocates here would be all zero, if it came from fresh pages.
            with dirty_heap() if checked else nullcontext():
                kernel.create()
            created = api.library.creation_ns
            cached = create_again(api, problem, plan, settings, forward, kernel.impl)
        clock.phase = "execution"
        read, written = plan.traffic or _traffic(kernel)
        self._so_far = Outcome(
            impl=kernel.impl,
            ops=plan.operations,
            input_bytes=read,
            output_bytes=written,
            create_ms=Creation(*milliseconds(start, described, created), *cached),
            jit_dump=tuple(dumped_code) if settings.jit_dump else None,
            worker_pid=os.getpid() if settings.jit_profile else None,  # it names the profile
            partitions=kernel.partitions or None,
        )
        if problem[CHECK_REF_IMPL] and self._so_far.uses_reference_kernel:
            raise FaultFound(Fault(FaultKind.REFERENCE_IMPL, detail=kernel.impl))
        return Case(
            plan,
            kernel,
            forward,
            settings,
            owner,
            in_library=clock,
            problem=str(problem),
            isa=self._isa,
            cores=self._cores,
            reference_key=get_driver(problem.driver).reference_key(problem),
        )

    def _run_untimed(self, case: Case) -> Outcome:
        if case.settings.mode.verifies:
            return self._verify(case)
        if case.settings.mode is Mode.RUN:
            load(case, self._guarded).run()
        return self._so_far

    def _verify(self, case: Case) -> Outcome:
        """Verifies with a guarded scratchpad, and where it is due with the library's own too."""
        problem = parse_problem(case.problem)
        if not self._scratchpad_trials.is_due(problem, case):
            return verify(case, self._guarded, self._so_far)

        def create() -> Kernel:
            self._page.begin(case.kernel.impl, own_scratchpad=True)
            self._clock.remaining, self._clock.phase = case.settings.timeout, "creation"
            with self._clock:
                kernel = with_own_scratchpad(self._api, problem, case)
            self._clock.phase = "execution"
            return kernel

        with_twin = dataclasses.replace(case, with_own_scratchpad=create)
        outcome = verify(with_twin, self._guarded, self._so_far)
        self._scratchpad_trials.note(case, outcome)
        return outcome

    def _look_for_leaks(self, case: Case) -> Outcome:
        loaded, problem = load(case, self._guarded), parse_problem(case.problem)
        addresses = {name: buffer.address for name, buffer in loaded.buffers.items()}

        def execute() -> None:
            self._clock.remaining = case.settings.timeout
            loaded.run()

        def create() -> None:
            self._clock.remaining = case.settings.timeout
            with self._clock:
                create_and_destroy(self._api, problem, case, addresses)

        check_for_leak("execution", execute)
        check_for_leak("creation", create)
        return self._so_far

    def _load_for_timing(self, case: Case) -> Outcome:
        self._prepared = load(case, AlignedAllocator(self._spread), is_timed=True)
        with self._clock:
            outcome = with_packing_cost(self._so_far, self._prepared.execution)
            outcome = with_partition_times(outcome, self._prepared.execution)
            if pool := self._api.threads.pool:
                outcome = replace(outcome, pool_ms=pool.cost_ns(self._prepared.execution.run) / 1e6)
        cold = make_cold(self._prepared, self._check_memory, self._spread)
        with self._clock:  # a cold cache takes the place of any inner loop
            cost = timing_loop.call_cost(self._prepared.execution)
        return replace(outcome, call_cost_ns=cost, cold_cache=cold)


def _ended_by(error: Exception, outcome: Outcome) -> Outcome:
    """What an exception makes of the problem that it ended. Call this while it is handled."""
    if isinstance(error, ProblemEnded):
        return outcome.ended_by(error)
    if _is_lack_of_memory(error):
        return outcome.ended_by(Skipped("benchpy ran out of memory", SkipCause.MEMORY))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    bug = Fault(FaultKind.BENCHPY_BUG, call=f"{frame.filename}:{frame.lineno}", detail=repr(error))
    return replace(outcome.failed_with(bug), traceback=traceback.format_exc())


def _is_lack_of_memory(error: Exception) -> bool:
    if isinstance(error, ValueError):  # numpy's answer to a size beyond the address space
        return str(error).startswith(("array is too big", "broadcast dimensions too large"))
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def _traffic(kernel: Kernel) -> tuple[int, int]:
    """The bytes that an execution must read and write at least once."""
    read = written = 0
    for name, tensor in kernel.tensors.items():
        if is_private(name) or tensor.passing is Passing.HOST_SCALAR:
            continue
        size = tensor.nbytes
        if tensor.role is not Role.OUT:
            read += size
        if tensor.role is not Role.IN:
            written += size
    return read, written
