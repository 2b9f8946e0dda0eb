"""Finds the tensors whose signs must alternate, so that a narrow layer stays alive.

If a ReLU follows a product of only a few units, random signs may leave nothing but zeros, which say
nothing of the ops before. So up to there, signs alternate along the rows and along the channels, as
on a chessboard. Weights of that pattern hand it on from layer to layer, as does any activation that
keeps signs. The first unit of the first row is then positive, and its neighbours are negative.
"""

from benchpy.model.graph.kinds import CONVERSIONS, Family
from benchpy.model.graph.shapes import matrix_orders, normalization_roles
from benchpy.model.graph.structure import Graph, Op, channels_first_order
from benchpy.model.graph.windows import operand_order
from benchpy.model.shapes import Dims

_FEW_UNITS = 8
RECTIFIERS = ("ReLU", "Clamp", "HardSwish", "HardSigmoid")  # they are flat below some value
_ALWAYS_POSITIVE = ("Sigmoid", "HardSigmoid", "SoftPlus", "Exp", "Abs", "Square")
_KEEPING_PLACES = (
    Family.UNARY,
    Family.BINARY,
    Family.BY_CHANNEL,
    Family.COPY,
    Family.POOL,
    Family.QUANTIZATION,
    Family.NORMALIZATION,
)


def alternating_axes(graph: Graph) -> dict[int, Dims]:
    """The axes along which a tensor's signs alternate. With none, it is positive."""
    found: dict[int, Dims] = {}
    layers = _layers_up_to_narrow_ones(graph)
    for op in graph.ops:
        if op.id in layers:
            has_pattern = op.inputs[0] in found or _can_take_any_signs(graph, op.inputs[0])
            found = _axes_of_layer(graph, op, has_pattern) | found
        elif op.family in _KEEPING_PLACES and op.kind not in _ALWAYS_POSITIVE:
            data = [tensor for tensor in op.inputs if found.get(tensor)]
            if data:
                found = _axes_of_operands(graph, op, data[0], found[data[0]]) | found
    return found


def _layers_up_to_narrow_ones(graph: Graph) -> set[int]:
    """The ids of the narrow products that a rectifier follows, and of those that lead to them."""
    layers: set[int] = set()
    rectified: set[int] = set()  # the tensors that reach a rectifier before any product
    leading: set[int] = set()  # those that reach one of the layers
    for op in reversed(graph.ops):
        if _is_layer(graph, op):
            (result,) = op.outputs
            units = graph.dims(result)[_axes_of_layer(graph, op)[result][1]]
            if result in leading or (result in rectified and units <= _FEW_UNITS):
                layers.add(op.id)
                leading.add(op.inputs[0])
        elif op.family in _KEEPING_PLACES:
            if op.kind in RECTIFIERS or op.outputs[0] in rectified:
                rectified.update(op.inputs)
            if op.outputs[0] in leading:
                leading.update(op.inputs)
    return layers


def _is_layer(graph: Graph, op: Op) -> bool:
    if op.kind == "MatMul":
        return all(len(graph.dims(tensor)) > 1 for tensor in op.inputs[:2])
    return op.kind == "Convolution" and op["groups"] == 1


def _can_take_any_signs(graph: Graph, tensor: int) -> bool:
    """Whether it is an input, perhaps after conversions, that can hold negative numbers."""
    op = graph.producers.get(tensor)
    if op is None:
        return True
    if "Dequantize" in op.kind and graph.storage_type(op.inputs[0]).startswith("u"):
        has_zero_points = any(op["zps"]) if op.has("zps") else len(op.inputs) > 2
        if not has_zero_points:
            return False
    return op.family in CONVERSIONS and _can_take_any_signs(graph, op.inputs[0])


def _axes_of_layer(graph: Graph, op: Op, has_pattern: bool = True) -> dict[int, Dims]:
    """The rows and the channels of each tensor of a product.

    A source without the pattern is most often positive, so each unit's weights get one sign.
    """
    (source, weights, *bias), (result,) = op.inputs, op.outputs
    rank = len(graph.dims(result))
    if op.kind == "Convolution":
        of_source = of_result = channels_first_order(op, rank)[:2]
        units, terms = operand_order(op, "weights", rank)[:2]
    else:
        left, right = matrix_orders(op, graph.dims(source), graph.dims(weights))
        of_source, of_result, (terms, units) = left[-2:], (rank - 2, rank - 1), right[-2:]
    axes = {result: of_result} | {tensor: _all_axes(graph, tensor)[-2:] for tensor in bias}
    if has_pattern:
        return axes | {source: of_source, weights: (terms, units)}
    return axes | {weights: (units,)}


def _axes_of_operands(graph: Graph, op: Op, data: int, axes: Dims) -> dict[int, Dims]:
    """What keeps the pattern of `data` in the op's result: terms share it, factors are positive."""
    rank = len(graph.dims(data))
    if len(graph.dims(op.outputs[0])) != rank:
        return {}
    found = {op.outputs[0]: axes}
    if op.kind in ("Multiply", "Divide"):
        found |= dict.fromkeys(op.inputs, ())
    elif op.kind == "Add":
        for term in op.inputs:
            missing = rank - len(graph.dims(term))
            found[term] = tuple(axis - missing for axis in axes if axis >= missing)
    elif op.kind == "BiasAdd":
        found[op.inputs[1]] = _all_axes(graph, op.inputs[1])
    elif op.family is Family.NORMALIZATION and not op.is_backward:
        for role, tensor in zip(normalization_roles(op)[0], op.inputs, strict=True):
            if role in ("scale", "shift", "mean"):
                found[tensor] = () if role == "scale" else _all_axes(graph, tensor)[-1:]
    return found


def _all_axes(graph: Graph, tensor: int) -> Dims:
    return tuple(range(len(graph.dims(tensor))))
