"""Evaluates a graph op by op, with bounds that carry through the chain."""

from math import prod

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.graph.kinds import Family
from benchpy.model.graph.structure import Graph
from benchpy.model.plan import Inputs
from benchpy.model.shapes import Dims
from benchpy.ref.bounded import Bounded, perhaps_rounded
from benchpy.ref.graph import along_axes, normalizations, pointwise, products, spatial
from benchpy.ref.graph.node import Node, Rule, reshaped
from benchpy.ref.storage import LEAST_EXPONENTS

_RULES: dict[Family, Rule] = {
    Family.UNARY: pointwise.unary,
    Family.UNARY_GRADIENT: pointwise.unary_gradient,
    Family.BINARY: pointwise.binary_of,
    Family.SELECT: pointwise.select,
    Family.COPY: pointwise.copy,
    Family.INDEX: pointwise.index,
    Family.DROPOUT: pointwise.dropout,
    Family.BY_CHANNEL: pointwise.by_channel,
    Family.PRELU_GRADIENT: pointwise.prelu_gradient,
    Family.QUANTIZATION: pointwise.quantization,
    Family.MATMUL: products.matmul,
    Family.CONVOLUTION: products.convolution_of,
    Family.POOL: spatial.pooling,
    Family.INTERPOLATION: spatial.interpolation,
    Family.NORMALIZATION: normalizations.normalization,
    Family.SOFTMAX: along_axes.softmax_of,
    Family.REDUCTION: along_axes.reduction_of,
    Family.BIAS_GRADIENT: along_axes.bias_gradient,
    Family.CONCAT: along_axes.concat,
    Family.RESHAPE: along_axes.reshape,
    Family.TRANSPOSE: along_axes.transpose,
}
# These give the same numbers whatever shape their inputs are broadcast to.
_BROADCASTING = (Family.UNARY, Family.BINARY, Family.SELECT, Family.COPY)


def evaluate(graph: Graph, inputs: Inputs) -> dict[str, Bounded]:
    """Each output by its name, before the rounding to its type. A scalar has the shape (1,)."""
    values = {tensor: Bounded(inputs[graph.name(tensor)]) for tensor in graph.inputs}
    outputs = {}
    for op in (op for op in graph.ops if op.outputs):
        node, operands = Node(graph, op, inputs), [values[tensor] for tensor in op.inputs]
        if op.family not in _BROADCASTING:
            operands = list(map(_spread_to, operands, map(node.shape, op.inputs)))
        results = _RULES[op.family](node, *operands)
        if isinstance(results, Bounded):
            results = [results]
        for tensor, result in zip(op.outputs, results, strict=False):
            if prod(result.shape) == prod(node.shape(tensor)):
                result = reshaped(result, node.shape(tensor))
            if tensor in graph.outputs:
                outputs[graph.name(tensor)] = _spread_to(result, node.shape(tensor) or (1,))
            if graph.consumers[tensor]:
                passed_on = _passed_on(result, graph.storage_type(tensor))
                values[tensor] = _with_exact_infinities(passed_on)
        for tensor in set(op.inputs):
            if graph.consumers[tensor][-1] is op:
                del values[tensor]
    return outputs


def _spread_to(x: Bounded, shape: Dims) -> Bounded:
    """Broadcasts `x`. Indices and masks stay small until an op needs all their elements."""
    if x.shape == shape:
        return x
    if not shape:
        return reshaped(x, shape)
    return x.moved(lambda values: np.broadcast_to(values, shape))


def _with_exact_infinities(x: Bounded) -> Bounded:
    """Drops the errors of infinities: a masked logit stays -inf through a scale or a sum."""
    if x.exact or np.isfinite(np.sum(x.error)):
        return x
    return Bounded(x.value, np.where(np.isinf(x.value), 0, x.error))


def _passed_on(x: Bounded, dtype: str) -> Bounded:
    """An intermediate as the next op gets it. A fused kernel may round it, or keep it wider."""
    info = DTYPES[dtype]
    if info.is_integer:
        return x.stored_as(dtype)
    rounded = perhaps_rounded(x, info.digits, LEAST_EXPONENTS.get(dtype, -126))
    if info.highest < 2.0**127:  # beyond its range, a type saturates or overflows
        beyond = np.abs(x.value) + rounded.error > info.highest
        if (beyond := beyond & np.isfinite(x.value)).any():
            return Bounded(x.value, np.where(beyond, np.nan, rounded.error))
    return rounded
