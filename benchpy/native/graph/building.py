"""Tells the library about a graph, and asks for its partitions."""

import ctypes
from contextlib import ExitStack
from typing import Any, NamedTuple

from benchpy.model.errors import NoKernel, Refused
from benchpy.model.graph.kinds import ATTRIBUTE_TYPES, KINDS
from benchpy.model.graph.structure import Graph, Op, dense_strides
from benchpy.model.status import SkipCause
from benchpy.native.api import CPU_ENGINE, Api
from benchpy.native.graph import enums
from benchpy.native.library import Prototype, int64s

PROTOTYPES = {
    "graph_op_create": Prototype("pzis", since="3.0"),
    "graph_op_destroy": Prototype("p"),
    "graph_op_add_input": Prototype("pp"),
    "graph_op_add_output": Prototype("pp"),
    "graph_op_set_attr_f32": Prototype("pipz"),
    "graph_op_set_attr_bool": Prototype("pipz"),
    "graph_op_set_attr_s64": Prototype("pipz"),
    "graph_op_set_attr_str": Prototype("pisz"),
    "graph_graph_create_with_fpmath_mode": Prototype("pii", since="3.0"),
    "graph_graph_set_fpmath_mode": Prototype("pii", since="3.7"),
    "graph_graph_destroy": Prototype("p"),
    "graph_add_op": Prototype("pp"),
    "graph_graph_finalize": Prototype("p"),
    "graph_graph_filter": Prototype("pi"),
    "graph_graph_get_partition_num": Prototype("pp"),
    "graph_graph_get_partitions": Prototype("pzp"),
    "graph_partition_destroy": Prototype("p"),
    "graph_partition_is_supported": Prototype("pp"),
    "graph_partition_get_op_num": Prototype("pp"),
    "graph_partition_get_ops": Prototype("pzp"),
    "graph_partition_get_input_ports_num": Prototype("pp"),
    "graph_partition_get_input_ports": Prototype("pzp"),
    "graph_partition_get_output_ports_num": Prototype("pp"),
    "graph_partition_get_output_ports": Prototype("pzp"),
    "graph_partition_compile": Prototype("ppzpzpp"),
    "graph_compiled_partition_create": Prototype("pp"),
    "graph_compiled_partition_destroy": Prototype("p"),
    "graph_compiled_partition_query_logical_tensor": Prototype("pzp"),
    "graph_compiled_partition_get_scratchpad_logical_tensor": Prototype("pp", since="3.13"),
    "graph_compiled_partition_execute": Prototype("ppzpzp"),
    "graph_compiled_partition_execute_v2": Prototype("ppzpzpp", since="3.13"),
    "graph_logical_tensor_get_mem_size": Prototype("pp"),
    "graph_tensor_create": Prototype("pppp"),
    "graph_tensor_create_scalar": Prototype("ppp", since="3.9"),
    "graph_tensor_destroy": Prototype("p"),
}
_C_TYPES: dict[str, Any] = {"f32": ctypes.c_float, "s64": ctypes.c_int64, "bool": ctypes.c_uint8}
# The newest version whose ops benchpy knows. An older one may refuse an op for its age alone.
_KNOWN_VERSION = (3, 13)


class LogicalTensor(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_size_t),
        ("ndims", ctypes.c_int),
        ("dims", ctypes.c_int64 * 12),
        ("data_type", ctypes.c_int),
        ("property", ctypes.c_int),
        ("layout_type", ctypes.c_int),
        ("strides", ctypes.c_int64 * 12),  # or the id of an opaque layout
    )


class NativePartition(NamedTuple):
    handle: int
    ops: list[Op]
    inputs: list[int]
    outputs: list[int]


def logical_tensor(
    api: Api, graph: Graph, tensor_id: int, layout: str = "strided"
) -> LogicalTensor:
    tensor, dims = graph.tensors[tensor_id], graph.dims(tensor_id)
    if tensor.property == "host_scalar":
        api.library.require("3.9", "a host scalar")
    return LogicalTensor(
        id=tensor_id,
        ndims=len(dims),
        dims=int64s(dims),
        data_type=api.enum(tensor.dtype),
        property=enums.PROPERTIES[tensor.property],
        layout_type=enums.LAYOUTS[layout],
        strides=int64s(tensor.strides or dense_strides(dims)),
    )


def unsupported(api: Api, reason: str) -> NoKernel:
    if api.library.version < _KNOWN_VERSION:
        return NoKernel(f"oneDNN {api.library.version_text} {reason}", SkipCause.OLD_LIBRARY)
    return NoKernel(f"the library {reason}")


def partitioned(api: Api, owner: ExitStack, graph: Graph, fuses: bool) -> int:
    """The library's graph, after it has been cut into partitions."""
    library = api.library
    library.require("3.0", "the Graph API")
    library.declare(PROTOTYPES)
    mode = api.enum(f"fpmath_mode_{graph.fpmath.mode}")
    handle = library.create(
        owner, "graph_graph_destroy", "graph_graph_create_with_fpmath_mode", CPU_ENGINE, mode
    )
    if graph.fpmath.applies_to_integers:
        library.require("3.7", "an fpmath mode that applies to integers")
        library.call("graph_graph_set_fpmath_mode", handle, mode, True)
    for op in graph.ops:
        _add_op(api, handle, graph, op)
    library.call("graph_graph_finalize", handle)
    library.call("graph_graph_filter", handle, enums.POLICIES["fusion" if fuses else "debug"])
    return handle


def partitions(api: Api, owner: ExitStack, graph: Graph, fuses: bool) -> list[NativePartition]:
    """The partitions in the order to run them. Raises `Unsupported` unless they take every op."""
    library, handle = api.library, partitioned(api, owner, graph, fuses)
    found = _listed(api, "graph_graph_get_partition_num", "graph_graph_get_partitions", handle)
    for each in found:
        owner.callback(library.call, "graph_partition_destroy", each)
    described = (_described(api, graph, each) for each in found)
    return [partition for partition in described if partition.ops]


def _add_op(api: Api, graph_handle: int, graph: Graph, op: Op) -> None:
    library = api.library
    library.require(KINDS[op.kind].since, str(op))
    with ExitStack() as owner:
        naming = op.id, enums.OP_KINDS[op.kind], op.kind.encode()
        handle = library.create(owner, "graph_op_destroy", "graph_op_create", *naming)
        for side, tensors in (("input", op.inputs), ("output", op.outputs)):
            for tensor in tensors:
                described = ctypes.byref(logical_tensor(api, graph, tensor))
                library.call(f"graph_op_add_{side}", handle, described)
        for name, value in op.attributes.items():
            is_usual = op.has(name) and value == KINDS[op.kind].defaults[name]
            # Later versions write attributes whose defaults are what earlier ones always did.
            if is_usual and name in ("mode", *enums.ATTRIBUTES_SINCE):
                continue
            library.require(enums.ATTRIBUTES_SINCE.get(name, "3.0"), f"{name} of {op}")
            _set_attribute(api, handle, name, value)
        try:
            library.call("graph_add_op", graph_handle, handle)
        except Refused as refusal:
            if any(pad < 0 for pad in op.attributes.get("pads_end", ())):
                raise NoKernel(f"{op} has a negative padding, refused since oneDNN 3.4") from None
            reason = f"refuses {op} with {_types(graph, op)}, or its attributes"
            raise unsupported(api, f"{reason} ({refusal.fault.answer})") from None


def _types(graph: Graph, op: Op) -> str:
    sides = (", ".join(graph.tensors[t].dtype for t in side) for side in (op.inputs, op.outputs))
    return " -> ".join(sides)


def _set_attribute(api: Api, op_handle: int, name: str, value: Any) -> None:
    type_name, number = ATTRIBUTE_TYPES[name], enums.ATTRIBUTES[name]
    if type_name == "string":
        api.library.call("graph_op_set_attr_str", op_handle, number, value.encode(), len(value))
        return
    item = type_name.removesuffix("[]")
    values = value if item != type_name else (value,)
    array = (_C_TYPES[item] * len(values))(*values)
    if values:
        api.library.call(f"graph_op_set_attr_{item}", op_handle, number, array, len(values))


def _listed(
    api: Api, counter: str, getter: str, handle: int, c_type: Any = ctypes.c_size_t
) -> list[Any]:
    count = ctypes.c_size_t()
    api.library.call(counter, handle, ctypes.byref(count))
    items = (c_type * count.value)()
    if count.value:
        api.library.call(getter, handle, count.value, items)
    return list(items)


def _described(api: Api, graph: Graph, handle: int) -> NativePartition:
    ids = _listed(api, "graph_partition_get_op_num", "graph_partition_get_ops", handle)
    ops = [op for op in graph.ops if op.id in ids and op.kind != "End"]
    is_supported = ctypes.c_uint8()
    api.library.call("graph_partition_is_supported", handle, ctypes.byref(is_supported))
    if ops and not is_supported.value:
        raise unsupported(api, f"has no partition for {ops[0]} with {_types(graph, ops[0])}")

    def ports(side: str) -> list[int]:
        getter = f"graph_partition_get_{side}_ports"
        return [port.id for port in _listed(api, f"{getter}_num", getter, handle, LogicalTensor)]

    return NativePartition(handle, ops, ports("input"), ports("output"))
