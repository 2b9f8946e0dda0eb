"""oneDNN's reductions."""

from math import prod

import numpy as np

from benchpy.model.shapes import Dims
from benchpy.ref.bounded import TINY, ULP, Bounded, rounded
from benchpy.ref.eltwise import eltwise
from benchpy.ref.storage import Array


def reduced_axes(dims: Dims, to: Dims) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(dims) if size != to[axis])


def reduction(alg: str, src: Array, axes: tuple[int, ...], p: float, eps: float) -> Bounded:
    match alg:
        case "max":
            return Bounded(src.max(axes, keepdims=True, initial=-np.inf))
        case "min":
            return Bounded(src.min(axes, keepdims=True, initial=np.inf))
        case "sum":
            return Bounded(src).sum(axes)
        case "mean":
            return Bounded(src).sum(axes) / float(prod(src.shape[axis] for axis in axes))
        case "mul":
            value = src.prod(axes, np.float64, keepdims=True)
            roundings = (np.abs(src) != 1).sum(axes, keepdims=True)
            return Bounded(value, roundings * ULP * np.abs(value) + TINY)
    total = _power(Bounded(np.abs(src)), p).sum(axes)
    total = total.through(lambda v: np.maximum(v, eps)) if alg.endswith("max") else total + eps
    return total if "power_p" in alg else _power(total, 1 / p)


def _power(x: Bounded, exponent: float) -> Bounded:
    if exponent in (1, 2):
        return x if exponent == 1 else x * x
    y = eltwise("pow", x, 1, exponent)
    # An exponent such as 1/3 is itself rounded, which a large logarithm magnifies.
    return rounded(y.value, y.error + np.abs(y.value * np.log(y.value + TINY)) * ULP)
