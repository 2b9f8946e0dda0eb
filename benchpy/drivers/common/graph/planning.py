"""The plan of a graph, whether it was read from a file or built from a descriptor."""

from functools import partial
from math import prod

from benchpy.drivers.common.graph.data import input_fills
from benchpy.model.errors import Skipped
from benchpy.model.graph.axes import Freedom, axes_of_graph
from benchpy.model.graph.kinds import CONVERSIONS, PRODUCTS, Family
from benchpy.model.graph.shapes import matrix_orders
from benchpy.model.graph.structure import Graph, Op, overlaps
from benchpy.model.graph.windows import OPERANDS, convolution, operand_order
from benchpy.model.operation import Operation, Passing, Role, Tensor
from benchpy.model.plan import Plan, Split
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims, real_taps
from benchpy.model.status import SkipCause
from benchpy.native import signatures
from benchpy.parsers.options import OFFSET, Option
from benchpy.parsers.values import Choice
from benchpy.ref.graph.evaluator import evaluate

FUSION = Option(
    "fusion",
    Choice("fusion", ("on", "off")),
    "on",
    "Run the graph as the library partitions it, or op by op. Both are timed side by side.",
    side_by_side=True,
    is_in_benchdnn=False,
)


def plan_of_graph(problem: Problem, graph: Graph, expected_partitions: int = 0) -> Plan:
    if problem[OFFSET]:
        raise Skipped("the Graph API has no sub-memories")
    for tensor in graph.ports:
        is_input = tensor not in graph.producers
        if overlaps(graph.dims(tensor), graph.tensors[tensor].strides, may_repeat=is_input):
            reason = f"the strides of tensor {tensor} make its elements overlap"
            raise Skipped(reason, SkipCause.UNUSABLE_GRAPH)
    fills, fuses = input_fills(graph), problem[FUSION] == "on"
    tensors = [
        _tensor(graph, tensor)._replace(fill=fill, is_data=is_data)
        for tensor, (fill, is_data) in fills.items()
    ]
    tensors += [_tensor(graph, tensor)._replace(role=Role.OUT) for tensor in graph.outputs]
    arguments = {
        "graph": graph,
        "fuses": fuses,
        "expected_partitions": expected_partitions if fuses else 0,
    }
    inner = (tensor for tensor in graph.producers if tensor not in graph.outputs)
    return Plan(
        Operation(signatures.GRAPH, arguments, tuple(tensors)),
        reference=partial(evaluate, graph),
        operations=sum(_operations(graph, op) for op in graph.ops) or None,
        splits=_splits(graph),
        intermediates={graph.name(tensor): graph.dims(tensor) for tensor in inner},
        needs_each_output=True,
        zeros_are_informative=any(_is_often_zero(graph, tensor) for tensor in graph.outputs),
    )


def _stored_dims(graph: Graph, tensor: int) -> Dims:
    """The shape of what lies in memory, where an axis with a stride of 0 has one element."""
    dims, strides = graph.dims(tensor), graph.tensors[tensor].strides
    if tensor in graph.producers or 0 in dims or 0 not in strides:
        return dims or (1,)
    return tuple(size if stride else 1 for size, stride in zip(dims, strides, strict=True))


def _tensor(graph: Graph, tensor: int) -> Tensor:
    written = graph.tensors[tensor]
    is_scalar = written.property == "host_scalar"
    return Tensor(
        graph.name(tensor),
        _stored_dims(graph, tensor),
        graph.storage_type(tensor),
        strides=written.strides if 0 not in graph.dims(tensor) else (),
        passing=Passing.HOST_SCALAR if is_scalar else Passing.DESCRIBED,
        is_weights=tensor not in graph.producers and _is_weights(graph, tensor),
    )


def _is_weights(graph: Graph, tensor: int) -> bool:
    """Whether it is the second operand of a product, as it is or once it is converted."""
    for op in graph.consumers[tensor]:
        if op.family in PRODUCTS and op.inputs[1] == tensor:
            return not op.has("weights_shape")
        if op.family in CONVERSIONS and _is_weights(graph, op.outputs[0]):
            return True
    return False


def _is_often_zero(graph: Graph, tensor: int) -> bool:
    """Whether any data gives many zeros: a truth value, an index, or a clamp to one number."""
    op = graph.producers[tensor]
    is_constant = op.has("min") and op["min"] == op["max"]
    return is_constant or op.kind in ("GreaterEqual", "GenIndex")


def _operations(graph: Graph, op: Op) -> int:
    """The operations of a product, as the primitives' drivers count them, masked terms too."""
    shapes = [graph.dims(tensor) for tensor in (*op.inputs[:2], *op.outputs)]
    if op.family is Family.MATMUL:
        inner = shapes[0][matrix_orders(op, shapes[0], shapes[1])[0][-1]]
        return 2 * inner * prod(shapes[2])
    if op.family is not Family.CONVOLUTION:
        return 0
    dims = dict(zip(OPERANDS[op.kind], shapes, strict=True))
    channels = (dims["weights"][axis] for axis in operand_order(op, "weights", len(shapes[0]))[:2])
    return 2 * dims["source"][0] * prod(channels) * real_taps(convolution(op, *shapes).window)


def _splits(graph: Graph) -> tuple[Split, ...]:
    """The ways to slice a graph. The first leaves least uncut, which each slice reads again."""
    splits = []
    for axis in axes_of_graph(graph):
        places = dict(axis.places)
        if axis.freedom < Freedom.SUMMED or axis.parts(graph) < 2 or len(places) < len(axis.places):
            continue
        # An output that is not cut is taken as a sum of what the slices give.
        uncut_outputs = [tensor for tensor in graph.outputs if tensor not in places]
        if not all(_sums_over(graph, tensor, places) for tensor in uncut_outputs):
            continue
        extent = max(graph.dims(tensor)[position] for tensor, position in axis.places)
        uncut = sum(prod(graph.dims(tensor)) for tensor in graph.tensors if tensor not in places)
        named = {graph.name(tensor): position for tensor, position in axis.places}
        splits.append((uncut, Split(named, extent // axis.parts(graph), aims_at_cache=True)))
    return tuple(split for _, split in sorted(splits, key=lambda entry: entry[0]))


def _sums_over(graph: Graph, tensor: int, places: dict[int, int]) -> bool:
    op = graph.producers[tensor]
    if op.family is Family.COPY and op.inputs[0] in graph.producers:
        return _sums_over(graph, op.inputs[0], places)
    return op.family in PRODUCTS and all(operand in places for operand in op.inputs)
