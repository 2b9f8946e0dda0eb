"""Checks a graph, and gives each tensor its shape and strides."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import prod

from benchpy.model.errors import InputError, suggest
from benchpy.model.graph.kinds import CONVERSIONS, KINDS, Family
from benchpy.model.graph.shapes import output_shapes
from benchpy.model.graph.structure import Graph, GraphTensor, Op, dense_strides, memory_order
from benchpy.model.shapes import MAX_RANK, Dims

_MOST_ELEMENTS = 2**60
MAX_CONVERSIONS = 100  # in a row; the choice of data follows them by recursion


def inferred(
    graph: Graph, relaid: Collection[int] = (), fit: Callable[[Op, Dims], Op] | None = None
) -> Graph:
    """The graph with all its shapes. Raises `InputError`.

    `relaid` are the inputs that got a new layout, which their results then take too. `fit` may
    adapt an op to the shape of its first input.
    """
    ops, tensors, relaid = list(graph.ops), dict(graph.tensors), set(relaid)
    if any(op.family is Family.WILDCARD for op in ops):
        return graph  # no library runs it, and nothing tells what such an op gives
    for position, op in enumerate(graph.ops):
        _check_attributes(op)
        inputs = [_known_dims(op, tensor, tensors[tensor]) for tensor in op.inputs]
        if fit:
            op = ops[position] = fit(op, inputs[0])
        written = tensors[op.outputs[0]].dims if op.outputs else None
        first = tensors[op.inputs[0]]
        for tensor, dims in zip(op.outputs, output_shapes(op, inputs, written), strict=True):
            model = tensors[tensor]
            keeps_axes = op.kind not in ("Reorder", "StaticTranspose", "StaticReshape")
            if op.inputs[0] in relaid and keeps_axes and len(dims) == len(inputs[0]):
                model = first._replace(strides=_without_gaps(first))
                relaid.add(tensor)
            tensors[tensor] = tensors[tensor]._replace(dims=dims, strides=_strides(model, dims))
            _known_dims(op, tensor, tensors[tensor])
    _check_conversions(graph)
    for tensor in (*graph.inputs, *graph.outputs):
        _check_strides(tensor, tensors[tensor], is_input=tensor not in graph.producers)
    return replace(graph, ops=tuple(ops), tensors=tensors)


def _check_attributes(op: Op) -> None:
    kind = KINDS[op.kind]
    for name in op.attributes:
        if name not in kind.defaults:
            hint = suggest(name, kind.defaults) if kind.defaults else "it takes none"
            raise InputError(f"{op} has no attribute '{name}'; {hint}")
    for name in kind.defaults:
        if op[name] is None:
            raise InputError(f"{op} needs the attribute {name}")
    for name, tensors in (("use_affine", op.inputs), ("keep_stats", op.outputs)):
        if op.has(name) and not op.is_backward and op[name] != (len(tensors) > 1):
            raise InputError(f"{op} has {name}={int(op[name])}, which does not fit its tensors")


def _check_conversions(graph: Graph) -> None:
    in_a_row: dict[int, int] = {}
    for op in (op for op in graph.ops if op.family in CONVERSIONS):
        in_a_row[op.outputs[0]] = in_a_row.get(op.inputs[0], 0) + 1
        if in_a_row[op.outputs[0]] > MAX_CONVERSIONS:
            raise InputError(
                f"{op} follows over {MAX_CONVERSIONS} others that only convert or move"
            )


def _known_dims(op: Op, tensor_id: int, tensor: GraphTensor) -> Dims:
    if tensor.dims is None:
        raise InputError(f"{op} reads tensor {tensor_id}, whose shape is unknown; see --in-shapes")
    if len(tensor.dims) > MAX_RANK or prod(filter(None, tensor.dims)) > _MOST_ELEMENTS:
        raise InputError(f"tensor {tensor_id} of {op} has more dimensions or elements than can be")
    return tensor.dims


def _without_gaps(tensor: GraphTensor) -> Dims:
    dims = tensor.dims or ()
    return dense_strides(dims, memory_order(dims, tensor.strides))


def _strides(model: GraphTensor, dims: Dims) -> Dims:
    """The strides of `model` or, for another shape, its order of axes."""
    if model.dims == dims:
        return model.strides
    if model.dims is None or len(model.dims) != len(dims):
        return ()
    return dense_strides(dims, memory_order(model.dims, model.strides))


def _check_strides(tensor_id: int, tensor: GraphTensor, is_input: bool) -> None:
    """Refuses strides that make elements overlap. An input may repeat them with a stride of 0."""
    if not tensor.dims or 0 in tensor.dims:
        return
    reach = 1
    for stride, size in sorted(zip(tensor.strides, tensor.dims, strict=False)):
        if size > 1 and not (is_input and stride == 0):
            if stride < reach:
                raise InputError(f"the strides of tensor {tensor_id} make its elements overlap")
            reach = stride * size
    if reach > _MOST_ELEMENTS:
        raise InputError(f"the strides of tensor {tensor_id} are too large for any memory")
