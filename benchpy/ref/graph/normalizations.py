"""A graph's batch, group, layer and RMS normalizations."""

from collections.abc import Mapping
from math import prod

import numpy as np

from benchpy.model.graph.shapes import normalization_roles, normalized_axes
from benchpy.model.graph.structure import channel_axis
from benchpy.model.shapes import Dims
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise
from benchpy.ref.graph.node import Node, errors_of, reshaped, widened
from benchpy.ref.normalization import Normalization

Operands = Mapping[str, Bounded]  # by role; all broadcast against the source


def normalization(node: Node, *given: Bounded) -> list[Bounded]:
    op, shape = node.op, given[0].shape
    input_roles, output_roles = normalization_roles(op)
    summed = normalized_axes(op, len(shape))
    parameter_axes = summed if op.has("begin_norm_axis") else (channel_axis(op, len(shape)),)
    if op.kind == "GroupNorm":
        shape, summed, parameter_axes = _in_groups(shape, parameter_axes[0], op["groups"])

    def shape_of(role: str) -> Dims:
        if role in ("mean", "variance"):
            return tuple(1 if axis in summed else size for axis, size in enumerate(shape))
        if role in ("scale", "shift"):
            return tuple(size if axis in parameter_axes else 1 for axis, size in enumerate(shape))
        return shape

    operands = {"scale": Bounded(np.float32(1)), "shift": Bounded(np.float32(0))}
    for role, x in zip(input_roles, given, strict=True):
        operands[role] = reshaped(x, shape_of(role))
    formula = Normalization(summed, op["epsilon"], centred=op.kind != "RMSNorm")
    if op.is_backward:
        others = tuple(axis for axis in range(len(shape)) if axis not in parameter_axes)
        return _backward(formula, operands, others)[: len(output_roles)]
    mean, variance = operands.get("mean"), operands.get("variance")
    if op.kind != "BatchNormInference" or mean is None or variance is None:
        mean, variance = _statistics(formula, operands["src"])
    results = {
        "dst": _forward(formula, operands, mean, variance),
        "mean": mean,
        "variance": variance,
    }
    if op.has("momentum"):
        kept = Bounded(op["momentum"])
        for name in ("mean", "variance"):
            results[f"running_{name}"] = operands[name] * kept + results[name] * (1 - kept)
    return [results[role] for role in output_roles]


def _in_groups(shape: Dims, channel: int, groups: int) -> tuple[Dims, Dims, Dims]:
    """The shape with its channels split, the axes of a group, and those of the channels."""
    shape = (*shape[:channel], groups, shape[channel] // groups, *shape[channel + 1 :])
    summed = tuple(axis for axis in range(1, len(shape)) if axis != channel)
    return shape, summed, (channel, channel + 1)


def _statistics(formula: Normalization, src: Bounded) -> tuple[Bounded, Bounded]:
    mean, variance = formula.statistics(src.value)
    if src.exact:
        return mean, variance
    error = errors_of(src)
    if formula.centred:
        mean = widened(mean, error.mean(formula.axes, keepdims=True))
    # The deviation is a norm, and so moves by no more than the norm of the errors.
    reach = np.sqrt(np.square(error).mean(formula.axes, keepdims=True))
    return mean, widened(variance, reach * (2 * np.sqrt(variance.value) + reach))


def _forward(formula: Normalization, given: Operands, mean: Bounded, variance: Bounded) -> Bounded:
    src, scale, shift = given["src"], given["scale"], given["shift"]
    result = formula.forward(src.value, mean, variance, scale.value, shift.value)
    if src.exact and scale.exact and shift.exact:
        return result
    steepest = (np.maximum(variance.wide - variance.error, 0) + formula.eps) ** -0.5
    distance = np.abs(src.value - mean.value) + src.error + mean.error
    carried = (src.error * np.abs(scale.value) + distance * scale.error) * steepest + shift.error
    return widened(result, carried)


def _backward(formula: Normalization, given: Operands, others: Dims) -> list[Bounded]:
    """The three gradients. Those of the scale and the shift are summed over the axes `others`."""
    src, gradient, scale = given["src"], given["diff_dst"], given["scale"]
    mean, variance = given["mean"], given["variance"]
    statistics = mean.value, variance.value
    results = list(formula.backward(src.value, gradient, statistics, scale.value, False, others))
    if all(x.exact for x in (src, mean, variance, scale)):
        return results
    # The same formula once more, only for what the operands' errors come to.
    count = float(prod(src.shape[axis] for axis in formula.axes))
    inverse = eltwise("sqrt", variance + formula.eps).reciprocal()
    normal, scaled = (src - mean) * inverse, gradient * scale
    along, level = ((x.sum(formula.axes) / count) for x in (scaled * normal, scaled))
    results[0] = widened(results[0], ((scaled - normal * along - level) * inverse).error)
    results[1] = widened(results[1], errors_of((gradient * normal).sum(others)).squeeze(others))
    return results
