"""Checks a graph, and gives each tensor its shape and strides."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import prod

from benchpy.model.errors import InputError, Skipped, Unsupported, suggest
from benchpy.model.graph.kinds import ATTRIBUTE_INPUTS, CONVERSIONS, KINDS, Family
from benchpy.model.graph.shapes import output_shapes
from benchpy.model.graph.structure import (
    UNKNOWN_TYPE,
    Graph,
    GraphTensor,
    Op,
    dense_strides,
    memory_order,
)
from benchpy.model.shapes import MAX_RANK, Dims
from benchpy.model.status import SkipCause

_MOST_ELEMENTS = 2**60
MAX_CONVERSIONS = 100  # in a row; the choice of data follows them by recursion


def inferred(
    graph: Graph, relaid: Collection[int] = (), fit: Callable[[Op, Dims], Op] | None = None
) -> Graph:
    """The graph with all its shapes. Those that a file states for the ops' results do not count.

    Raises `InputError`, or `ProblemEnded` for a graph that the library may dump but cannot be run.
    `relaid` are the inputs that got a new layout, which their results then take too. `fit` may
    adapt an op to the shape of its first input.
    """
    ops, tensors, relaid = list(graph.ops), dict(graph.tensors), set(relaid)
    _require_known_ops(graph)
    _require_known_tensors(graph)
    for position, op in enumerate(graph.ops):
        _check_attributes(op)
        inputs = [_checked_dims(op, tensor, tensors[tensor]) for tensor in op.inputs]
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
            _checked_dims(op, tensor, tensors[tensor])
    _check_conversions(graph)
    return replace(graph, ops=tuple(ops), tensors=tensors)


def _require_known_ops(graph: Graph) -> None:
    for op in graph.ops:
        if op.family is Family.WILDCARD:
            raise Unsupported(f"{op} stands for an op of a framework, which oneDNN does not run")
        if op.kind in ATTRIBUTE_INPUTS and len(op.inputs) > ATTRIBUTE_INPUTS[op.kind]:
            source = f"tensor {op.inputs[-1]}, whose values no file holds"
            raise Unsupported(f"{op} takes its sizes or axes from {source}")
        if op.family is Family.DROPOUT and len(op.outputs) > 1:
            raise Unsupported(
                f"{op} has a mask as its second output, which oneDNN does not compute"
            )


def _require_known_tensors(graph: Graph) -> None:
    for tensor in graph.inputs:
        if graph.tensors[tensor].dims is None:
            reason = f"the file has no shape for input {tensor}; --in-shapes can give one"
            raise Skipped(reason, SkipCause.UNUSABLE_GRAPH)
    for tensor, written in graph.tensors.items():
        if written.dtype == UNKNOWN_TYPE:
            reason = f"the file has no type for tensor {tensor}; --dt can give one"
            raise Skipped(reason, SkipCause.UNUSABLE_GRAPH)


def _check_attributes(op: Op) -> None:
    kind = KINDS[op.kind]
    for name in op.attributes:
        if name not in kind.defaults:
            hint = suggest(name, kind.defaults) if kind.defaults else "it takes none"
            raise InputError(f"{op} has no attribute '{name}'; {hint}")
    for name in kind.defaults:
        if op[name] is None:
            raise InputError(f"{op} needs the attribute {name}")
    if op.has("min") and op["min"] > op["max"]:
        raise InputError(f"{op} has a min of {op['min']:g}, above its max of {op['max']:g}")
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


def _checked_dims(op: Op, tensor_id: int, tensor: GraphTensor) -> Dims:
    assert tensor.dims is not None
    if len(tensor.dims) > MAX_RANK or prod(filter(None, tensor.dims)) > _MOST_ELEMENTS:
        raise InputError(f"tensor {tensor_id} of {op} has more dimensions or elements than can be")
    check_extent(tensor_id, tensor)
    return tensor.dims


def check_extent(tensor_id: int, tensor: GraphTensor) -> None:
    pairs = zip(tensor.dims or (), tensor.strides, strict=False)
    if any(size > 1 and size * stride > _MOST_ELEMENTS for size, stride in pairs):
        raise InputError(f"the strides of tensor {tensor_id} are too large for any memory")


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
