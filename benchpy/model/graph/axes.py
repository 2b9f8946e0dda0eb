"""Which axes of a graph's tensors belong together.

The batch of an attention is one axis that runs through all its tensors. Slices are cut along such
axes, and the fuzzer draws a size for each.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from math import gcd, prod
from typing import NamedTuple

from benchpy.model.graph.kinds import Family
from benchpy.model.graph.shapes import (
    matrix_orders,
    normalization_roles,
    normalized_axes,
    operand_dims,
    permutation,
    reduced_axes,
    scale_dims,
)
from benchpy.model.graph.structure import Graph, Op, axis_of, channel_axis
from benchpy.model.graph.windows import OPERANDS, operand_order

Place = tuple[int, int]  # a tensor and one of its axes


class Freedom(IntEnum):
    """What can be done with an axis. The least of all its ops holds."""

    FIXED = 0  # attributes depend on its size
    WHOLE = 1  # it can have any size, but each result needs all of it
    SUMMED = 2  # the results of its parts add up
    PARALLEL = 3  # each part gives a part of the results


class Axis(NamedTuple):
    """One axis that runs through several tensors.

    Its sizes may differ by whole factors, as those of a tensor and its groups' scales do.
    """

    places: Sequence[Place]
    freedom: Freedom

    def parts(self, graph: Graph) -> int:
        """The most equal parts that it has in all its tensors."""
        return gcd(*(graph.dims(tensor)[axis] for tensor, axis in self.places))


def axes_of_op(graph: Graph, op: Op) -> list[Axis]:
    """The axes of an op, which hold each of its places. An axis that is broadcast stands alone."""
    axes = []
    for places, freedom in _LINKS[op.family](graph, op):
        longer = [(tensor, axis) for tensor, axis in places if graph.dims(tensor)[axis] != 1]
        axes.append(Axis(longer or places, freedom))
    linked = {place for axis in axes for place in axis.places}
    for tensor in dict.fromkeys((*op.inputs, *op.outputs)):
        for axis, size in enumerate(graph.dims(tensor)):
            if (tensor, axis) not in linked:
                axes.append(Axis([(tensor, axis)], Freedom.FIXED if size == 1 else Freedom.WHOLE))
    return axes


def axes_of_graph(graph: Graph) -> list[Axis]:
    """The axes of all ops, joined where they share a place."""
    by_place: dict[Place, Axis] = {}
    for op in graph.ops:
        for axis in axes_of_op(graph, op):
            freedom = axis.freedom
            if freedom is Freedom.SUMMED and not _leaves_unchanged(graph, op.outputs[0]):
                freedom = Freedom.WHOLE
            parts = [Axis(axis.places, freedom)]
            parts += [by_place[place] for place in axis.places if place in by_place]
            places = sorted({place for part in parts for place in part.places})
            by_place |= dict.fromkeys(places, Axis(places, min(part.freedom for part in parts)))
    return list({axis.places[0]: axis for axis in by_place.values()}.values())


def _leaves_unchanged(graph: Graph, tensor: int) -> bool:
    """Whether a tensor leaves the graph as it is, so that it may be computed in parts."""
    return all(
        op.family in (Family.COPY, Family.END)
        and all(_leaves_unchanged(graph, t) for t in op.outputs)
        for op in graph.consumers[tensor]
    )


def _aligned(graph: Graph, tensors: Sequence[int], skipped: int = 0) -> list[list[Place]]:
    """The places that broadcast against each other, but for the last `skipped` axes of each."""
    ranks = {tensor: len(graph.dims(tensor)) for tensor in tensors}
    return [
        [(tensor, rank - back) for tensor, rank in ranks.items() if rank >= back]
        for back in range(max(ranks.values()), skipped, -1)
    ]


def _pointwise(graph: Graph, op: Op) -> Iterator[Axis]:
    for places in _aligned(graph, (*op.inputs, *op.outputs)):
        yield Axis(places, Freedom.PARALLEL)


def _followers(graph: Graph, tensors: Sequence[int], seen_as: Sequence[int]) -> list[list[Place]]:
    """For each axis of a source, the places of tensors that meet it in the shape `seen_as`."""
    long_axes = [axis for axis, size in enumerate(seen_as) if size != 1]
    places: list[list[Place]] = [[] for _ in seen_as]
    for tensor in tensors:
        own = [axis for axis, size in enumerate(graph.dims(tensor)) if size != 1]
        if [graph.dims(tensor)[axis] for axis in own] == [seen_as[axis] for axis in long_axes]:
            for source_axis, own_axis in zip(long_axes, own, strict=True):
                places[source_axis].append((tensor, own_axis))
    return places


def _by_channel(graph: Graph, op: Op) -> Iterator[Axis]:
    source, operand, *gradient = op.inputs
    seen_as = operand_dims(op, graph.dims(source), graph.dims(operand))
    for axis, places in enumerate(_followers(graph, (operand, *op.outputs[1:]), seen_as)):
        own = [(tensor, axis) for tensor in (source, *gradient, op.outputs[0])]
        yield Axis(own + places, Freedom.WHOLE if gradient and not places else Freedom.PARALLEL)


def _bias_gradient(graph: Graph, op: Op) -> Iterator[Axis]:
    channel = channel_axis(op, len(graph.dims(op.inputs[0])))
    yield Axis([(op.inputs[0], channel), (op.outputs[0], 0)], Freedom.PARALLEL)


def _quantization(graph: Graph, op: Op) -> Iterator[Axis]:
    source, *factors = op.inputs
    seen_as = scale_dims(op, graph.dims(source))
    is_flat = len(seen_as) > 1 and any(
        len(graph.dims(factor)) != len(seen_as) and prod(graph.dims(factor)) > 1
        for factor in factors
    )
    freedom = Freedom.FIXED if is_flat and op["qtype"] == "per_group" else Freedom.PARALLEL
    for axis, places in enumerate(_followers(graph, factors, seen_as)):
        yield Axis([(source, axis), (op.outputs[0], axis), *places], freedom)


def _matmul(graph: Graph, op: Op) -> Iterator[Axis]:
    (a, b, *bias), (result,) = op.inputs, op.outputs
    left, right = matrix_orders(op, graph.dims(a), graph.dims(b))
    inner = [(a, left[-1]), (b, right[max(len(right) - 2, 0)])]
    if len(left) < 2 or len(right) < 2:
        yield Axis(inner, Freedom.WHOLE)
        return
    yield Axis(inner, Freedom.WHOLE if bias else Freedom.SUMMED)
    *_, rows, columns = _aligned(graph, (*bias, result))
    for places in _aligned(graph, (a, b, *bias, result), skipped=2):
        yield Axis(places, Freedom.PARALLEL)
    yield Axis([(a, left[-2]), *rows], Freedom.PARALLEL)
    yield Axis([(b, right[-1]), *columns], Freedom.PARALLEL)


def _convolution(graph: Graph, op: Op) -> Iterator[Axis]:
    tensors = dict(zip(OPERANDS[op.kind], (*op.inputs[:2], *op.outputs), strict=True))
    rank, (output,) = len(graph.dims(op.inputs[0])), op.outputs

    def place(operand: str, position: int) -> Place:
        return tensors[operand], operand_order(op, operand, rank)[position]

    batch = [place("source", 0), place("result", 0)]
    for places in (
        batch,
        [place("source", 1), place("weights", 1)],
        [place("result", 1), place("weights", 0)],
    ):
        is_kept = any(tensor == output for tensor, _ in places)
        if is_kept and places is not batch and len(op.inputs) > 2:
            places.append((op.inputs[2], len(graph.dims(op.inputs[2])) - 1))
        if op["groups"] > 1 and places is not batch:
            yield Axis(places, Freedom.FIXED)
        elif is_kept:
            yield Axis(places, Freedom.PARALLEL)
        else:
            yield Axis(places, Freedom.SUMMED if places is batch else Freedom.WHOLE)
    for position in range(2, rank):
        yield Axis([place("weights", position)], Freedom.FIXED)
        if op.is_backward:
            yield from (Axis([place(name, position)], Freedom.FIXED) for name in tensors)


def _spatial(graph: Graph, op: Op) -> Iterator[Axis]:
    tensors, rank = (*op.inputs, *op.outputs), len(graph.dims(op.inputs[0]))
    for axis in range(rank):
        if axis in (0, channel_axis(op, rank)):
            yield Axis([(tensor, axis) for tensor in tensors], Freedom.PARALLEL)
        elif op.is_backward:
            yield from (Axis([(tensor, axis)], Freedom.FIXED) for tensor in tensors)


def _normalization(graph: Graph, op: Op) -> Iterator[Axis]:
    source = graph.dims(op.inputs[0])
    summed = normalized_axes(op, len(source))
    input_roles, output_roles = normalization_roles(op)
    roles = list(zip((*input_roles, *output_roles), (*op.inputs, *op.outputs), strict=True))
    data = [tensor for role, tensor in roles if role.endswith(("src", "dst"))]
    statistics = [tensor for role, tensor in roles if role.endswith(("mean", "variance"))]
    parameters = [tensor for role, tensor in roles if role.endswith(("scale", "shift"))]
    by_layer = op.has("begin_norm_axis")
    parameter_axes = summed if by_layer else (channel_axis(op, len(source)),)
    parameter_shape = [size if axis in parameter_axes else 1 for axis, size in enumerate(source)]
    statistics_shape = [1 if axis in summed else size for axis, size in enumerate(source)]
    followers = _followers(graph, parameters, parameter_shape)
    if op.kind == "GroupNorm":
        followers[0] += [(tensor, 0) for tensor in statistics]
    else:
        for axis, places in enumerate(_followers(graph, statistics, statistics_shape)):
            followers[axis] += places
    linked = {tensor for places in followers for tensor, _ in places}
    # A flat vector may stand for several axes, and then cannot be cut with any one of them.
    is_regular = all(t in linked or prod(graph.dims(t)) == 1 for t in (*statistics, *parameters))
    sums_over_rows = by_layer and "diff_scale" in output_roles
    for axis, places in enumerate(followers):
        freedom = Freedom.WHOLE if axis in summed or sums_over_rows else Freedom.PARALLEL
        if not is_regular or (op.kind == "GroupNorm" and axis in parameter_axes):
            freedom = Freedom.FIXED
        yield Axis([*((tensor, axis) for tensor in data), *places], freedom)


def _softmax(graph: Graph, op: Op) -> Iterator[Axis]:
    summed = axis_of(op["axis"], len(graph.dims(op.inputs[0])))
    for axis, places in enumerate(_aligned(graph, (*op.inputs, *op.outputs))):
        yield Axis(places, Freedom.WHOLE if axis == summed else Freedom.PARALLEL)


def _reduction(graph: Graph, op: Op) -> Iterator[Axis]:
    rank = len(graph.dims(op.inputs[0]))
    kept = [axis for axis in range(rank) if axis not in reduced_axes(op, rank)]
    for position, axis in enumerate(kept):
        result = op.outputs[0], axis if op["keep_dims"] else position
        yield Axis([(op.inputs[0], axis), result], Freedom.PARALLEL)


def _concat(graph: Graph, op: Op) -> Iterator[Axis]:
    joined = axis_of(op["axis"], len(graph.dims(op.inputs[0])))
    for axis, places in enumerate(_aligned(graph, (*op.inputs, *op.outputs))):
        if axis != joined:
            yield Axis(places, Freedom.PARALLEL)


def _reshape(graph: Graph, op: Op) -> Iterator[Axis]:
    """Links the axes that have equally many elements before them, as heads and groups do."""
    starts: dict[int, list[Place]] = {}
    for tensor in (*op.inputs, *op.outputs):
        dims = graph.dims(tensor)
        for axis in (axis for axis, size in enumerate(dims) if size != 1):
            starts.setdefault(prod(dims[:axis]), []).append((tensor, axis))
    for places in starts.values():
        sizes = sorted(graph.dims(tensor)[axis] for tensor, axis in places)
        if len(sizes) == 2 and sizes[0] and sizes[1] % sizes[0] == 0:
            yield Axis(places, Freedom.PARALLEL)
        else:
            yield from (Axis([place], Freedom.FIXED) for place in places)


def _transpose(graph: Graph, op: Op) -> Iterator[Axis]:
    for position, axis in enumerate(permutation(op, len(graph.dims(op.inputs[0])))):
        yield Axis([(op.inputs[0], axis), (op.outputs[0], position)], Freedom.PARALLEL)


_LINKS: dict[Family, Callable[[Graph, Op], Iterator[Axis]]] = {
    Family.UNARY: _pointwise,
    Family.UNARY_GRADIENT: _pointwise,
    Family.BINARY: _pointwise,
    Family.SELECT: _pointwise,
    Family.COPY: _pointwise,
    Family.INDEX: _pointwise,
    Family.DROPOUT: _pointwise,
    Family.END: _pointwise,
    Family.BY_CHANNEL: _by_channel,
    Family.PRELU_GRADIENT: _by_channel,
    Family.BIAS_GRADIENT: _bias_gradient,
    Family.QUANTIZATION: _quantization,
    Family.MATMUL: _matmul,
    Family.CONVOLUTION: _convolution,
    Family.POOL: _spatial,
    Family.INTERPOLATION: _spatial,
    Family.NORMALIZATION: _normalization,
    Family.SOFTMAX: _softmax,
    Family.REDUCTION: _reduction,
    Family.CONCAT: _concat,
    Family.RESHAPE: _reshape,
    Family.TRANSPOSE: _transpose,
}
