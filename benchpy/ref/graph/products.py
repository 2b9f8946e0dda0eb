"""A graph's matrix products and convolutions."""

from functools import partial
from math import prod

import numpy as np

from benchpy.model.dtypes import accumulator_digits
from benchpy.model.graph.shapes import matrix_orders
from benchpy.model.graph.structure import Graph, inverse
from benchpy.model.graph.windows import OPERANDS, convolution, operand_order
from benchpy.model.shapes import Window
from benchpy.ref.bounded import ULP, Bounded, sum_error
from benchpy.ref.conv import convolve, convolve_transposed, correlate
from benchpy.ref.graph.node import Node, reshaped, transposed, widened
from benchpy.ref.product import Bilinear, of_bounded


def matmul(node: Node, a: Bounded, b: Bounded, bias: Bounded | None = None) -> Bounded:
    op, graph = node.op, node.graph
    left, right = matrix_orders(op, a.shape, b.shape)
    a, b = transposed(a, left), transposed(b, right)
    terms = graph.dims(op.inputs[0])[left[-1]]
    shares = _shares(node, a.shape[-1], terms)
    if shares < np.inf:  # adding 0 is exact
        terms = min(terms, int(shares) * _most_nonzero(b, max(len(b.shape) - 2, 0)))
    types = (graph.storage_type(tensor) for tensor in (op.inputs[0], op.outputs[0]))
    digits = accumulator_digits(op["accumulation_mode"], *types)
    return _product(node, np.matmul, a, b, terms, bias, shares, digits)


def _shares(node: Node, part: int, whole: int) -> float:
    """How many slices share each sum. Only the driver's own data is known to be alike in all."""
    if part == whole:
        return 1
    return -(-whole // part) if node.inputs.is_own else np.inf


def _most_nonzero(x: Bounded, axis: int) -> int:
    if not x.exact:  # an error that is no more than a flushed subnormal number leaves a 0
        x = Bounded((x.value != 0) | ~(np.asarray(x.error) < 2.0**-100))
    return int(np.count_nonzero(x.value, axis).max(initial=0))


def convolution_of(
    node: Node, first: Bounded, second: Bounded, bias: Bounded | None = None
) -> Bounded:
    op, graph, rank = node.op, node.graph, len(first.shape)
    names, groups, (output,) = OPERANDS[op.kind], op["groups"], op.outputs
    whole = [graph.dims(tensor) for tensor in (*op.inputs[:2], output)]
    window = convolution(op, *whole).window
    operands = {
        name: transposed(x, operand_order(op, name, rank))
        for name, x in zip(names, (first, second), strict=False)
    }
    if "weights" in operands:
        channels, *others = operands["weights"].shape
        operands["weights"] = reshaped(operands["weights"], (groups, channels // groups, *others))
    formula, a, b, terms = _formula(operands, groups, window, whole[0][0])
    shares = _shares(node, first.shape[0], whole[0][0]) if names[2] == "weights" else 1
    if bias is not None:
        bias = reshaped(bias, (-1, *[1] * (rank - 2)))
    result = _product(node, formula, a, b, terms, bias, shares)
    if names[2] == "weights":
        result = reshaped(result, (prod(result.shape[:2]), *result.shape[2:]))
    return transposed(result, inverse(operand_order(op, names[2], rank)))


def _formula(
    operands: dict[str, Bounded], groups: int, window: Window, batch: int
) -> tuple[Bilinear, Bounded, Bounded, int]:
    """The function that gives the missing operand, its two inputs, and the terms of each sum."""
    if "weights" not in operands:
        terms = batch * prod(slide.result for slide in window)
        formula = partial(correlate, groups=groups, window=window)
        return formula, operands["source"], operands["result"], terms
    weights = operands["weights"]
    _, result_channels, source_channels, *kernel = weights.shape
    if "source" in operands:
        terms = source_channels * prod(kernel)
        return partial(convolve, window=window), operands["source"], weights, terms
    terms = result_channels * prod(kernel)
    return partial(convolve_transposed, window=window), operands["result"], weights, terms


def _product(
    node: Node,
    formula: Bilinear,
    a: Bounded,
    b: Bounded,
    terms: int,
    bias: Bounded | None,
    shares: float,
    digits: int = 24,
) -> Bounded:
    a, b = map(node.as_factor, (a, b), node.op.inputs)
    result = of_bounded(formula, a, b, terms, digits, shares)
    if bias is None:
        return result
    # A kernel may start its sum from the bias.
    total = result + bias
    if result.exact and total.exact:
        return total
    share = sum_error(terms + 1, 2.0 ** (1 - digits))
    return Bounded(total.value, total.error + share * np.abs(bias.value))


def added(node: Node, a: Bounded, b: Bounded, total: Bounded) -> Bounded:
    """The `total` of an Add. Fused with a product, its other operand may start the kernel's sum."""
    graph, (first, second) = node.graph, node.op.inputs
    if total.exact or graph.dims(first) != graph.dims(second):
        return total
    for tensor, product, start in ((first, a, b), (second, b, a)):
        if terms := _terms_of_product(graph, tensor):
            # A partial sum rounds the start's last digits away, even if the product is exact. The
            # largest result stands in for it, since this element's own terms may have cancelled.
            partial_sum = np.abs(product.value).max(where=np.isfinite(product.value), initial=0)
            of_start = sum_error(terms + 1, ULP) * np.abs(start.value)
            total = widened(total, of_start + ULP * partial_sum)
    return total


def _terms_of_product(graph: Graph, tensor: int) -> int:
    """The terms of each sum, if a forward product gives the tensor, and else 0."""
    op = graph.producers.get(tensor)
    if op and op.kind == "BiasAdd":
        op = graph.producers.get(op.inputs[0])
    if not op or op.kind not in ("MatMul", "Convolution"):
        return 0
    source, weights = (graph.dims(operand) for operand in op.inputs[:2])
    if op.kind == "MatMul":
        return source[matrix_orders(op, source, weights)[0][-1]]
    return prod(weights[axis] for axis in operand_order(op, "weights", len(weights))[1:])
