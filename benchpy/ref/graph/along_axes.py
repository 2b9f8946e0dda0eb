"""The ops of a graph that work along axes: softmax, reductions, and those that move elements."""

from math import prod

import numpy as np

from benchpy.model.graph.shapes import permutation, reduced_axes
from benchpy.model.graph.structure import axis_of, channel_axis
from benchpy.model.quirks import Quirk
from benchpy.ref.bounded import Bounded
from benchpy.ref.concat import concatenated
from benchpy.ref.eltwise import eltwise, unspecified
from benchpy.ref.graph.node import Node, errors_of, reshaped, transposed, widened
from benchpy.ref.reduction import reduction
from benchpy.ref.softmax import log_sum_exp, short_softmax, softmax, softmax_backward
from benchpy.ref.storage import Array


def softmax_of(node: Node, x: Bounded, dst: Bounded | None = None) -> list[Bounded]:
    op, axis = node.op, axis_of(node.op["axis"], len(x.shape))
    alg = "LOGSOFTMAX" if op.kind.startswith("Log") else "SOFTMAX"
    if dst is not None:
        return [softmax_backward(alg, dst, x, axis)]
    if op.has("mode") and op["mode"] == "inf_as_zero":
        alg = "SOFTMAX_INF_AS_ZERO"
    results = _forward(node, alg, x, axis)
    if len(op.outputs) > 1:  # the guide does not say what a row that is all masked has
        results[1] = unspecified(results[1], x.value.max(axis, keepdims=True) == -np.inf)
    return results


def _forward(node: Node, alg: str, x: Bounded, axis: int) -> list[Bounded]:
    """The softmax and, if the op has that output, the logarithm of each row's total."""
    op, kept_as = node.op, "f32"
    if Quirk.SOFTMAX_ROUNDS_TWICE in node.inputs.quirks:
        kept_as = node.graph.storage_type(op.outputs[0])
    short = None if alg == "LOGSOFTMAX" else short_softmax(x, axis, kept_as)
    # Without inf_as_zero, a row that is all masked has no probabilities.
    if short and (alg == "SOFTMAX_INF_AS_ZERO" or np.isfinite(short[1].value).all()):
        return list(short)
    results = [softmax(alg, x.value, axis, kept_as)]
    if len(op.outputs) > 1:
        results.append(log_sum_exp(x.value, axis))
    if x.exact:
        return results
    probabilities = np.exp(results[0].value) if alg == "LOGSOFTMAX" else results[0].value
    of_each, of_total = _carried(x, probabilities, axis)
    if alg == "LOGSOFTMAX":
        of_each = x.error + of_total
    return list(map(widened, results, (of_each, of_total)))


def _carried(x: Bounded, probabilities: Array, axis: int) -> tuple[Array, Array]:
    """How far the logits' errors can move each probability, and the logarithm of their total."""
    error = errors_of(x)
    # A probability is at its highest where its own logit is, and all others are at their lowest.
    shifted = x.wide - np.nan_to_num(x.value.max(axis, keepdims=True))
    high, low = np.exp(shifted + error), np.exp(shifted - error)
    highs, lows = high.sum(axis, keepdims=True), low.sum(axis, keepdims=True)
    reach = np.maximum(
        high / (high + (lows - low)) - probabilities, probabilities - low / (low + (highs - high))
    )
    is_masked = x.value == -np.inf
    return np.where(is_masked, 0, np.abs(reach)), np.log(highs / lows)


def reduction_of(node: Node, x: Bounded) -> Bounded:
    axes, kind = reduced_axes(node.op, len(x.shape)), node.op.kind
    if not axes:
        return x
    if kind in ("ReduceL1", "ReduceL2"):
        total = eltwise("abs" if kind == "ReduceL1" else "square", x).sum(axes)
        return total if kind == "ReduceL1" else eltwise("sqrt", total)
    if kind in ("ReduceSum", "ReduceMean"):
        total = x.sum(axes)
        return total if kind == "ReduceSum" else total / float(prod(x.shape[a] for a in axes))
    alg = {"ReduceMax": "max", "ReduceMin": "min", "ReduceProd": "mul"}[kind]
    result = reduction(alg, x.value, axes, 0, 0)
    if not x.value.size:  # the guide gives no maximum of nothing
        return unspecified(result, np.ones(result.shape, bool))
    if x.exact:
        return result
    if alg == "mul":
        largest = (np.abs(x.wide) + x.error).prod(axes, keepdims=True)
        return widened(result, np.abs(largest - np.abs(result.value)))
    return widened(result, errors_of(x).max(axes, keepdims=True))


def bias_gradient(node: Node, gradient: Bounded) -> Bounded:
    channel = channel_axis(node.op, len(gradient.shape))
    return gradient.sum(tuple(axis for axis in range(len(gradient.shape)) if axis != channel))


def concat(node: Node, *parts: Bounded) -> Bounded:
    return concatenated(parts, node.op["axis"])


def reshape(node: Node, x: Bounded) -> Bounded:
    return reshaped(x, node.shape(node.op.outputs[0]))


def transpose(node: Node, x: Bounded) -> Bounded:
    return transposed(x, permutation(node.op, len(x.shape)))
