"""Data for a graph's inputs, which suits the role that each one has.

Ops choose their inputs in order, each knowing the size of the operands that are already decided
and what the later ops wish for. The aims are that logits and activations stay in their lively
range, that quantized results do not saturate, and that no long sum of inexact terms cancels.
"""

from math import inf, log, prod, sqrt
from typing import NamedTuple

from benchpy.drivers.common.graph import recipes
from benchpy.drivers.common.graph.recipes import Drawn, Mask, Request, ZeroPoints, power_of_two
from benchpy.drivers.common.graph.wishes import QUANTIZED_SIZE, root_mean_square, wishes
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.fills import Fill, Integers, OneOf, Shaped
from benchpy.model.graph.axes import axes_of_op
from benchpy.model.graph.kinds import MOVES, PRODUCTS, Family
from benchpy.model.graph.shapes import (
    matrix_orders,
    normalization_roles,
    reduced_axes,
    scale_dims,
)
from benchpy.model.graph.structure import BOOLEAN, Graph, Op
from benchpy.model.graph.windows import OPERANDS, operand_order
from benchpy.model.shapes import Dims

_FEW_TERMS = 24  # that are not zero, in a sum of inexact terms
_MANY_TERMS = 4096
_DROPOUT = (OneOf((20_251,)), OneOf((4_099,)), OneOf((0.25,)))  # seed, offset and probability
_RESULT_RANGES = {  # of the functions whose gradients can be taken from their results
    "SigmoidBackward": Integers(1, 63, 1 / 64),
    "TanhBackward": Integers(-63, 63, 1 / 64),
    "ReLUBackward": Integers(0, 63, 1 / 16, density=0.5),
    "SoftMaxBackward": Integers(1, 63, 1 / 256),
    "LogSoftmaxBackward": Integers(-63, -1, 1 / 16),
}


class InputFill(NamedTuple):
    fill: Fill
    is_data: bool  # false where other values would change the problem, as with scales and masks


def input_fills(graph: Graph) -> dict[int, InputFill]:
    return _Chooser(graph).choose()


def _converts(op: Op) -> bool:
    """Whether an op hands on its first input's values, so that later ops can choose them."""
    return op.family in MOVES or "Dequantize" in op.kind


class _Chooser:
    def __init__(self, graph: Graph):
        self.graph, self.wishes = graph, wishes(graph)
        self.fills: dict[int, InputFill] = {}
        self.sizes: dict[int, float] = {}  # the root mean square of each tensor that is decided
        self.levels: dict[int, int] = {}  # of those that are few multiples of one step
        self.weights: set[int] = set()  # the results of a softmax, and what is made of them

    def choose(self) -> dict[int, InputFill]:
        graph = self.graph
        for tensor in graph.inputs:
            if (value := graph.tensors[tensor].value) is not None:
                self.set(tensor, OneOf((value,)), abs(value), is_data=False)
        for op in graph.ops:
            if _converts(op) and self.is_open(op.inputs[0]):
                continue
            size = self.choose_for(op)
            for tensor in op.inputs:
                self.usual(tensor)
            self.sizes |= dict.fromkeys(op.outputs, min(max(size, 1e-20), 1e20))
            if op.kind in ("SoftMax", "Exp") or (
                op.family not in PRODUCTS and self.weights.intersection(op.inputs)
            ):
                self.weights.update(op.outputs[:1])
        for tensor in graph.tensors:
            self.usual(tensor)
        return {tensor: self.fills[tensor] for tensor in graph.inputs}

    def is_open(self, tensor: int) -> bool:
        """Whether it is an input without a fill yet, or such an input after conversions."""
        if tensor in self.sizes:
            return False
        op = self.graph.producers.get(tensor)
        return op is None or self.is_open(op.inputs[0])

    def size(self, tensor: int) -> float:
        op = self.graph.producers.get(tensor)
        return self.sizes[tensor] if tensor in self.sizes or not op else self.size(op.inputs[0])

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
            self.draw(tensor, Request(size))

    def usual(self, tensor: int, size: float = inf, is_lopsided: bool = False) -> float:
        """Fills an open tensor as later ops wish, and gives its size."""
        wish = self.wishes[tensor]
        size = wish.size if size == inf else size
        signs_by = () if wish.is_positive else None
        return self.draw(tensor, Request(size, signs_by=signs_by, is_lopsided=is_lopsided))

    def draw(self, tensor: int, request: Request) -> float:
        """Fills an open tensor, through the conversions that lead to it, and gives its size."""
        if self.is_open(tensor):
            drawn = self._drawn(tensor, request)
            self.sizes[tensor], self.levels[tensor] = drawn.size, drawn.levels
        return self.size(tensor)

    def _drawn(self, tensor: int, request: Request, zero_points: ZeroPoints | None = None) -> Drawn:
        graph, dtype = self.graph, self.graph.storage_type(tensor)
        op = graph.producers.get(tensor)
        if op is None:
            if graph.tensors[tensor].dtype == BOOLEAN:
                drawn = Drawn(Integers(0, 1), 1, 1)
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

    def _dequantized(self, op: Op, request: Request) -> Drawn:
        graph, (source, *factors) = self.graph, op.inputs
        pairs = zip(graph.dims(source), scale_dims(op, graph.dims(source)), strict=True)
        groups = tuple(size // count if count > 1 else 0 for size, count in pairs)
        if not factors:
            unit, zero_points = (
                root_mean_square(op["scales"]),
                ZeroPoints(op["zps"] or (0,), groups),
            )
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
        return Drawn(drawn.fill, drawn.size * self.size(factors[0]), drawn.levels * scales.levels)

    def choose_for(self, op: Op) -> float:
        """Fills the op's open inputs that have a role, and gives the size of its result."""
        first = op.inputs[0]
        if op.family in PRODUCTS:
            return self._for_product(op)
        if op.kind in ("Multiply", "Divide"):
            return self._for_factors(op)
        if op.family is Family.BINARY or op.kind == "BiasAdd":
            return self._for_terms(op)
        if op.family is Family.SELECT:
            return self._for_select(op)
        if op.family is Family.NORMALIZATION:
            return self._for_normalization(op)
        if op.family is Family.REDUCTION:
            return self._for_reduction(op)
        if op.family is Family.QUANTIZATION:
            return self._for_quantization(op)
        if op.family is Family.DROPOUT:
            for tensor, fill in zip(op.inputs[1:], _DROPOUT, strict=True):
                self.set(tensor, fill, is_data=False)
        elif op.family in (Family.BY_CHANNEL, Family.PRELU_GRADIENT):
            self.draw(op.inputs[1], Request(0.5, levels=7))
        elif op.kind in _RESULT_RANGES and (op.family is Family.SOFTMAX or op["use_dst"]):
            result = op.inputs[1] if op.family is Family.SOFTMAX else first
            self.set(result, _RESULT_RANGES[op.kind], is_data=False)
        size = self.usual(first, is_lopsided=op.family is Family.POOL and op.kind[0] == "A")
        if op.kind == "SoftMax":
            return 1 / sqrt(8 * max(self.graph.dims(first)[op["axis"]], 1))
        return {"Square": size**2, "Sqrt": sqrt(size), "Sigmoid": 0.5, "Tanh": 0.8}.get(
            op.kind, size
        )

    def _for_product(self, op: Op) -> float:
        wish = self.wishes[op.outputs[0]]
        operands = list(zip(op.inputs[:2], _summed_axes(self.graph, op), strict=True))
        if not self.is_open(op.inputs[1]):
            operands.reverse()
        (a, summed_a), (b, summed_b) = operands
        others_b = tuple(axis for axis in range(len(self.graph.dims(b))) if axis not in summed_b)
        terms = max(prod(self.graph.dims(b)[axis] for axis in summed_b), 1)
        is_even = _stored_type(self.graph, a) == "s8" and b == op.inputs[1]
        request = Request(wish.size, summed=summed_b, is_even=is_even)
        if a in self.weights:  # a weighted mean of values of one sign cannot cancel
            return self._with_bias(op, self.draw(b, request._replace(signs_by=others_b or ())))

        is_first = self.is_open(a) or a in self.levels
        is_hidden_layer = wish.meets_product and not wish.is_logit
        if self.is_open(a):
            # Fine steps in one operand show a kernel that drops digits, and sums stay exact.
            levels, size = max(2**24 // (8 * terms), 2), inf
            if _has_fixed_scales(self.graph, a) and wish.size < inf:
                units = _unit(self.graph, a), _unit(self.graph, b)
                size = units[0] * sqrt(wish.size / (units[0] * units[1] * sqrt(terms)))
            signs_by = summed_a if is_hidden_layer else None
            self.draw(a, Request(size, levels, summed=summed_a, signs_by=signs_by))
        is_exact = is_first and not any(_has_rough_scales(self.graph, t) for t in (a, b))
        if not is_first:
            request = request._replace(signs_by=others_b or ())
        elif is_hidden_layer and not wish.meets_activation:
            request, is_exact = request._replace(signs_by=summed_b), False
        kept = terms if is_exact else min(terms, _FEW_TERMS)
        growth = self.size(a) * (kept if request.signs_by is not None else sqrt(kept))
        wanted = wish.size / growth if wish.size < inf else inf
        if _has_fixed_scales(self.graph, b):  # then only zeros can make the sums smaller
            least = _unit(self.graph, b) * (2 if is_even else 1)
            thinned = max(kept * min(wanted / least, 1) ** 2, min(kept, 3))
            growth, kept = growth * sqrt(thinned / kept), round(thinned)
        elif wish.size == inf:
            wanted = (4 if is_first else 1) / growth
        if wish.is_logit and op.family is Family.MATMUL and b == op.inputs[1]:
            keys = matrix_orders(op, self.graph.dims(a), self.graph.dims(b))[1][-1:]
            request = request._replace(doubles_ends_of=keys)
        levels = 3 if is_first and not _has_fixed_scales(self.graph, b) else 15
        request = request._replace(size=wanted, levels=levels, density=kept / terms)
        return self._with_bias(op, growth * self.draw(b, request))

    def _with_bias(self, op: Op, size: float) -> float:
        for bias in op.inputs[2:]:
            self.draw(bias, Request(size / 2, levels=15))
        return size

    def _for_factors(self, op: Op) -> float:
        wish, (main, factor) = self.wishes[op.outputs[0]], op.inputs
        if op.kind == "Multiply" and self.is_open(main) and not self.is_open(factor):
            main, factor = factor, main
        is_first, size = self.is_open(main), self.usual(main)
        wanted = wish.size / size if wish.size < inf else 1
        if op.kind == "Divide":
            wanted = 1 / wanted
        if prod(self.graph.dims(factor)) == 1:
            value = 1.5 * power_of_two(wanted / 1.5)
            self.set(factor, OneOf((value,)), value, is_data=False)
        elif is_first and op.kind == "Multiply":
            self.usual(factor, wanted)
        else:
            drawn = recipes.factors(wanted, wish.is_positive or wish.is_logit)
            self.set(factor, drawn.fill, drawn.size)
        return size / self.size(factor) if op.kind == "Divide" else size * self.size(factor)

    def _for_terms(self, op: Op) -> float:
        graph, (main, other) = self.graph, op.inputs
        if self.is_open(main) and not self.is_open(other):
            main, other = other, main
        is_computed, size = not self.is_open(main), self.usual(main)
        dims, own = graph.dims(op.outputs[0]), graph.dims(other)
        is_logit = is_computed and self.wishes[op.outputs[0]].is_logit and len(dims) > 1
        if is_integer(graph.storage_type(other)) and prod(own) == 1 and len(dims) > 1:
            # A causal mask aligned to the bottom right adds the keys, and takes away the queries.
            self.set(other, OneOf((dims[-1 if op.kind == "Add" else -2],)), is_data=False)
        elif is_logit and op.kind == "Add" and own[-1:] == dims[-1:]:
            mask = Mask(-inf, None, not self.wishes[op.outputs[0]].needs_a_key)
            self.set(other, Shaped(Integers(-4, 4, 0.25), mask), is_data=False)
        elif is_logit and op.kind == "Subtract" and own[-1:] == (1,):
            # What the forward pass would have kept: the logarithm of the sum of the powers.
            center = round(log(max(dims[-1], 1)) + 2)
            self.set(other, Integers(-4, 4, 0.25, center=center), is_data=False)
        self.usual(other, size if op.kind != "Add" or not is_computed else size / 2)
        return size

    def _for_select(self, op: Op) -> float:
        condition, *branches = op.inputs
        scalars = [t for t in branches if self.is_open(t) and prod(self.graph.dims(t)) == 1]
        if len(scalars) == 1 and self.wishes[op.outputs[0]].is_logit:
            hidden = float(scalars[0] == branches[0])
            mask = Mask(hidden, 1 - hidden, not self.wishes[op.outputs[0]].needs_a_key)
            self.set(condition, Shaped(Integers(0, 1), mask), is_data=False)
            self.set(scalars[0], OneOf((-inf,)), 0, is_data=False)
        branches.sort(key=self.is_open)
        size = self.usual(branches[0])
        return max(size, self.usual(branches[1], size or inf))

    def _for_normalization(self, op: Op) -> float:
        wish = self.wishes[op.outputs[0]]
        size, result = self.usual(op.inputs[0], is_lopsided=True), min(wish.size, 32)
        result = 1.0 if wish.size == inf else result
        for role, tensor in zip(normalization_roles(op)[0], op.inputs, strict=True):
            if role == "variance":
                step = power_of_two(size**2 / 8)
                self.set(tensor, Integers(2, 15, step), is_data=False)
            elif (
                role == "diff_dst"
            ):  # the bounds of the parameters' gradients grow with their terms
                rows = prod(self.graph.dims(tensor)) / max(prod(self.graph.dims(op.outputs[-1])), 1)
                self.draw(tensor, Request(density=max(_MANY_TERMS / max(rows, 1), 1 / 16)))
            elif role in ("mean", "scale", "shift"):
                self.draw(tensor, Request(size / 4 if role == "mean" else result, levels=15))
        return result

    def _for_reduction(self, op: Op) -> float:
        source, dims = op.inputs[0], self.graph.dims(op.inputs[0])
        axes, wish = reduced_axes(op, len(dims)), self.wishes[op.outputs[0]]
        terms = max(prod(dims[axis] for axis in axes), 1)
        if op.kind == "ReduceProd":
            self.set(source, Integers(-1, 1, 0.25, min(_FEW_TERMS / terms, 1), 1), is_data=False)
            return 1
        growth = {"ReduceL1": terms, "ReduceL2": sqrt(terms), "ReduceSum": sqrt(terms)}
        factor = growth.get(op.kind, 1 / sqrt(terms) if op.kind == "ReduceMean" else 1)
        levels = max(2**24 // terms, 1)
        if op.kind == "ReduceL2":
            levels = max(int(sqrt(levels)), 1)
        signs_by = () if wish.is_positive else None
        request = Request(wish.size / factor, levels, summed=axes, signs_by=signs_by)
        return factor * self.draw(source, request)

    def _for_quantization(self, op: Op) -> float:
        source, *factors = op.inputs
        if op.kind == "Quantize" and _meets_s8_source(self.graph, op.outputs[0]):
            inner = prod(self.graph.dims(source)[op["axis"] :][1:])
            size = QUANTIZED_SIZE * root_mean_square(op["scales"])
            self.set(source, recipes.even_steps(op["scales"], inner), size)
        size, is_wider = self.usual(source), "Dequantize" in op.kind
        if not factors:
            unit = root_mean_square(op["scales"])
            return size * unit if is_wider else size / unit
        scales = recipes.scales(1 / size if is_wider else size / QUANTIZED_SIZE)
        self.set(factors[0], scales.fill, scales.size, is_data=False)
        for zero_points in factors[1:]:
            self.set(zero_points, Integers(1, 7), is_data=False)
        return size * self.size(factors[0]) if is_wider else size / self.size(factors[0])


def _before(graph: Graph, op: Op, request: Request) -> Request:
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
        doubles_ends_of=moved(request.doubles_ends_of),
    )


def _summed_axes(graph: Graph, op: Op) -> tuple[Dims, Dims]:
    """The axes of each operand of a product along which its sums run."""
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


def _meets_s8_source(graph: Graph, tensor: int) -> bool:
    """Whether it becomes weights that kernels without VNNI halve."""
    for op in graph.consumers[tensor]:
        if op.family in PRODUCTS and tensor == op.inputs[1]:
            return _stored_type(graph, op.inputs[0]) == "s8"
        if _converts(op) and _meets_s8_source(graph, op.outputs[0]):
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
    return any(scale / power_of_two(abs(scale)) * 16 % 1 for scale in set(op["scales"]))
