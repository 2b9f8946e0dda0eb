"""Data for the operands of a graph's matrix products and convolutions."""

from collections.abc import Collection
from math import inf, prod, sqrt
from typing import NamedTuple

from benchpy.drivers.common.graph.constraints import Constraint, root_mean_square
from benchpy.drivers.common.graph.input_fills import InputFills, converts
from benchpy.drivers.common.graph.recipes import ValuesWanted, power_of_two
from benchpy.model.dtypes import is_integer
from benchpy.model.graph.kinds import MOVES, PRODUCTS, Family
from benchpy.model.graph.shapes import matrix_orders
from benchpy.model.graph.structure import Graph, Op
from benchpy.model.graph.windows import OPERANDS, operand_order
from benchpy.model.shapes import Dims

FEW_TERMS = 24  # that are not zero, in a sum of inexact terms


class _Operand(NamedTuple):
    tensor: int
    summed: Dims  # the axes along which the sums run
    others: Dims


def fill_product(fills: InputFills, op: Op, after_softmax: Collection[int]) -> float:
    """Fills the op's open inputs, and gives the size of its result."""
    graph, constraint = fills.graph, fills.constraints[op.outputs[0]]
    # The second operand adapts to the first, unless only the first is still open.
    given, adapted = _operands(graph, op)
    if not fills.is_open(adapted.tensor):
        given, adapted = adapted, given
    is_even = _stored_type(graph, given.tensor) == "s8" and adapted.tensor == op.inputs[1]
    request = ValuesWanted(constraint.size, summed=adapted.summed, is_even=is_even)
    if constraint.is_logit and op.family is Family.MATMUL and adapted.tensor == op.inputs[1]:
        keys = matrix_orders(op, *map(graph.dims, op.inputs[:2]))[1][-1:]
        request = request._replace(doubles_ends_of=keys)
    if given.tensor in after_softmax:  # a weighted mean of values of one sign cannot cancel
        size = fills.draw(adapted.tensor, request._replace(signs_by=adapted.others))
    else:
        terms = max(prod(graph.dims(adapted.tensor)[axis] for axis in adapted.summed), 1)
        _fill_first(fills, given, adapted, terms, constraint)
        size = _fill_second(fills, given, adapted, terms, constraint, request)
    for bias in op.inputs[2:]:
        fills.draw(bias, ValuesWanted(fills.size_of_addend(bias, size / 2), levels=15))
    return size


def _is_hidden_layer(constraint: Constraint) -> bool:
    return constraint.meets_product and not constraint.is_logit


def _fill_first(
    fills: InputFills, first: _Operand, second: _Operand, terms: int, constraint: Constraint
) -> None:
    """Fills one operand in fine steps, which show dropped digits and still keep sums exact."""
    graph, size = fills.graph, inf
    if _has_fixed_scales(graph, first.tensor) and constraint.size < inf:
        # Both operands then get about equally many steps.
        own, other = _unit(graph, first.tensor), _unit(graph, second.tensor)
        size = own * sqrt(constraint.size / (own * other * sqrt(terms)))
    levels = max(2**24 // (8 * terms), 2)
    signs_by = first.summed if _is_hidden_layer(constraint) else None
    fills.draw(first.tensor, ValuesWanted(size, levels, summed=first.summed, signs_by=signs_by))


def _fill_second(
    fills: InputFills,
    first: _Operand,
    second: _Operand,
    terms: int,
    constraint: Constraint,
    request: ValuesWanted,
) -> float:
    """Fills the other operand, and gives the result's size.

    It is dense where the sums are exact, and else has few terms.
    """
    graph, is_drawn = fills.graph, first.tensor in fills.drawn
    is_dense = is_drawn and not any(_has_rough_scales(graph, t.tensor) for t in (first, second))
    if second.tensor in fills.alternating:  # all terms of a sum then have one sign
        request, is_dense = request._replace(signs_by=second.summed), False
    elif not is_drawn:
        request = request._replace(signs_by=second.others)
    elif _is_hidden_layer(constraint) and not constraint.meets_activation:
        # With the first operand's signs, the result is positive, and the next sums do not cancel.
        request, is_dense = request._replace(signs_by=second.summed), False
    elif _is_hidden_layer(constraint) and len(second.others) == 1:
        request = request._replace(opens_ends_of=second.others[0])
    kept = terms if is_dense else min(terms, FEW_TERMS)
    growth = fills.size(first.tensor) * (sqrt(kept) if request.signs_by is None else kept)
    wanted, levels = constraint.size / growth, 3 if is_drawn else 15
    if _has_fixed_scales(graph, second.tensor):  # below one step, only zeros make a sum smaller
        least = _unit(graph, second.tensor) * (2 if request.is_even else 1)
        thinned = max(kept * min(wanted / least, 1) ** 2, min(kept, 3))
        growth, kept, levels = growth * sqrt(thinned / kept), round(thinned), 15
    elif constraint.size == inf:
        wanted = (4 if is_drawn else 1) / growth
    request = request._replace(size=wanted, levels=levels, density=kept / terms)
    return growth * fills.draw(second.tensor, request)


def _operands(graph: Graph, op: Op) -> list[_Operand]:
    operands = []
    for tensor, summed in zip(op.inputs, _summed_axes(graph, op), strict=False):
        others = tuple(axis for axis in range(len(graph.dims(tensor))) if axis not in summed)
        operands.append(_Operand(tensor, summed, others))
    return operands


def _summed_axes(graph: Graph, op: Op) -> tuple[Dims, Dims]:
    a, b = (graph.dims(tensor) for tensor in op.inputs[:2])
    if op.family is Family.MATMUL:
        left, right = matrix_orders(op, a, b)
        return (left[-1],), (right[max(len(b) - 2, 0)],)
    first, second, _ = OPERANDS[op.kind]
    left, right = operand_order(op, first, len(a)), operand_order(op, second, len(b))
    if second != "weights":
        return (left[0], *left[2:]), (right[0], *right[2:])
    return left[1:2], (right[1 if first == "source" else 0], *right[2:])


def _dequantization(graph: Graph, tensor: int) -> Op | None:
    """The op that a tensor's values come from, if they were quantized."""
    op = graph.producers.get(tensor)
    if op and op.family in MOVES:
        return _dequantization(graph, op.inputs[0])
    return op if op and "Dequantize" in op.kind else None


def meets_s8_source(graph: Graph, tensor: int) -> bool:
    """Whether it becomes weights that kernels without VNNI halve."""
    for op in graph.consumers[tensor]:
        if op.family in PRODUCTS and tensor == op.inputs[1]:
            return _stored_type(graph, op.inputs[0]) == "s8"
        if converts(op) and meets_s8_source(graph, op.outputs[0]):
            return True
    return False


def _stored_type(graph: Graph, tensor: int) -> str:
    op = _dequantization(graph, tensor)
    return graph.storage_type(op.inputs[0] if op else tensor)


def _has_fixed_scales(graph: Graph, tensor: int) -> bool:
    op = _dequantization(graph, tensor)
    return op is not None and op.kind == "Dequantize" and is_integer(_stored_type(graph, tensor))


def _unit(graph: Graph, tensor: int) -> float:
    """The size of one step of a tensor whose scales are fixed."""
    op = _dequantization(graph, tensor)
    return root_mean_square(op["scales"]) if op and op.has("scales") else 1.0


def _has_rough_scales(graph: Graph, tensor: int) -> bool:
    """Whether its scales have so many digits that a narrow type would round its values."""
    op = _dequantization(graph, tensor)
    if op is None or not op.has("scales") or graph.storage_type(tensor) == "f32":
        return False
    # A scale with few digits is a whole number of sixteenths of its power of two.
    steps = (scale / power_of_two(abs(scale)) * 16 for scale in set(op["scales"]))
    return not all(each.is_integer() for each in steps)
