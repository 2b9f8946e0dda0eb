"""Softmax and logsoftmax."""

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.bounded import Bounded, where
from benchpy.ref.eltwise import eltwise
from benchpy.ref.storage import Array, round_to


def softmax(alg: str, src: Array, axis: int, kept_as: str = "f32") -> Bounded:
    """A kernel may keep each element as `kept_as` while it sums the row."""
    largest = src.max(axis, keepdims=True)
    shifted = Bounded(src) - largest
    powers = eltwise("exp", shifted)
    # A masked element, -inf, is exactly absent.
    powers = where(src == -np.inf, 0.0, powers)
    total = powers.sum(axis)
    if alg == "LOGSOFTMAX":
        return _kept(shifted, kept_as) - eltwise("log", total)
    result = _kept(powers, kept_as) / total
    return where(largest == -np.inf, 0.0, result) if alg == "SOFTMAX_INF_AS_ZERO" else result


def softmax_backward(alg: str, dst: Array, diff_dst: Array, axis: int) -> Bounded:
    y, gradient = Bounded(dst), Bounded(diff_dst)
    if alg == "LOGSOFTMAX":
        return gradient - eltwise("exp", y) * gradient.sum(axis)
    return y * (gradient - (gradient * y).sum(axis))


def _kept(x: Bounded, dtype: str) -> Bounded:
    """`x`, whether or not it was rounded to `dtype`."""
    if DTYPES[dtype].digits >= 24:
        return x
    ends = (round_to(x.wide + sign * x.error, dtype) for sign in (-1, 1))
    return Bounded(x.value, np.maximum(x.error, np.maximum(*(abs(end - x.wide) for end in ends))))
