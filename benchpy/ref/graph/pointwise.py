"""The ops of a graph that work element by element."""

import numpy as np

from benchpy.model.attributes import Dropout
from benchpy.model.graph.shapes import operand_dims, scale_dims
from benchpy.model.graph.structure import Op, axis_of
from benchpy.model.layout import layout_of_strides
from benchpy.ref.binary import binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise, leaky, unspecified
from benchpy.ref.eltwise_backward import eltwise_backward
from benchpy.ref.epilogue import spread
from benchpy.ref.graph.node import Node, errors_of, reshaped, widened
from benchpy.ref.graph.products import added
from benchpy.ref.prelu import prelu_backward
from benchpy.ref.randomized import dropped_out
from benchpy.ref.reduction import reduced_axes

# The primitive's algorithm, and its alpha and beta as numbers or as the op's attributes.
_FUNCTIONS: dict[str, tuple[str, float | str, float | str]] = {
    "Abs": ("abs", 0, 0),
    "Clamp": ("clip_v2", "min", "max"),
    "Elu": ("elu", "alpha", 0),
    "Exp": ("exp", 0, 0),
    "HardSigmoid": ("hardsigmoid", "alpha", "beta"),
    "HardSwish": ("hardswish", float(np.float32(1 / 6)), 0.5),
    "LeakyReLU": ("relu", "alpha", 0),
    "Log": ("log", 0, 0),
    "Mish": ("mish", 0, 0),
    "Pow": ("pow", 1, "beta"),
    "ReLU": ("relu", 0, 0),
    "Round": ("round", 0, 0),
    "Sigmoid": ("logistic", 0, 0),
    "SoftPlus": ("soft_relu", "beta", 0),
    "Sqrt": ("sqrt", 0, 0),
    "Square": ("square", 0, 0),
    "Tanh": ("tanh", 0, 0),
}
_BINARY = {
    "Add": "add",
    "Subtract": "sub",
    "Multiply": "mul",
    "Divide": "div",
    "Maximum": "max",
    "Minimum": "min",
    "GreaterEqual": "ge",
}


def _function(op: Op) -> tuple[str, float, float]:
    if op.has("mode"):
        return op["mode"], 0, 0
    alg, *parameters = _FUNCTIONS[op.kind.removesuffix("Backward")]
    alpha, beta = (op[each] if isinstance(each, str) else each for each in parameters)
    return alg, alpha, beta


def unary(node: Node, x: Bounded) -> Bounded:
    if node.op.kind == "Reciprocal":
        return binary("div", Bounded(1.0), x)
    alg, alpha, beta = _function(node.op)
    return eltwise(alg, x, alpha, beta)


def unary_gradient(node: Node, data: Bounded, gradient: Bounded) -> Bounded:
    alg, alpha, beta = _function(node.op)
    if node.op.has("use_dst") and node.op["use_dst"]:
        alg += "_dst"
    slope = eltwise_backward(alg, data.value, np.ones(data.shape, np.float32), alpha, beta)
    if not data.exact:
        ends = (data.wide + sign * data.error for sign in (-1, 1))
        below, above = (eltwise_backward(alg, end, np.ones(()), alpha, beta) for end in ends)
        reach = np.maximum(np.abs(below.value - slope.value), np.abs(above.value - slope.value))
        slope = widened(slope, reach)
        if alg.startswith("sqrt"):  # its slope has a pole, which may lie between the two ends
            slope = unspecified(slope, np.abs(data.value) <= data.error)
    return slope * gradient


def binary_of(node: Node, a: Bounded, b: Bounded) -> Bounded:
    if node.op.kind == "SquaredDifference":
        return eltwise("square", a - b)
    result = binary(_BINARY[node.op.kind], a, b)
    return added(node, a, b, result) if node.op.kind == "Add" else result


def select(node: Node, condition: Bounded, a: Bounded, b: Bounded) -> Bounded:
    chosen = binary("select", a, b, condition.value)
    if condition.exact:
        return chosen
    between = np.abs(a.wide - b.value) + a.error + b.error
    return widened(chosen, np.where(condition.error == 0, 0, between))


def copy(node: Node, x: Bounded) -> Bounded:
    return x


def index(node: Node, x: Bounded) -> Bounded:
    axis = axis_of(node.op["axis"], len(x.shape))
    part = node.region(node.op.outputs[0])[axis]
    along = np.arange(part.start, part.stop, dtype=np.float64)
    return Bounded(along.reshape(-1, *[1] * (len(x.shape) - 1 - axis)))


def dropout(
    node: Node, x: Bounded, seed: Bounded, offset: Bounded, probability: Bounded
) -> Bounded:
    (output,), graph = node.op.outputs, node.graph
    asked = Dropout(
        probability.value.item(), int(seed.value.item()), offset=int(offset.value.item())
    )
    layout = layout_of_strides(graph.dims(output), "f32", graph.tensors[output].strides)
    return dropped_out(x, asked, layout, node.inputs.quirks, node.region(output))[0]


def by_channel(node: Node, x: Bounded, operand: Bounded) -> Bounded:
    operand = reshaped(operand, operand_dims(node.op, x.shape, operand.shape))
    if node.op.kind == "BiasAdd":
        return x + operand
    result = leaky(x, operand.value)
    return result if operand.exact else widened(result, operand.error * (abs(x.value) + x.error))


def prelu_gradient(node: Node, x: Bounded, slope: Bounded, gradient: Bounded) -> list[Bounded]:
    slope = reshaped(slope, operand_dims(node.op, x.shape, slope.shape))
    results = list(prelu_backward(x.value, slope.value, gradient.value).values())
    if x.exact and slope.exact and gradient.exact:
        return results
    size = np.abs(gradient.value) + gradient.error
    # Near zero a kernel may take the other branch.
    jump = (np.abs(x.value) <= x.error) * np.abs(1 - slope.value)
    of_source = gradient.error * np.maximum(np.abs(slope.value), 1) + size * (slope.error + jump)
    of_slope = errors_of(gradient) * np.abs(x.value) + size * x.error
    of_slope = of_slope.sum(reduced_axes(x.shape, slope.shape), keepdims=True)
    return [widened(results[0], of_source), widened(results[1], of_slope)]


def quantization(node: Node, x: Bounded, *given: Bounded) -> Bounded:
    scales, *zero_points = (
        factors.moved(lambda values: spread(values, x.shape))
        for factors in _factors(node, x, given)
    )
    if "Dequantize" in node.op.kind:
        for zero_point in zero_points:
            x = _less_zero_point(x, zero_point)
        return x * scales
    x = x / scales
    for zero_point in zero_points:
        x = x + zero_point
    return x


def _less_zero_point(x: Bounded, zero_point: Bounded) -> Bounded:
    if x.exact and zero_point.exact:  # small integers, whose difference f32 holds
        return Bounded(x.value - zero_point.value)
    return x - zero_point


def _factors(node: Node, x: Bounded, given: tuple[Bounded, ...]) -> list[Bounded]:
    """The scales and any zero points, each with the rank of `x`."""
    op, source = node.op, node.op.inputs[0]
    if given:
        # A slice has whole groups, or else lies within the only one.
        whole = scale_dims(op, node.graph.dims(source))
        sizes = zip(whole, x.shape, node.graph.dims(source), strict=True)
        dims = tuple(count * part // size if count > 1 else count for count, part, size in sizes)
        ones = (1,) * len(dims)
        return [reshaped(each, ones if each.value.size == 1 else dims) for each in given]
    dims, factors = scale_dims(op, node.graph.dims(source)), []
    lists = [op["scales"], op["zps"]] if any(op["zps"]) else [op["scales"]]
    for numbers in lists:
        shape = dims if len(numbers) > 1 else (1,) * len(dims)
        values = np.array(numbers, np.float32).reshape(shape)
        parts = zip(values.shape, node.region(source), strict=True)
        factors.append(Bounded(values[tuple(part if n > 1 else slice(1) for n, part in parts)]))
    return factors
