"""Other sizes for the graph of a file. They are written as --in-shapes and --op-attrs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod
from typing import Any

from benchpy.drivers.common.graph.rewriting import BATCH, IN_SHAPES, OP_ATTRS
from benchpy.drivers.graph import CaseFile, graph_of
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError
from benchpy.model.graph.axes import Axis, Freedom, Place, axes_of_graph, axes_of_op
from benchpy.model.graph.structure import Graph, memory_order
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.graph_options import NewShape
from benchpy.parsers.options import Option
from benchpy.parsers.shape_family import smaller_sizes
from benchpy.parsers.values import DIMS

SIZE_OPTIONS: tuple[Option[Any], ...] = (IN_SHAPES, OP_ATTRS)
_SHAPE_ATTRIBUTES = ("shape", "src_shape", "dst_shape", "weights_shape")  # each of the output


def graph_in_file(problem: Problem) -> Graph | None:
    """The graph of a --case, and None for any other problem. Raises `ProblemEnded`."""
    is_file = isinstance(problem.shape, CaseFile)
    return graph_of(problem.options, problem.shape) if is_file else None


def input_sizes(graph: Graph) -> list[int]:
    return [size for tensor in graph.inputs for size in graph.tensors[tensor].dims or ()]


def with_drawn_sizes(rng: EdgeRandom, problem: Problem, graph: Graph) -> Problem:
    """The problem with a new size for each free axis. Raises `InputError` if they do not fit."""
    axes = _free_axes(graph)
    drawn = zip(axes, rng.dims(len(axes)), strict=True) if axes else ()
    return _resized(problem, graph, [(axis, max(size, 1)) for axis, size in drawn])


def with_smaller_sizes(problem: Problem, graph: Graph) -> Iterator[Problem]:
    for axis in _free_axes(graph):
        for parts in smaller_sizes(axis.parts(graph)):
            with suppress(InputError):
                yield _resized(problem, graph, [(axis, parts)])


def _computed_places(graph: Graph) -> set[Place]:
    """The places whose size an op works out, as a convolution does its output's height."""
    return {
        place
        for op in graph.ops
        for axis in axes_of_op(graph, op)
        for place in axis.places
        if all(tensor in op.outputs for tensor, _ in axis.places)
    }


def _free_axes(graph: Graph) -> list[Axis]:
    computed = _computed_places(graph)
    return [
        axis
        for axis in axes_of_graph(graph)
        if axis.freedom > Freedom.FIXED and axis.parts(graph) and computed.isdisjoint(axis.places)
    ]


def _resized(problem: Problem, graph: Graph, parts: list[tuple[Axis, int]]) -> Problem:
    sizes = {
        (tensor, position): graph.dims(tensor)[position] // axis.parts(graph) * count
        for axis, count in parts
        for tensor, position in axis.places
    }
    # An input that meets a computed size is broadcast at first, and gets that size afterwards.
    computed = _computed_places(graph)
    followers: dict[Place, Place] = {}
    for axis in axes_of_graph(graph):
        if axis.freedom > Freedom.FIXED and (leaders := computed.intersection(axis.places)):
            followers |= {place: min(leaders) for place in axis.places if place[0] in graph.inputs}
    first = problem.replace(_options(problem, graph, sizes | dict.fromkeys(followers, 1)))
    if not followers:
        return first
    inferred = graph_of(first.options, first.shape)
    sizes |= {place: inferred.dims(tensor)[axis] for place, (tensor, axis) in followers.items()}
    return problem.replace(_options(problem, graph, sizes))


def _tag(graph: Graph, tensor: int) -> str:
    order = memory_order(graph.dims(tensor), graph.tensors[tensor].strides)
    return "".join(chr(ord("a") + axis) for axis in order)


def _options(problem: Problem, graph: Graph, sizes: Mapping[Place, int]) -> dict[str, Any]:
    def dims_of(tensor: int) -> Dims:
        return tuple(sizes.get((tensor, axis), old) for axis, old in enumerate(graph.dims(tensor)))

    shapes = dict(problem[IN_SHAPES])
    for tensor in graph.inputs:
        if dims_of(tensor) != graph.dims(tensor) or (problem[BATCH] and prod(dims_of(tensor)) > 1):
            tag = _tag(graph, tensor)
            is_row_major = list(tag) == sorted(tag)
            shapes[tensor] = NewShape(dims_of(tensor), tag="" if is_row_major else tag)
    for tensor in shapes.keys() & graph.outputs:
        if graph.dims(tensor):  # only its layout is kept, since its shape follows the inputs
            shapes[tensor] = NewShape(None, tag=_tag(graph, tensor))
    attributes = {op_id: dict(texts) for op_id, texts in problem[OP_ATTRS]}
    for op in graph.ops:
        for name in filter(op.has, _SHAPE_ATTRIBUTES):
            attributes.setdefault(op.id, {})[name] = DIMS.format(dims_of(op.outputs[0]))
    return {
        IN_SHAPES.name: tuple(shapes.items()),
        OP_ATTRS.name: tuple((op_id, tuple(texts.items())) for op_id, texts in attributes.items()),
        BATCH.name: 0,
    }
