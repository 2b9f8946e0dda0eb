"""benchdnn's options that rewrite a graph: its shapes, attributes, types and kinds of op."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from benchpy.drivers.common.graph.inference import check_extent, inferred
from benchpy.model.dtypes import is_integer
from benchpy.model.errors import InputError
from benchpy.model.graph.kinds import ATTRIBUTE_TYPES, KINDS, Family
from benchpy.model.graph.shapes import normalization_roles
from benchpy.model.graph.structure import (
    UNKNOWN_TYPE,
    Graph,
    GraphTensor,
    Op,
    dense_strides,
    memory_order,
    overlaps,
)
from benchpy.model.problem import Options
from benchpy.model.shapes import Dims
from benchpy.parsers.attribute_options import FPMATH
from benchpy.parsers.graph_json import PROPERTY, checked_attribute
from benchpy.parsers.graph_options import (
    NEW_KIND,
    REMOVED,
    ById,
    NewAttributes,
    NewShape,
    NewShapes,
    NewTypes,
)
from benchpy.parsers.options import Option
from benchpy.parsers.values import COUNT, Unset

IN_SHAPES = Option(
    "in-shapes", ById(NewShapes()), "", "New shapes of inputs, or layouts of inputs and outputs."
)
OP_ATTRS = Option("op-attrs", ById(NewAttributes()), "", "New attributes of ops.")
OP_KINDS = Option(
    "op-kind", ById(NEW_KIND, "KIND"), "", "Other kinds for unary or binary ops; undef removes one."
)
PROPERTIES = Option("tensor-property", ById(PROPERTY), "", "New properties of tensors.")
TYPES = Option("dt", NewTypes(), "", "A type for all floating-point data, or for some tensors.")
BATCH = Option("mb", COUNT, "0", "Minibatch of the inputs that have one.")
GRAPH_FPMATH = replace(FPMATH, default="", kind=Unset(FPMATH.kind))
_CHANGEABLE = (Family.UNARY, Family.UNARY_GRADIENT, Family.BINARY)
_MOST_SCALES = 1 << 22


def rewritten(graph: Graph, options: Options) -> Graph:
    """The graph under a problem's options, with all shapes inferred. Raises as `inferred` does."""
    ops, tensors = {op.id: op for op in graph.ops}, dict(graph.tensors)
    kinds = dict(_checked(OP_KINDS, options[OP_KINDS], ops, "op"))
    for op_id, kind in kinds.items():
        if kind != REMOVED:
            ops[op_id] = _as_kind(ops[op_id], kind)
    for op_id, texts in _checked(OP_ATTRS, options[OP_ATTRS], ops, "op"):
        ops[op_id] = _with_attributes(ops[op_id], texts)
    shapes = dict(_checked(IN_SHAPES, options[IN_SHAPES], graph.ports, "input or output"))
    relaid = []
    for tensor in shapes.keys() & graph.inputs:
        tensors[tensor] = _reshaped(tensor, tensors[tensor], shapes[tensor], is_input=True)
        if _order(tensors[tensor]) != _order(graph.tensors[tensor]):
            relaid.append(tensor)
    for tensor, name in _checked(PROPERTIES, options[PROPERTIES], tensors, "tensor"):
        tensors[tensor] = tensors[tensor]._replace(property=name)
    types = options[TYPES]
    if types and isinstance(types, str):
        types = tuple((tensor, types) for tensor in _floating_data(graph))
    for tensor, dtype in _checked(TYPES, types, tensors, "tensor"):
        tensors[tensor] = tensors[tensor]._replace(dtype=dtype)
    # Removing comes after all that names an id, so that one line's options fit with and without it.
    for op_id, kind in kinds.items():
        if kind == REMOVED:
            ops, tensors = _without(ops[op_id], ops, tensors)
    if batch := options[BATCH]:
        before = Graph(tuple(ops.values()), dict(tensors))
        with suppress(InputError):  # the shapes may fit each other only with the new batch
            before = inferred(before)
        _set_batch(before, batch, ops, tensors)
    given_groups = {op_id for op_id, texts in options[OP_ATTRS] if "group_shape" in dict(texts)}
    for op in list(ops.values()):
        if op.has("group_shape") and op["qtype"] == "per_group":
            ops[op.id] = _with_fitting_groups(op, tensors, keeps_groups=op.id in given_groups)
    changed = Graph(tuple(ops.values()), tensors, options[GRAPH_FPMATH] or graph.fpmath)
    is_resized = bool(shapes) or bool(options[OP_ATTRS]) or batch > 0
    result = inferred(changed, relaid, _with_fitting_scales if is_resized else None)
    return _with_output_layouts(result, shapes, has_new_batch=batch > 0)


def _with_output_layouts(
    graph: Graph, shapes: Mapping[int, NewShape], has_new_batch: bool
) -> Graph:
    """The graph with what --in-shapes says of its outputs, whose shapes it can only confirm."""
    tensors = dict(graph.tensors)
    for tensor in shapes.keys() & graph.outputs:
        shape, dims = shapes[tensor], graph.dims(tensor)
        first = 1 if has_new_batch else 0
        if shape.dims is not None and shape.dims[first:] != dims[first:]:
            both = f"the shape {list(dims)}, and not {list(shape.dims)}"
            raise InputError(f"--in-shapes: {graph.producers[tensor]} gives tensor {tensor} {both}")
        shape = shape._replace(dims=dims)
        tensors[tensor] = _reshaped(tensor, tensors[tensor], shape, is_input=False)
    return replace(graph, tensors=tensors)


def _checked(option: Option[Any], entries: Any, known: Collection[int], what: str) -> Any:
    for number, _ in entries:
        if number not in known:
            ids = ", ".join(map(str, sorted(known)[:30]))
            if len(known) > 30:
                ids += ", ..."
            raise InputError(f"--{option.name}: the graph has no {what} {number}; it has {ids}")
    return entries


def _as_kind(op: Op, kind: str) -> Op:
    if op.family not in _CHANGEABLE or KINDS[kind].family is not op.family:
        raise InputError(
            f"--op-kind: {op} cannot become {kind}; only unary ops, their gradients and binary "
            "ops can change, each among their own"
        )
    kept = {name: value for name, value in op.attributes.items() if name in KINDS[kind].defaults}
    return replace(op, kind=kind, attributes=kept)


def _without(
    removed: Op, ops: Mapping[int, Op], tensors: Mapping[int, GraphTensor]
) -> tuple[dict[int, Op], dict[int, GraphTensor]]:
    """The ops and tensors that are left when an op's readers get its operand instead."""
    operand, kept = _operand_to_hand_on(removed, ops.values()), {}
    for op in ops.values():
        if op is not removed:
            inputs = (operand if tensor in removed.outputs else tensor for tensor in op.inputs)
            kept[op.id] = replace(op, inputs=tuple(inputs))
    if not any(op.outputs for op in kept.values()):
        raise InputError(f"--op-kind: without {removed} the graph would compute nothing")
    used = {tensor for op in kept.values() for tensor in (*op.inputs, *op.outputs)}
    return kept, {tensor: tensors[tensor] for tensor in tensors if tensor in used}


def _operand_to_hand_on(removed: Op, ops: Iterable[Op]) -> int:
    if removed.family is Family.UNARY:
        return removed.inputs[0]
    refusal = f"--op-kind: {removed} cannot be removed"
    if removed.family is not Family.BINARY and removed.kind != "BiasAdd":
        raise InputError(f"{refusal}; only unary and binary ops can")
    computed = [tensor for op in ops for tensor in op.outputs if tensor in removed.inputs]
    if len(computed) != 1:
        raise InputError(f"{refusal}; that needs exactly one input that another op computes")
    return computed[0]


def _with_attributes(op: Op, texts: tuple[tuple[str, str], ...]) -> Op:
    attributes = dict(op.attributes)
    for name, text in texts:
        if text == "-":
            attributes.pop(name, None)
            continue
        if name == "sizes":  # benchdnn's own files give it fractions, which benchdnn cuts off
            text = re.sub(r"\.\d*", "", text)
        value = text.split("x") if ATTRIBUTE_TYPES[name].endswith("[]") else text
        try:
            attributes[name] = checked_attribute(op.kind, name, value)
        except InputError as error:
            raise InputError(f"--op-attrs: {op}: {error}") from None
    return replace(op, attributes=attributes)


def _reshaped(tensor_id: int, tensor: GraphTensor, shape: NewShape, is_input: bool) -> GraphTensor:
    dims = tensor.dims if shape.dims is None else shape.dims
    count = len(shape.tag or shape.strides)
    if dims is None or count not in (0, len(dims)):
        raise InputError(f"--in-shapes: the layout of tensor {tensor_id} does not fit its shape")
    if overlaps(dims, shape.strides, may_repeat=is_input):
        raise InputError(
            f"--in-shapes: the strides of tensor {tensor_id} make its elements overlap"
        )
    order = tuple(ord(letter) - ord("a") for letter in shape.tag)
    tensor = tensor._replace(dims=dims, strides=shape.strides or dense_strides(dims, order))
    check_extent(tensor_id, tensor)
    return tensor


def _order(tensor: GraphTensor) -> Dims:
    return memory_order(tensor.dims or (), tensor.strides)


def _floating_data(graph: Graph) -> list[int]:
    """All floating-point tensors, but for those that oneDNN wants in f32 whatever the data is."""
    kept: set[int] = set()
    for op in graph.ops:
        if op.family is Family.QUANTIZATION or op.kind == "TypeCast":
            raise InputError(f"--dt: {op} converts types, so name each tensor, as in --dt=0:bf16")
        if op.family is Family.NORMALIZATION:
            roles = (role for side in normalization_roles(op) for role in side)
            pairs = zip(roles, (*op.inputs, *op.outputs), strict=False)
            kept |= {tensor for role, tensor in pairs if not role.endswith(("src", "dst"))}
        elif op.kind == "SoftMax":
            kept |= set(op.outputs[1:])
        elif op.kind == "Dropout":
            kept |= set(op.inputs[1:])
    types = {tensor: graph.storage_type(tensor) for tensor in graph.tensors if tensor not in kept}
    return [t for t, dtype in types.items() if dtype == UNKNOWN_TYPE or not is_integer(dtype)]


def _set_batch(
    graph: Graph, batch: int, ops: dict[int, Op], tensors: dict[int, GraphTensor]
) -> None:
    """Changes the first size of each input that has a batch, and the attributes that repeat it."""
    batched: set[int] = set()
    for op in reversed(graph.ops):
        if all(tensor in batched or tensor in graph.outputs for tensor in op.outputs[:1]):
            batched |= set(_operands_with_batch(graph, op))
    for tensor in batched.intersection(graph.inputs):
        if dims := tensors[tensor].dims:
            dims, order = (batch, *dims[1:]), _order(tensors[tensor])
            tensors[tensor] = tensors[tensor]._replace(
                dims=dims, strides=dense_strides(dims, order)
            )
    for op in list(ops.values()):
        for name in {"shape", "src_shape"}.intersection(op.attributes):
            if op.inputs[0] in batched and min(op[name][:1], default=0) > 0:
                ops[op.id] = replace(op, attributes={**op.attributes, name: (batch, *op[name][1:])})


def _operands_with_batch(graph: Graph, op: Op) -> Collection[int]:
    shapes = {tensor: graph.tensors[tensor].dims or () for tensor in op.inputs}
    rank = max(map(len, shapes.values()), default=0)
    of_full_rank = [tensor for tensor in op.inputs if len(shapes[tensor]) == rank]
    if op.has("dst_shape") or op.has("weights_shape"):
        return ()
    if op.kind == "LayerNormBackward":
        return op.inputs[:4]
    if op.family is Family.CONVOLUTION:
        return op.inputs[:1]
    if op.family is Family.MATMUL:
        rows = () if op["transpose_a"] else op.inputs[:1]
        return [t for t in op.inputs[:2] if len(shapes[t]) > 2] or rows
    if op.family in (Family.BINARY, Family.SELECT, Family.BY_CHANNEL):
        computed = [tensor for tensor in op.inputs if tensor in graph.producers]
        return [*of_full_rank[:1], *computed, *(t for t in of_full_rank if shapes[t][:1] != (1,))]
    return of_full_rank if rank > 1 else op.inputs[:1]


def _with_fitting_groups(op: Op, tensors: dict[int, GraphTensor], keeps_groups: bool) -> Op:
    """Fits the groups to the shapes or, with `keeps_groups`, the scales' shapes to the groups."""
    source, scales = (tensors[tensor].dims or () for tensor in op.inputs[:2])
    other = op["group_shape"] if keeps_groups else scales
    if len(other) != len(source) or min(other, default=0) < 1:
        return op  # inference will say what is wrong
    ratios = tuple(size // part for size, part in zip(source, other, strict=True))
    if not keeps_groups:
        return replace(op, attributes={**op.attributes, "group_shape": ratios})
    for tensor in op.inputs[1:]:
        if tensors[tensor].dims not in (ratios, (), (1,)):
            tensors[tensor] = tensors[tensor]._replace(dims=ratios, strides=())
    return op


def _with_fitting_scales(op: Op, source: Dims) -> Op:
    """Repeats or cuts a list of scales by channel to the channels that there are now."""
    if op.kind not in ("Quantize", "Dequantize") or not op["scales"]:
        return op
    count = 1
    if op["qtype"] == "per_channel" and -len(source) <= op["axis"] < len(source):
        count = source[op["axis"]]
    if count > _MOST_SCALES:
        raise InputError(f"{op} would need over {_MOST_SCALES:,} scales")
    fitted = {"scales": tuple(islice(cycle(op["scales"]), count))}
    if op["zps"]:
        fitted["zps"] = (*op["zps"], *[0] * count)[:count]
    return replace(op, attributes={**op.attributes, **fitted})
