"""A graph as a `Kernel`: its compiled partitions, which run one after the other."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from benchpy.model.errors import FaultFound, NoKernel, Unsupported
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.graph.structure import Graph
from benchpy.model.layout import Layout, layout_of_strides
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.outcome import Partition
from benchpy.model.wording import counted
from benchpy.native.api import Api
from benchpy.native.graph import enums
from benchpy.native.graph.building import LogicalTensor, NativePartition, logical_tensor, partitions
from benchpy.native.graph.compiling import compiled
from benchpy.native.kernel import Execution, Kernel
from benchpy.native.primitive import Primitive
from benchpy.native.signatures import MATMUL
from benchpy.native.system import dirty_heap

_EXECUTE = "graph_compiled_partition_execute"


class _Step(NamedTuple):
    handle: int  # of the compiled partition
    partition: NativePartition
    scratchpad: LogicalTensor | None  # where benchpy provides it


class GraphKernel(Kernel):
    """Compiles its partitions at once, since only that tells what lies between them."""

    def __init__(self, api: Api, owner: ExitStack, operation: Operation):
        self._api, self._owner, self.version = api, owner, api.library.version
        self._graph: Graph = operation.arguments["graph"]
        self._provides_scratchpad = operation.attributes.scratchpad == "user"
        self.tensors = dict(operation.by_name)
        self.layouts = layouts_of_ports(operation)
        self._described: dict[int, LogicalTensor] = {}
        self._steps: list[_Step] = []
        found = partitions(api, owner, self._graph, operation.arguments["fuses"])
        with dirty_heap():
            self.partitions = tuple(self._compile(partition) for partition in found)
        if sizes := [self._size(step.scratchpad) for step in self._steps if step.scratchpad]:
            self._add_private("scratchpad", max(sizes))
        self.impl = _summary(self.partitions)
        expected = operation.arguments["expected_partitions"]
        if expected and expected != len(found):
            _require_types(api, self._graph)
            detail = f"{counted(len(found), 'partition')}, and not {expected}"
            raise FaultFound(Fault(FaultKind.PARTITION_COUNT, detail=detail))

    def _compile(self, partition: NativePartition) -> Partition:
        api, graph = self._api, self._graph
        for tensor in partition.inputs:
            if tensor not in self._described:
                self._described[tensor] = logical_tensor(api, graph, tensor)
        for tensor in partition.outputs:
            layout = "any" if has_free_layout(graph, tensor) else "strided"
            self._described[tensor] = logical_tensor(api, graph, tensor, layout)
        inputs, outputs = (
            [self._described[tensor] for tensor in side]
            for side in (partition.inputs, partition.outputs)
        )
        handle, summary = compiled(api, self._owner, partition, inputs, outputs)
        for tensor in partition.outputs:
            if tensor not in graph.outputs:
                chosen = self._described[tensor] = LogicalTensor()
                query = "graph_compiled_partition_query_logical_tensor"
                api.library.call(query, handle, tensor, ctypes.byref(chosen))
                self._add_private(self._buffer_name(tensor), self._size(chosen))
        self._steps.append(_Step(handle, partition, self._scratchpad(handle)))
        return summary

    def _scratchpad(self, handle: int) -> LogicalTensor | None:
        library, query = self._api.library, "graph_compiled_partition_get_scratchpad_logical_tensor"
        if not (self._provides_scratchpad and library.has(query)):
            return None
        described = LogicalTensor()
        library.call(query, handle, ctypes.byref(described))
        return described if self._size(described) else None

    def _size(self, described: LogicalTensor) -> int:
        size = ctypes.c_size_t()
        self._api.library.call(
            "graph_logical_tensor_get_mem_size", ctypes.byref(described), ctypes.byref(size)
        )
        return size.value

    def _add_private(self, name: str, size: int) -> None:
        self.tensors[name] = Tensor(name, (size,), "u8", role=Role.OUT, is_data=False)
        self.layouts[name] = Layout((size,), "u8", size)

    def _buffer_name(self, tensor: int) -> str:
        name = self._graph.name(tensor)
        is_inner = tensor in self._graph.producers and tensor not in self._graph.outputs
        return f"workspace.{name}" if is_inner else name

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        library, stream = self._api.library, self._api.stream
        handles = {
            tensor: self._tensor(owner, described, addresses[self._buffer_name(tensor)])
            for tensor, described in self._described.items()
        }
        calls, idle_calls = [], []
        for handle, partition, scratchpad in self._steps:
            name, rest = _EXECUTE, list[Any]()
            for side in (partition.inputs, partition.outputs):
                table = (ctypes.c_void_p * len(side))(*(handles[tensor] for tensor in side))
                rest += [len(side), ctypes.byref(table)]
            if scratchpad:  # each partition's share ends at the guard
                unused = self.layouts["scratchpad"].size - self._size(scratchpad)
                name = f"{_EXECUTE}_v2"
                rest.append(self._tensor(owner, scratchpad, addresses["scratchpad"] + unused))
            calls.append(self._api.finished(library.bound(name, handle, stream, *rest)))
            idle_calls.append(library.bound(name, 0, stream, *rest))  # refused at the first test
        check = partial(library.check, name=_EXECUTE)
        return Execution(_in_turn(calls), check, _in_turn(idle_calls), steps=calls)

    def _tensor(self, owner: ExitStack, described: LogicalTensor, address: int) -> int:
        create = partial(self._api.library.create, owner, "graph_tensor_destroy")
        if described.property == enums.PROPERTIES["host_scalar"]:
            return create("graph_tensor_create_scalar", ctypes.byref(described), address)
        return create("graph_tensor_create", ctypes.byref(described), self._api.engine, address)


def layouts_of_ports(operation: Operation) -> dict[str, Layout]:
    """The layouts of a graph's inputs and outputs, which their strides decide."""
    return {
        name: layout_of_strides(tensor.dims, tensor.dtype, tensor.strides)
        for name, tensor in operation.by_name.items()
    }


def has_free_layout(graph: Graph, result: int) -> bool:
    """Whether the library may choose the layout of an op's result, where a partition ends in it."""
    return result not in graph.outputs and graph.producers[result].kind != "Reorder"


def _require_types(api: Api, graph: Graph) -> None:
    """Raises `NoKernel` for a type that the CPU can convert but not compute in.

    The library then leaves each conversion a partition of its own, which is no fault.
    """
    for dtype in sorted({tensor.dtype for tensor in graph.tensors.values()}):
        if dtype.startswith(("f8", "f16", "bf16")):
            operands = tuple(Tensor(name, (2, 2), dtype) for name in ("src", "wei", "dst"))
            try:
                with ExitStack() as owner:
                    Primitive(api, owner, Operation(MATMUL, {}, operands))
            except Unsupported:
                raise NoKernel(f"the library cannot compute in {dtype} with this ISA") from None


def _in_turn(calls: Sequence[Callable[[], int]]) -> Callable[[], int]:
    """One call that makes them all, and returns the first status that is no success."""
    if len(calls) == 1:
        return calls[0]

    def call_all() -> int:
        failure = 0
        for call in calls:
            status = call()
            failure = failure or status
        return failure

    return call_all


def _summary(found: Sequence[Partition]) -> str:
    """The name of the graph's implementation. `ref` marks a reference primitive in it."""
    name = found[0].kernel if len(found) == 1 else f"partitions:{len(found)}"
    has_ref = any(":ref" in primitive for partition in found for primitive in partition.primitives)
    return f"{name}:ref" if has_ref else name
