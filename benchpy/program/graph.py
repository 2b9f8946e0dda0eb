"""A graph on a `Recorder`."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack

from benchpy.model.graph.structure import Graph
from benchpy.model.operation import Operation, Passing
from benchpy.native.graph.building import logical_tensor, partitioned
from benchpy.native.graph.kernel import has_free_layout, layouts_of_ports
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.recording import c_text
from benchpy.native.recording.api import RecordingApi


class RecordedGraph(Kernel):
    """Records the calls that build a graph. The harness handles its partitions."""

    def __init__(self, api: RecordingApi, owner: ExitStack, operation: Operation):
        self._api = api
        self._graph: Graph = operation.arguments["graph"]
        self.tensors = dict(operation.by_name)
        self.layouts = layouts_of_ports(operation)
        self.variables: Mapping[str, str] = {}
        self._handle = partitioned(api, owner, self._graph, operation.arguments["fuses"])

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        """Compiles and binds the partitions. That waits until here, since edges name buffers."""
        library, graph = self._api.library, self._graph
        edges = c_text.braced(map(self._edge, _edges_of(graph)))
        library.write(f"edge edges[EDGES] = {edges};")
        with library.between("dirty_heap(1);", "dirty_heap(0);"):
            library.write(f"compile_partitions({library.text_of(self._handle)}, edges);")
        library.write("bind_partitions();")
        owner.callback(library.write, "destroy_partitions();")
        return Execution(_statement(library.write, "execute_partitions();"), lambda _: None)

    def _edge(self, tensor: int) -> str:
        graph = self._graph
        logical = self._api.library.logical_tensor(logical_tensor(self._api, graph, tensor))
        if tensor not in graph.producers or tensor in graph.outputs:
            return f"{{.logical = {logical}, .buffer = &{self.variables[graph.name(tensor)]}}}"
        return f"{{.logical = {logical}, .has_free_layout = {int(has_free_layout(graph, tensor))}}}"


def graph_settings(operation: Operation) -> dict[str, object]:
    """The macros that the harness's part for graphs needs."""
    graph = operation.arguments["graph"]
    return {
        "OPS": len(graph.ops),
        "EDGES": len(_edges_of(graph)),
        "MOST_PORTS": sum(len(op.inputs) + len(op.outputs) for op in graph.ops),
        "HOST_SCALARS": int(any(t.passing is Passing.HOST_SCALAR for t in operation.tensors)),
        "OWN_SCRATCHPAD": int(operation.attributes.scratchpad == "user"),
    }


def _edges_of(graph: Graph) -> list[int]:
    return list(dict.fromkeys(tensor for op in graph.ops for tensor in (*op.inputs, *op.outputs)))


def _statement(write: Callable[[str], None], text: str) -> Callable[[], int]:
    def call() -> int:
        write(text)
        return 0

    return call
