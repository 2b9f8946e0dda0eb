"""The binding's own kernels, run on a `Recorder`. No driver has a part in this."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib import import_module

from benchpy.model.graph.structure import Graph
from benchpy.model.layout import Layout, layout_of_strides, layout_of_tag
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.sparse import Sparse, is_index
from benchpy.model.tensor_names import is_private
from benchpy.native import rnn_attributes, signatures
from benchpy.native.brgemm import Brgemm
from benchpy.native.graph.building import logical_tensor, partitioned
from benchpy.native.graph.kernel import has_free_layout
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.primitive import Primitive, as_passed, is_described_by_library
from benchpy.native.recording import c_text
from benchpy.native.recording.api import RecordingApi
from benchpy.native.v3 import sparse
from benchpy.program.observation import Observed, may_have_workspace
from benchpy.program.tensors import Tensors


def recorded_kernel(
    api: RecordingApi, owner: ExitStack, observed: Observed, hint: Kernel | None = None
) -> Kernel:
    operation = observed.operation
    if operation.kind == signatures.GRAPH:
        return _Graph(api, owner, operation)
    if operation.kind == signatures.BRGEMM:
        return _Brgemm(api, owner, observed)
    if operation.kind in signatures.FUNCTIONS:
        module = import_module(f"benchpy.native.{operation.kind}")
        kernel: Kernel = module.make(api, owner, operation)
        return kernel
    return _Primitive(api, owner, observed, hint if isinstance(hint, Primitive) else None)


def recorded_binding(
    kernel: Kernel, owner: ExitStack, tensors: Tensors, is_forward: bool = False
) -> tuple[Execution, dict[str, str]]:
    """Gives each tensor a buffer, and binds them. Also gives the tensors' variables."""
    variables = tensors.declare(kernel.tensors, is_forward)
    for name, variable in variables.items():
        if isinstance(kernel, _Primitive):
            kernel.allocate(name, variable, tensors)
        else:
            tensors.allocate(variable, kernel.layouts[name])
    if isinstance(kernel, _Graph):
        kernel.variables = variables
    return kernel.bind(owner, tensors.addresses(variables)), variables


class _Primitive(Primitive):
    """The layouts that it chooses are known only to the running program."""

    api: RecordingApi

    def __init__(
        self, api: RecordingApi, owner: ExitStack, observed: Observed, hint: Primitive | None
    ):
        self._observed = observed
        super().__init__(api, owner, observed.operation, None, hint)
        if observed.place:
            name, nth = observed.place
            arguments = api.library.text_of(self.handle), c_text.string(name.encode()), str(nth)
            api.library.write(f"advance_to({', '.join(arguments)});")

    def _describe(self, tensor: Tensor) -> None:
        dtype = self._observed.kernel.layouts[tensor.name].dtype
        self.tensors[tensor.name] = tensor._replace(dtype=dtype)

    def _add_private(self, name: str, role: Role) -> None:
        # Another version may need one where this one does not.
        is_there = name in self._observed.kernel.tensors
        if is_there or name == "scratchpad" or may_have_workspace(self._operation):
            self.tensors[name] = Tensor(name, (), "u8", role=role)

    def create(self) -> None:
        self.api.library.write(f"show_implementation({self.api.library.text_of(self.handle)});")
        super().create()

    def allocate(self, name: str, variable: str, tensors: Tensors) -> None:
        api, library, tensor = self.api, self.api.library, self.tensors[name]
        if not is_described_by_library(tensor) or name in self._observed.undescribed:
            self._allocate_ourselves(tensor, variable, tensors)
            return
        query = api.chosen_descriptor(self.handle, api.argument(name))
        self._descriptors[name] = query
        if tensor.fill_dtype and tensor.role is Role.IN:
            attributes = rnn_attributes.for_weights_reorder(library, self._owner, self._operation)
            if attributes:
                library.write(f"{variable}.quantization = {library.text_of(attributes)};")
        if is_private(name) or not isinstance(tensor.encoding, Sparse):
            library.write(f"allocate_as(&{variable}, {library.text_of(query)});")
        elif tensor.encoding.kind == "packed":
            library.write(f"allocate_packed(&{variable}, {library.text_of(query)});")
        else:
            tensors.allocate(variable, sparse.layout(library, query, tensor))

    def _allocate_ourselves(self, tensor: Tensor, variable: str, tensors: Tensors) -> None:
        api, passed = self.api, as_passed(tensor)
        if not (tensor.within or is_index(tensor.name)):
            self._descriptors[tensor.name] = api.descriptor(self._owner, passed)
        if tensor.strides:
            own = api.descriptor(self._owner, passed._replace(view=None))
            api.library.write(f"allocate_as(&{variable}, {api.library.text_of(own)});")
        else:
            layout = layout_of_tag(tensor.dims, tensor.dtype, passed.tag)
            tensors.allocate(variable, layout.at(tensor.offset))


class _Brgemm(Brgemm):
    def __init__(self, api: RecordingApi, owner: ExitStack, observed: Observed):
        self._real = observed.kernel
        super().__init__(api, owner, observed.operation)

    def _asks_for_packing(self) -> bool:
        if isinstance(self._real, Brgemm):
            return self._real.needs_packing
        return self.tensors["wei"].dtype != "f32"


class _Graph(Kernel):
    """The calls that build the graph are recorded. The harness handles its partitions."""

    def __init__(self, api: RecordingApi, owner: ExitStack, operation: Operation):
        self._api, self._owner, self._given = api, owner, operation.arguments
        self._graph: Graph = operation.arguments["graph"]
        self.tensors = dict(operation.by_name)
        self.layouts: dict[str, Layout] = {
            name: layout_of_strides(tensor.dims, tensor.dtype, tensor.strides)
            for name, tensor in self.tensors.items()
        }
        self.variables: Mapping[str, str] = {}
        self._handle = partitioned(api, owner, self._graph, self._given["fuses"])

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        """The table of edges names the buffers, so the partitions are compiled only here."""
        library, graph = self._api.library, self._graph
        used = dict.fromkeys(tensor for op in graph.ops for tensor in (*op.inputs, *op.outputs))
        edges = c_text.braced(map(self._edge, used))
        library.write(f"edge edges[EDGES] = {edges};")
        arguments = library.text_of(self._handle), "edges", "EDGES"
        library.write("dirty_heap(1);")
        wanted = self._given["expected_partitions"] or 0
        library.write(f"compile_partitions({', '.join(arguments)}, {wanted});")
        library.write("dirty_heap(0);")
        library.write("bind_partitions();")
        owner.callback(library.write, "destroy_partitions();")
        return Execution(_statement(library.write, "execute_partitions();"), lambda _: None)

    def _edge(self, tensor: int) -> str:
        graph = self._graph
        logical = self._api.library.logical_tensor(logical_tensor(self._api, graph, tensor))
        if tensor not in graph.producers or tensor in graph.outputs:
            return f"{{.logical = {logical}, .buffer = &{self.variables[graph.name(tensor)]}}}"
        return f"{{.logical = {logical}, .has_free_layout = {int(has_free_layout(graph, tensor))}}}"


def _statement(write: Callable[[str], None], text: str) -> Callable[[], int]:
    def call() -> int:
        write(text)
        return 0

    return call
