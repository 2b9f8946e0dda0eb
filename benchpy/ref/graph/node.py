"""An op as its reference sees it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS
from benchpy.model.graph.structure import Graph, Op, channels_first_order, inverse
from benchpy.model.plan import Inputs
from benchpy.model.shapes import Dims, Region, extents
from benchpy.ref.bounded import Bounded, perhaps_rounded
from benchpy.ref.storage import Array


class Node(NamedTuple):
    graph: Graph
    op: Op
    inputs: Inputs  # of the whole graph, or of the slice of it that is being evaluated

    def region(self, tensor: int) -> Region:
        """The part of a tensor that this slice holds."""
        return self.inputs.regions[self.graph.name(tensor)][: len(self.graph.dims(tensor))]

    def shape(self, tensor: int) -> Dims:
        return extents(self.region(tensor))

    def to_channels_first(self, x: Bounded) -> Bounded:
        return transposed(x, channels_first_order(self.op, len(x.shape)))

    def from_channels_first(self, x: Bounded) -> Bounded:
        return transposed(x, inverse(channels_first_order(self.op, len(x.shape))))

    def as_factor(self, x: Bounded, tensor: int) -> Bounded:
        """An operand of a product, which the graph's fpmath mode lets a kernel round."""
        digits = FPMATH_DIGITS[self.graph.fpmath.mode]
        if digits >= DTYPES[self.graph.storage_type(tensor)].digits:
            return x
        return perhaps_rounded(x, digits)


# It gets the node and the op's inputs, and gives its output or all of them.
Rule = Callable[..., Bounded | Sequence[Bounded]]


def transposed(x: Bounded, order: Dims) -> Bounded:
    return x.moved(lambda values: values.transpose(order))


def reshaped(x: Bounded, shape: Dims) -> Bounded:
    return x.moved(lambda values: values.reshape(shape))


def errors_of(x: Bounded) -> Array:
    return np.broadcast_to(x.error, x.shape)


def widened(x: Bounded, error: Any) -> Bounded:
    """`x`, with a further error that its operands brought."""
    return Bounded(x.value, x.error + error)
