"""The fills of a graph's inputs, while they are being chosen."""

from math import inf, prod
from typing import NamedTuple

from benchpy.drivers.common.graph import recipes
from benchpy.drivers.common.graph.constraints import constraints, root_mean_square
from benchpy.drivers.common.graph.narrow_layers import alternating_axes
from benchpy.drivers.common.graph.recipes import Drawn, ValuesWanted, ZeroPoints
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.fills import Fill, Integers
from benchpy.model.graph.axes import axes_of_op
from benchpy.model.graph.kinds import MOVES, Family
from benchpy.model.graph.shapes import scale_dims
from benchpy.model.graph.structure import BOOLEAN, Graph, Op
from benchpy.model.shapes import Dims


class InputFill(NamedTuple):
    fill: Fill
    is_data: bool  # false where other values would change the problem, as with scales and masks


def converts(op: Op) -> bool:
    """Whether an op hands on its first input's values, so that later ops can choose them."""
    return op.family in MOVES or "Dequantize" in op.kind


class InputFills:
    """The fills so far. An input is open until an op asks for its values."""

    def __init__(self, graph: Graph):
        self.graph, self.constraints = graph, constraints(graph)
        self.alternating = alternating_axes(graph)
        for tensor in self.alternating:  # their sizes are much alike, so all could saturate at once
            self.constraints[tensor] = self.constraints[tensor]._replace(
                size=self.constraints[tensor].size / 2
            )
        self.fills: dict[int, InputFill] = {}
        self.sizes: dict[int, float] = {}  # the root mean square of each tensor that is decided
        self.drawn: set[int] = set()  # those whose values are multiples of one step

    def is_open(self, tensor: int) -> bool:
        """Whether it is an input without a fill yet, or such an input after conversions."""
        if tensor in self.sizes:
            return False
        op = self.graph.producers.get(tensor)
        return op is None or self.is_open(op.inputs[0])

    def size(self, tensor: int) -> float:
        op = self.graph.producers.get(tensor)
        return self.sizes[tensor] if tensor in self.sizes or not op else self.size(op.inputs[0])

    def size_of_addend(self, tensor: int, usual: float) -> float:
        """A bias must not outweigh the rows whose alternating signs are opposite to its own."""
        return usual / 8 if tensor in self.alternating else usual

    def set(self, tensor: int, fill: Fill, size: float = 1, is_data: bool = True) -> None:
        """Gives an open tensor this very fill, unless it is quantized."""
        op = self.graph.producers.get(tensor)
        if not self.is_open(tensor):
            return
        if op is None:
            self.fills[tensor], self.sizes[tensor] = InputFill(fill, is_data), size
        elif op.family in MOVES:
            self.set(op.inputs[0], fill, size, is_data)
        else:
            self.draw(tensor, ValuesWanted(size))

    def fill_as_needed(self, tensor: int, size: float = inf, is_lopsided: bool = False) -> float:
        """Fills an open tensor as later ops need it, and gives its size."""
        constraint = self.constraints[tensor]
        size = constraint.size if size == inf else size
        signs_by = () if constraint.is_positive else None
        return self.draw(tensor, ValuesWanted(size, signs_by=signs_by, is_lopsided=is_lopsided))

    def draw(self, tensor: int, request: ValuesWanted) -> float:
        """Fills an open tensor, through the conversions that lead to it, and gives its size."""
        if self.is_open(tensor):
            if (axes := self.alternating.get(tensor)) is not None:
                signs_by = None if axes else ()
                request = request._replace(alternates=axes, signs_by=signs_by, opens_ends_of=None)
            self._drawn(tensor, request)
            self.drawn.add(tensor)
        return self.size(tensor)

    def _drawn(
        self, tensor: int, request: ValuesWanted, zero_points: ZeroPoints | None = None
    ) -> Drawn:
        graph, dtype = self.graph, self.graph.storage_type(tensor)
        op = graph.producers.get(tensor)
        if op is None:
            if graph.tensors[tensor].dtype == BOOLEAN:
                drawn = Drawn(Integers(0, 1), 1)
            elif is_integer(dtype):
                drawn = recipes.integers(request, dtype, zero_points)
            else:
                drawn = recipes.reals(request, dtype)
            self.fills[tensor] = InputFill(drawn.fill, graph.tensors[tensor].dtype != BOOLEAN)
        else:
            # The values should pass through each type on their way without being rounded.
            most = 2 ** DTYPES[dtype].digits // (1 if op.family in MOVES else 8)
            request = _before(graph, op, request._replace(levels=min(request.levels, most)))
            if op.family in MOVES:
                drawn = self._drawn(op.inputs[0], request)
            else:
                drawn = self._dequantized(op, request)
        self.sizes[tensor] = drawn.size
        return drawn

    def _dequantized(self, op: Op, request: ValuesWanted) -> Drawn:
        graph, (source, *factors) = self.graph, op.inputs
        pairs = zip(graph.dims(source), scale_dims(op, graph.dims(source)), strict=True)
        groups = tuple(size // count if count > 1 else 0 for size, count in pairs)
        if not factors:
            unit = root_mean_square(op["scales"])
            zero_points = ZeroPoints(op["zps"] or (0,), groups)
            size = request.size / unit if request.size < inf else 12
            drawn = self._drawn(source, request._replace(size=size), zero_points)
            return drawn._replace(size=drawn.size * unit)
        given = None
        if len(factors) > 1 and factors[1] not in graph.producers and self.is_open(factors[1]):
            dims = graph.dims(factors[1])
            types = graph.storage_type(source), graph.storage_type(factors[1])
            given = recipes.varied_zero_points(types, groups if prod(dims) > 1 else ())
            self.set(factors[1], recipes.fill_of_zero_points(given, dims or (1,)), is_data=False)
        drawn = self._drawn(source, request._replace(size=inf), given)
        scales = recipes.scales((request.size if request.size < inf else 1) / drawn.size)
        self.set(factors[0], scales.fill, scales.size, is_data=False)
        return Drawn(drawn.fill, drawn.size * self.size(factors[0]))


def _before(graph: Graph, op: Op, request: ValuesWanted) -> ValuesWanted:
    """A request for a conversion's result, with the axes of its source."""
    if op.family not in (Family.RESHAPE, Family.TRANSPOSE):
        return request
    pairs = (dict(axis.places) for axis in axes_of_op(graph, op))
    source = {pair[op.outputs[0]]: pair[op.inputs[0]] for pair in pairs if len(pair) == 2}

    def moved(axes: Dims) -> Dims:
        return tuple(source[axis] for axis in axes if axis in source)

    return request._replace(
        summed=moved(request.summed),
        signs_by=request.signs_by and moved(request.signs_by),
        alternates=moved(request.alternates),
        doubles_ends_of=moved(request.doubles_ends_of),
        opens_ends_of=None,
    )
