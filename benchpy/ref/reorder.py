"""What a reorder computes besides moving elements."""

import numpy as np

from benchpy.model.shapes import Dims
from benchpy.ref.bounded import Bounded

_FACTORS = {"s8s8_comp": -128, "zp_comp": -1}


def compensation(kind: str, weights: Bounded, mask: int, padded_dims: Dims) -> Bounded:
    """A multiple of the stored s8 weights' sum over the axes outside `mask`. Padding sums to 0."""
    stored = weights.stored_as("s8")
    summed = tuple(axis for axis in range(len(padded_dims)) if not mask >> axis & 1)
    value, error = np.zeros((2, *padded_dims))
    for total, terms in ((value, stored.value), (error, stored.error)):
        sums = np.broadcast_to(terms, stored.shape).sum(summed, keepdims=True)
        total[tuple(map(slice, sums.shape))] = sums
    return Bounded(value * _FACTORS[kind], error * -_FACTORS[kind])
