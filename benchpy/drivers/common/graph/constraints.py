"""What the ops of a graph ask of the values that reach them."""

from math import inf, sqrt
from typing import NamedTuple

from benchpy.model.dtypes import is_integer
from benchpy.model.graph.kinds import PRODUCTS, Family
from benchpy.model.graph.structure import Graph, Op

_CURVED_SIZE = 2.0  # at which activations and softmax are far from linear and from flat
QUANTIZED_SIZE = 24  # in steps of an 8-bit integer, which leaves few results saturated
_KEEPING_SIZE = ("Abs", "ReLU", "LeakyReLU")
_NEEDING_POSITIVE = ("Sqrt", "Log", "Pow", "SqrtBackward")


class Constraint(NamedTuple):
    """What the ops that follow need of a tensor's values."""

    size: float = inf  # the root mean square that suits the ops that follow; inf if any does
    is_positive: bool = False
    is_logit: bool = False  # it reaches a softmax
    needs_finite: bool = False  # it is also read outside an attention, so no -inf masks it
    meets_activation: bool = False  # before any further product
    meets_product: bool = False
    needs_a_key: bool = False  # as a logit: a row that is all masked would give NaN

    @property
    def can_be_masked(self) -> bool:
        return self.is_logit and not self.needs_finite

    def joined(self, other: "Constraint") -> "Constraint":
        flags = (a or b for a, b in zip(self[1:], other[1:], strict=True))
        return Constraint(min(self.size, other.size), *map(bool, flags))


def constraints(graph: Graph) -> dict[int, Constraint]:
    """What each tensor should hold, worked out from the graph's outputs backward."""
    found = dict.fromkeys(graph.tensors, Constraint())
    found |= dict.fromkeys(graph.outputs, Constraint(needs_finite=True))
    for op in reversed(graph.ops):
        after = found[op.outputs[0]] if op.outputs else Constraint()
        for position, tensor in enumerate(op.inputs):
            found[tensor] = found[tensor].joined(_constraint(graph, op, position, after))
    return found


def root_mean_square(values: tuple[float, ...]) -> float:
    return sqrt(sum(value * value for value in values) / len(values)) or 1.0


def _constraint(graph: Graph, op: Op, position: int, after: Constraint) -> Constraint:
    if op.family in PRODUCTS:
        return Constraint(meets_product=True, needs_finite=True)
    if op.family is Family.SOFTMAX and not op.is_backward:
        forgives = op.has("mode") and op["mode"] == "inf_as_zero" and len(op.outputs) == 1
        is_last = (op["axis"] + 1) % len(graph.dims(op.inputs[0])) == 0
        return Constraint(
            _CURVED_SIZE,
            is_logit=True,
            needs_finite=not (op.kind == "SoftMax" and is_last and after.meets_product),
            meets_activation=True,
            needs_a_key=not forgives,
        )
    if op.family is Family.UNARY or (op.family is Family.UNARY_GRADIENT and position == 0):
        return _of_activation(op, after)
    if op.kind == "Quantize":
        steps = QUANTIZED_SIZE if is_integer(graph.storage_type(op.outputs[0])) else 4
        return after._replace(size=min(after.size, steps * root_mean_square(op["scales"])))
    if op.kind in ("Multiply", "Divide"):
        return _of_factor(graph, op, position, after)
    if op.family in (Family.NORMALIZATION, Family.REDUCTION) or op.kind == "DynamicQuantize":
        is_positive = after.is_positive and op.family is Family.REDUCTION
        return Constraint(is_positive=is_positive, needs_finite=True)
    if op.kind == "Subtract" and position == 1:
        return after._replace(needs_finite=True)
    return after


def _of_activation(op: Op, after: Constraint) -> Constraint:
    if op.kind in _KEEPING_SIZE:
        return after._replace(is_positive=False, is_logit=False, meets_activation=True)
    size = {"Round": 8.0, "Square": sqrt(after.size), "Sqrt": after.size**2}.get(
        op.kind, _CURVED_SIZE
    )
    if op.has("min") and 0 < max(abs(op["min"]), abs(op["max"])) < 1e4:
        size = max(abs(op["min"]), abs(op["max"]))
    return Constraint(
        size,
        is_positive=op.kind in _NEEDING_POSITIVE,
        is_logit=op.kind == "Exp",
        needs_finite=op.kind != "Exp" or not after.meets_product,
        meets_activation=True,
        meets_product=after.meets_product,
        needs_a_key=op.kind == "Exp",
    )


def _of_factor(graph: Graph, op: Op, position: int, after: Constraint) -> Constraint:
    if op.kind == "Divide" and position == 1:
        return Constraint(is_positive=after.is_positive or after.is_logit)
    other = op.inputs[1 - position]
    if stated := graph.tensors[other].value:
        return after._replace(size=after.size * (stated if op.kind == "Divide" else 1 / stated))
    if other not in graph.producers and max(graph.dims(other), default=1) == 1:
        return after._replace(size=after.size * 8)  # the scalar will make up for that
    return after
