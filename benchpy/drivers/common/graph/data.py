"""Data for a graph's inputs, which suits the role that each one has.

Ops choose their inputs in order, each knowing the size of the operands that are already decided
and what the later ops need. The aims are that logits and activations stay where their functions
curve, that quantized results do not saturate, and that no long sum of inexact terms cancels.
"""

from math import inf, log, prod, sqrt

from benchpy.drivers.common.graph import recipes
from benchpy.drivers.common.graph.constraints import QUANTIZED_SIZE, root_mean_square
from benchpy.drivers.common.graph.input_fills import InputFill, InputFills, converts
from benchpy.drivers.common.graph.narrow_layers import RECTIFIERS
from benchpy.drivers.common.graph.product_fills import FEW_TERMS, fill_product, meets_s8_source
from benchpy.drivers.common.graph.recipes import Mask, ValuesWanted, power_of_two
from benchpy.model.dtypes import is_integer
from benchpy.model.fills import Integers, OneOf, Shaped
from benchpy.model.graph.kinds import PRODUCTS, Family
from benchpy.model.graph.shapes import normalization_roles, reduced_axes
from benchpy.model.graph.structure import Graph, Op

_MANY_TERMS = 4096
_DROPOUT = (20_251, 4_099, 0.25)  # seed, offset and probability
_RESULT_RANGES = {  # of the functions whose gradients can be taken from their results
    "SigmoidBackward": Integers(1, 63, 1 / 64),
    "TanhBackward": Integers(-63, 63, 1 / 64),
    "ReLUBackward": Integers(0, 63, 1 / 16, density=0.5),
    "SoftMaxBackward": Integers(1, 63, 1 / 256),
    "LogSoftmaxBackward": Integers(-63, -1, 1 / 16),
}


def input_fills(graph: Graph) -> dict[int, InputFill]:
    fills = InputFills(graph)
    after_softmax: set[int] = set()  # its results, and what is made of them before a product
    for tensor in graph.inputs:
        if (value := graph.tensors[tensor].value) is not None:
            fills.set(tensor, OneOf((value,)), abs(value), is_data=False)
    for op in graph.ops:
        if converts(op) and fills.is_open(op.inputs[0]):
            continue
        if op.family in PRODUCTS:
            size = fill_product(fills, op, after_softmax)
        else:
            size = _fill_by_role(fills, op)
            if op.kind in ("SoftMax", "Exp") or after_softmax.intersection(op.inputs):
                after_softmax.update(op.outputs[:1])
        for tensor in op.inputs:
            fills.fill_as_needed(tensor)
        fills.sizes |= dict.fromkeys(op.outputs, min(max(size, 1e-20), 1e20))
    for tensor in graph.tensors:
        fills.fill_as_needed(tensor)
    return {tensor: fills.fills[tensor] for tensor in graph.inputs}


def _fill_by_role(fills: InputFills, op: Op) -> float:
    """Fills the op's open inputs that have a role, and gives the size of its result."""
    if op.kind in ("Multiply", "Divide"):
        return _for_factors(fills, op)
    if op.family is Family.BINARY or op.kind == "BiasAdd":
        return _for_terms(fills, op)
    if op.family is Family.SELECT:
        return _for_select(fills, op)
    if op.family is Family.NORMALIZATION:
        return _for_normalization(fills, op)
    if op.family is Family.REDUCTION:
        return _for_reduction(fills, op)
    if op.family is Family.QUANTIZATION:
        return _for_quantization(fills, op)
    return _for_other_ops(fills, op)


def _for_other_ops(fills: InputFills, op: Op) -> float:
    first = op.inputs[0]
    if op.family is Family.DROPOUT:
        for tensor, value in zip(op.inputs[1:], _DROPOUT, strict=True):
            fills.set(tensor, recipes.scalar(value), is_data=False)
    elif op.family in (Family.BY_CHANNEL, Family.PRELU_GRADIENT):
        fills.draw(op.inputs[1], ValuesWanted(0.5, levels=7))
    elif op.kind in _RESULT_RANGES and (op.family is Family.SOFTMAX or op["use_dst"]):
        result = op.inputs[1] if op.family is Family.SOFTMAX else first
        fills.set(result, _RESULT_RANGES[op.kind], is_data=False)
    size = fills.fill_as_needed(first, is_lopsided=op.kind == "AvgPool")
    if op.kind == "SoftMax":
        return 1 / sqrt(8 * max(fills.graph.dims(first)[op["axis"]], 1))
    if op.kind in RECTIFIERS and first in fills.alternating:
        return size / 2  # every other term of the next sum is 0
    sizes = {"Square": size**2, "Sqrt": sqrt(size), "Sigmoid": 0.5, "Tanh": 0.8}
    return sizes.get(op.kind, size)


def _for_factors(fills: InputFills, op: Op) -> float:
    constraint, (main, factor) = fills.constraints[op.outputs[0]], op.inputs
    if op.kind == "Multiply" and fills.is_open(main) and not fills.is_open(factor):
        main, factor = factor, main
    is_first, size = fills.is_open(main), fills.fill_as_needed(main)
    wanted = constraint.size / size if constraint.size < inf else 1
    if op.kind == "Divide":
        wanted = 1 / wanted
    if prod(fills.graph.dims(factor)) == 1:
        value = 1.5 * power_of_two(wanted / 1.5)
        fills.set(factor, recipes.scalar(value), value, is_data=False)
    elif is_first and op.kind == "Multiply":
        fills.fill_as_needed(factor, wanted)
    else:
        is_positive = constraint.is_positive or constraint.is_logit or factor in fills.alternating
        drawn = recipes.factors(wanted, is_positive)
        fills.set(factor, drawn.fill, drawn.size)
    return size / fills.size(factor) if op.kind == "Divide" else size * fills.size(factor)


def _for_terms(fills: InputFills, op: Op) -> float:
    graph, (main, other) = fills.graph, op.inputs
    if fills.is_open(main) and not fills.is_open(other):
        main, other = other, main
    is_computed, size = not fills.is_open(main), fills.fill_as_needed(main)
    dims, own = graph.dims(op.outputs[0]), graph.dims(other)
    constraint = fills.constraints[op.outputs[0]]
    is_logit = is_computed and constraint.can_be_masked and len(dims) > 1
    if is_integer(graph.storage_type(other)) and prod(own) == 1 and len(dims) > 1:
        # A causal mask aligned to the bottom right adds the keys, and takes away the queries.
        length = dims[-1] if op.kind == "Add" else dims[-2]
        fills.set(other, recipes.scalar(length), is_data=False)
    elif is_logit and op.kind == "Add" and own[-1:] == dims[-1:]:
        mask = Mask(hidden=-inf, shown=None, hides_a_row=not constraint.needs_a_key)
        fills.set(other, Shaped(Integers(-4, 4, 0.25), mask), is_data=False)
    elif is_logit and op.kind == "Subtract" and own[-1:] == (1,):
        # What the forward pass would have kept: the logarithm of the sum of the powers.
        center = round(log(max(dims[-1], 1)) + 2)
        fills.set(other, Integers(-4, 4, 0.25, center=center), is_data=False)
    usual = size / 2 if op.kind == "Add" and is_computed else size
    fills.fill_as_needed(other, fills.size_of_addend(other, usual))
    return size


def _for_select(fills: InputFills, op: Op) -> float:
    condition, *branches = op.inputs
    scalars = [t for t in branches if fills.is_open(t) and prod(fills.graph.dims(t)) == 1]
    constraint = fills.constraints[op.outputs[0]]
    if len(scalars) == 1 and constraint.can_be_masked:
        hidden = 1.0 if scalars[0] == branches[0] else 0.0  # the condition that picks the scalar
        mask = Mask(hidden, shown=1 - hidden, hides_a_row=not constraint.needs_a_key)
        fills.set(condition, Shaped(Integers(0, 1), mask), is_data=False)
        fills.set(scalars[0], recipes.scalar(-inf), size=0, is_data=False)
    branches.sort(key=fills.is_open)
    size = fills.fill_as_needed(branches[0])
    return max(size, fills.fill_as_needed(branches[1], size or inf))


def _for_normalization(fills: InputFills, op: Op) -> float:
    constraint = fills.constraints[op.outputs[0]]
    size = fills.fill_as_needed(op.inputs[0], is_lopsided=True)
    result = 1.0 if constraint.size == inf else min(constraint.size, 32)
    for role, tensor in zip(normalization_roles(op)[0], op.inputs, strict=True):
        if role == "variance":
            step = power_of_two(size**2 / 8)
            fills.set(tensor, Integers(2, 15, step), is_data=False)
        elif role == "diff_dst":
            # The bounds of the parameters' gradients grow with the terms that are not zero.
            rows = prod(fills.graph.dims(tensor)) / max(prod(fills.graph.dims(op.outputs[-1])), 1)
            fills.draw(tensor, ValuesWanted(density=max(_MANY_TERMS / max(rows, 1), 1 / 16)))
        elif role == "scale":
            fills.draw(tensor, ValuesWanted(result, levels=15))
        elif role in ("mean", "shift"):
            usual = size / 4 if role == "mean" else result
            fills.draw(tensor, ValuesWanted(fills.size_of_addend(tensor, usual), levels=15))
    return result


def _for_reduction(fills: InputFills, op: Op) -> float:
    source, dims = op.inputs[0], fills.graph.dims(op.inputs[0])
    axes, constraint = reduced_axes(op, len(dims)), fills.constraints[op.outputs[0]]
    terms = max(prod(dims[axis] for axis in axes), 1)
    if op.kind == "ReduceProd":
        near_one = Integers(-1, 1, 0.25, density=min(FEW_TERMS / terms, 1), center=1)
        fills.set(source, near_one, is_data=False)
        return 1
    growth = {"ReduceL1": terms, "ReduceL2": sqrt(terms), "ReduceSum": sqrt(terms)}
    factor = growth.get(op.kind, 1 / sqrt(terms) if op.kind == "ReduceMean" else 1)
    levels = max(2**24 // terms, 1)
    if op.kind == "ReduceL2":
        levels = max(int(sqrt(levels)), 1)
    signs_by = () if constraint.is_positive else None
    request = ValuesWanted(constraint.size / factor, levels, summed=axes, signs_by=signs_by)
    return factor * fills.draw(source, request)


def _for_quantization(fills: InputFills, op: Op) -> float:
    source, *factors = op.inputs
    if op.kind == "Quantize" and meets_s8_source(fills.graph, op.outputs[0]):
        inner = prod(fills.graph.dims(source)[op["axis"] :][1:])
        size = QUANTIZED_SIZE * root_mean_square(op["scales"])
        fills.set(source, recipes.even_steps(op["scales"], inner), size)
    size, dequantizes = fills.fill_as_needed(source), "Dequantize" in op.kind
    if not factors:
        unit = root_mean_square(op["scales"])
        return size * unit if dequantizes else size / unit
    scales = recipes.scales(1 / size if dequantizes else size / QUANTIZED_SIZE)
    fills.set(factors[0], scales.fill, scales.size, is_data=False)
    for zero_points in factors[1:]:
        fills.set(zero_points, Integers(1, 7), is_data=False)
    return size * fills.size(factors[0]) if dequantizes else size / fills.size(factors[0])
