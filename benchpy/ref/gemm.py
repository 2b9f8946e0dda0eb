"""C = alpha (A - a_offset)(B - b_offset) + beta C + c_offset."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from benchpy.model.attributes import NO_ATTRIBUTES
from benchpy.model.plan import Inputs
from benchpy.ref.allowances import SHORTEST_GEMM_BLOCK
from benchpy.ref.bounded import Bounded, rounding_of_sum
from benchpy.ref.product import product


def gemm(inputs: Inputs, given: Mapping[str, Any]) -> Bounded:
    alpha, beta, terms = given["alpha"], given["beta"], inputs["src"].shape[1]
    inputs = copy(inputs)
    inputs["scales.src"] = np.full((1, 1), alpha)
    for name in ("src", "wei"):
        if offset := given[f"{name}_offset"]:
            inputs[f"zero_points.{name}"] = np.full((1, 1), offset)
    total = product(np.matmul, inputs, ("src", "wei"), terms, NO_ATTRIBUTES)
    old = Bounded(inputs["dst"] if beta else 0.0) * beta
    if beta:  # each term may be added to C, and rounded at the size of the sum so far
        total = total + old
        if not total.exact or (old.value % 1).any():
            a, b = (np.abs(inputs[n] - given[f"{n}_offset"]) for n in ("src", "wei"))
            mass = abs(alpha) * (a @ b) + abs(old.value)
            total.error = total.error + rounding_of_sum(terms + 1, mass, total.value)
    if "offset" not in inputs:
        return total
    total = total + inputs["offset"]
    # An integer C is rounded after each block of K, by up to a half unless all was whole.
    if (old.value % 1).any() or (
        alpha % 1 and ((inputs["wei"] - given["wei_offset"]) * alpha % 1).any()
    ):
        total.error = total.error + (1 + terms // SHORTEST_GEMM_BLOCK) / 2
    return total
