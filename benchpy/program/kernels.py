"""The binding's own kernels, run on a `Recorder`. No driver has a part in this."""

from contextlib import ExitStack

from benchpy.native import signatures
from benchpy.native.backend import make_kernel
from benchpy.native.brgemm import BrgemmKernel
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.primitive import Primitive
from benchpy.native.recording.api import RecordingApi
from benchpy.program.graph import RecordedGraph
from benchpy.program.observation import Observed
from benchpy.program.primitive import RecordedPrimitive
from benchpy.program.tensors import Tensors


def recorded_kernel(
    api: RecordingApi, owner: ExitStack, observed: Observed, hint: Kernel | None = None
) -> Kernel:
    operation = observed.operation
    if operation.kind == signatures.GRAPH:
        return RecordedGraph(api, owner, operation)
    if operation.kind == signatures.BRGEMM:
        return _RecordedBrgemm(api, owner, observed)
    if operation.kind in signatures.FUNCTIONS:
        return make_kernel(api, owner, operation)
    return RecordedPrimitive(api, owner, observed, hint if isinstance(hint, Primitive) else None)


def recorded_binding(
    kernel: Kernel, owner: ExitStack, tensors: Tensors, is_forward: bool = False
) -> tuple[Execution, dict[str, str]]:
    """Gives each tensor a buffer and binds them. Returns the execution and their variables."""
    variables = tensors.declare(kernel.tensors, is_forward)
    for name, variable in variables.items():
        if isinstance(kernel, RecordedPrimitive):
            kernel.allocate(name, variable, tensors)
        else:
            tensors.allocate(variable, kernel.layouts[name])
    if isinstance(kernel, RecordedGraph):
        kernel.variables = variables
    return kernel.bind(owner, tensors.addresses(variables)), variables


class _RecordedBrgemm(BrgemmKernel):
    def __init__(self, api: RecordingApi, owner: ExitStack, observed: Observed):
        self._real = observed.kernel
        super().__init__(api, owner, observed.operation)

    def _asks_for_packing(self) -> bool:
        if isinstance(self._real, BrgemmKernel):
            return self._real.needs_packing
        return self.tensors["wei"].dtype != "f32"
