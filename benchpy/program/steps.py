"""The statements of a program's main(): creation, buffers, the runs, and destruction."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from math import prod

from benchpy.model.fault import Fault, FaultKind
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.recording import c_text
from benchpy.native.recording.api import RecordingApi
from benchpy.native.registers import machine_code
from benchpy.native.signatures import GRAPH
from benchpy.program.kernels import recorded_binding, recorded_kernel
from benchpy.program.observation import ObservedPasses
from benchpy.program.tensors import Tensors
from benchpy.verify.case import runs_forward_pass

_RUNS_FOR_A_RACE = 50
_MOST_ELEMENTS_FOR_A_RACE = 1 << 17


@dataclass(frozen=True)
class Scenario:
    """What a program creates and runs, on which target, and the fault that it is to show."""

    problem: ObservedPasses
    neighbour: ObservedPasses | None  # to be left in the primitive cache first
    fault: Fault | None
    isa: str
    threads: int
    creation_threads: int
    execution_threads: int

    def leaks_in(self, phase: str) -> bool:
        return bool(self.fault and (self.fault.kind, self.fault.call) == (FaultKind.LEAK, phase))

    @property
    def runs(self) -> int:
        """How often the program executes. Two runs show if garbage matters; a race takes more."""
        elements = sum(prod(tensor.dims) for tensor in self.problem.main.operation.tensors)
        may_race = self.execution_threads > 1 and elements <= _MOST_ELEMENTS_FOR_A_RACE
        varies = self.fault and self.fault.kind is FaultKind.NOT_REPEATABLE
        return _RUNS_FOR_A_RACE if may_race or varies else 2


def write_steps(api: RecordingApi, scenario: Scenario, tensors: Tensors) -> None:
    library = api.library
    if scenario.leaks_in("creation"):
        library.write("CHECK(dnnl_set_primitive_cache_capacity(0));")
        if scenario.problem.main.operation.kind == GRAPH:
            library.write("CHECK(dnnl_graph_set_compiled_partition_cache_capacity(0));")
    with _repeated_if_leaking(api, scenario, "creation"), ExitStack() as owner:
        if scenario.creation_threads != scenario.threads:
            library.write(f"set_threads({scenario.creation_threads});")
        if scenario.neighbour:
            library.heading("Leave another problem's primitive in the cache.")
            _created(api, owner, scenario.neighbour)
        kernel, forward = _created(api, owner, scenario.problem)
        if scenario.execution_threads != scenario.creation_threads:
            library.write(f"set_threads({scenario.execution_threads});")
        if forward and runs_forward_pass(kernel):
            library.heading("Run the forward pass, whose results the backward pass takes.")
            forward.create()
            recorded_binding(forward, owner, tensors, is_forward=True)[0].run()
            library.write("CHECK(dnnl_stream_wait(stream));")
        library.heading("Give each tensor a buffer.")
        execution, variables = recorded_binding(kernel, owner, tensors)
        _write_runs(api, scenario, execution)
        if scenario.fault and scenario.fault.kind is FaultKind.ERROR_NORM:
            _write_norm_check(tensors, scenario.fault.tensor, variables[scenario.fault.tensor])
        library.write()


def _repeated_if_leaking(
    api: RecordingApi, scenario: Scenario, phase: str
) -> AbstractContextManager[None]:
    if scenario.leaks_in(phase):
        return api.library.block("while (watching_for_a_leak())")
    return nullcontext()


def _created(
    api: RecordingApi, owner: ExitStack, passes: ObservedPasses
) -> tuple[Kernel, Kernel | None]:
    library, forward = api.library, None
    if passes.forward:
        library.heading("Describe the forward pass, which the backward pass takes as a hint.")
        with library.naming_after("forward"):
            forward = recorded_kernel(api, owner, passes.forward)
    library.heading("Describe the problem, and have the library create its kernel.")
    kernel = recorded_kernel(api, owner, passes.main, forward)
    with library.between("dirty_heap(1);", "dirty_heap(0);"):
        kernel.create()
    return kernel, forward


def _write_runs(api: RecordingApi, scenario: Scenario, execution: Execution) -> None:
    library = api.library
    if scenario.leaks_in("execution") or scenario.leaks_in("creation"):
        library.heading("Execute it, and look for a leak.")
        with _repeated_if_leaking(api, scenario, "execution"):
            execution.run()
            library.write("CHECK(dnnl_stream_wait(stream));")
        return
    library.heading("Execute it from the same inputs over different garbage, and check each run.")
    with library.block(f"for (int run = 0; run < {scenario.runs} && before_run(run); run++)"):
        if machine_code(scenario.isa):
            library.write("dirty_registers(run);")
        execution.run()
        library.write("after_run(run);")


def _write_norm_check(tensors: Tensors, name: str, variable: str) -> None:
    expectation = tensors.expectations[name]
    exact = tensors.array(f"{name}_exact", expectation.exact)
    largest = c_text.real(expectation.largest_error_norm)
    tensors.recorder.write(f"check_error_norm(&{variable}, {exact}, {largest});")
