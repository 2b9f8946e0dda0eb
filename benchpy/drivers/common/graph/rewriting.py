"""benchdnn's options that rewrite a graph: its shapes, attributes, types and kinds of op."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from benchpy.drivers.common.graph.inference import inferred
from benchpy.model.dtypes import is_integer
from benchpy.model.errors import InputError
from benchpy.model.graph.kinds import ATTRIBUTE_TYPES, KINDS, Family
from benchpy.model.graph.shapes import normalization_roles
from benchpy.model.graph.structure import Graph, GraphTensor, Op, dense_strides, memory_order
from benchpy.model.problem import Options
from benchpy.model.shapes import Dims
from benchpy.parsers.attribute_options import FPMATH
from benchpy.parsers.graph_json import OP_KIND, PROPERTY, checked_attribute
from benchpy.parsers.graph_options import ById, NewAttributes, NewShape, NewShapes, NewTypes
from benchpy.parsers.options import Option
from benchpy.parsers.settings import Unset
from benchpy.parsers.values import COUNT

IN_SHAPES = Option("in-shapes", ById(NewShapes()), "", "New shapes or layouts of inputs.")
OP_ATTRS = Option("op-attrs", ById(NewAttributes()), "", "New attributes of ops.")
OP_KINDS = Option("op-kind", ById(OP_KIND, "KIND"), "", "Other kinds for unary or binary ops.")
PROPERTIES = Option("tensor-property", ById(PROPERTY), "", "New properties of tensors.")
TYPES = Option("dt", NewTypes(), "", "A type for all floating-point data, or for some tensors.")
BATCH = Option("mb", COUNT, "0", "Minibatch of the inputs that have one.")
GRAPH_FPMATH = replace(FPMATH, default="", kind=Unset(FPMATH.kind))
_CHANGEABLE = (Family.UNARY, Family.UNARY_GRADIENT, Family.BINARY)
_MOST_SCALES = 1 << 22


def rewritten(graph: Graph, options: Options) -> Graph:
    """The graph under a problem's options, with all shapes inferred. Raises `InputError`."""
    ops, tensors = {op.id: op for op in graph.ops}, dict(graph.tensors)
    for op_id, kind in _checked(OP_KINDS, options[OP_KINDS], ops, "op"):
        ops[op_id] = _as_kind(ops[op_id], kind)
    for op_id, texts in _checked(OP_ATTRS, options[OP_ATTRS], ops, "op"):
        ops[op_id] = _with_attributes(ops[op_id], texts)
    relaid = []
    for tensor, shape in _checked(IN_SHAPES, options[IN_SHAPES], graph.inputs, "input"):
        tensors[tensor] = _reshaped(tensor, tensors[tensor], shape)
        if _order(tensors[tensor]) != _order(graph.tensors[tensor]):
            relaid.append(tensor)
    for tensor, name in _checked(PROPERTIES, options[PROPERTIES], tensors, "tensor"):
        tensors[tensor] = tensors[tensor]._replace(property=name)
    types = options[TYPES]
    if types and isinstance(types, str):
        types = tuple((tensor, types) for tensor in _floating_data(graph))
    for tensor, dtype in _checked(TYPES, types, tensors, "tensor"):
        tensors[tensor] = tensors[tensor]._replace(dtype=dtype)
    if batch := options[BATCH]:
        before = Graph(tuple(ops.values()), dict(tensors))
        with suppress(InputError):  # a file may leave out the shapes of intermediates
            before = inferred(before)
        _set_batch(before, batch, ops, tensors)
    given_groups = {op_id for op_id, texts in options[OP_ATTRS] if "group_shape" in dict(texts)}
    for op in list(ops.values()):
        if op.has("group_shape") and op["qtype"] == "per_group":
            ops[op.id] = _with_fitting_groups(op, tensors, keeps_groups=op.id in given_groups)
    changed = Graph(tuple(ops.values()), tensors, options[GRAPH_FPMATH] or graph.fpmath)
    is_resized = bool(options[IN_SHAPES]) or bool(options[OP_ATTRS]) or batch > 0
    result = inferred(changed, relaid, _with_fitting_scales if is_resized else None)
    if not is_resized:
        _check_written_shapes(graph, result)
    return result


def _check_written_shapes(written: Graph, result: Graph) -> None:
    for tensor, op in written.producers.items():
        stated, inferred_dims = written.tensors[tensor].dims, result.tensors[tensor].dims
        if stated is not None and stated != inferred_dims:
            shapes = f"the shape {list(inferred_dims or ())}, and not {list(stated)}"
            raise InputError(f"{op} gives tensor {tensor} {shapes}")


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


def _reshaped(tensor_id: int, tensor: GraphTensor, shape: NewShape) -> GraphTensor:
    dims = tensor.dims if shape.dims is None else shape.dims
    count = len(shape.tag or shape.strides)
    if dims is None or count not in (0, len(dims)):
        raise InputError(f"--in-shapes: the layout of tensor {tensor_id} does not fit its shape")
    order = tuple(ord(letter) - ord("a") for letter in shape.tag)
    return tensor._replace(dims=dims, strides=shape.strides or dense_strides(dims, order))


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
    return [t for t in graph.tensors if t not in kept and not is_integer(graph.storage_type(t))]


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
