"""Softmax and logsoftmax."""

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.allowances import APPROXIMATION, FLUSHED_EXP
from benchpy.ref.bounded import ULP, Bounded, bounded, drift, sum_error, where
from benchpy.ref.eltwise import eltwise
from benchpy.ref.storage import Array, round_to, spacing

_SHORT_ROW = 2048  # in longer ones it pays to count only the terms that can cause a rounding
_SMALL_ERROR = 2.0**-10
_LEAST_LOGIT = -200.0  # whose power is far below the least f32


def softmax(alg: str, src: Array, axis: int, kept_as: str = "f32") -> Bounded:
    """Softmax or its logarithm. A kernel may keep each element as `kept_as` while it sums."""
    largest, shifted, powers = _powers(src, axis)
    total = powers.sum(axis)
    if alg == "LOGSOFTMAX":
        return _kept(shifted, kept_as) - eltwise("log", total)
    result = _kept(powers, kept_as) / total
    return where(largest == -np.inf, 0.0, result) if alg == "SOFTMAX_INF_AS_ZERO" else result


def short_softmax(logits: Bounded, axis: int, kept_as: str) -> tuple[Bounded, Bounded] | None:
    """`softmax` and `log_sum_exp` of inexact logits, or None where this shortcut does not hold.

    It is for attention, which has very many short rows. The bounds are the same but written out,
    to first order, which takes a fifth of the passes over memory. A row of -inf gives zeros.
    """
    terms, largest = logits.shape[axis], logits.value.max(axis, keepdims=True, initial=-np.inf)
    if terms > _SHORT_ROW or not (np.max(logits.error) < _SMALL_ERROR and (largest < np.inf).all()):
        return None
    is_empty = largest == -np.inf
    shifted = np.subtract(logits.value, np.where(is_empty, 0, largest), dtype=np.float64)
    probabilities = np.exp(np.maximum(shifted, _LEAST_LOGIT, out=shifted))
    total = probabilities.sum(axis, keepdims=True)
    probabilities *= ~is_empty / total
    # Each power's relative error: from the subtraction, the range reduction and the polynomial.
    error = np.multiply(shifted, -2 * ULP, out=shifted)
    error += logits.error + APPROXIMATION
    error *= probabilities
    of_total = error.sum(axis, keepdims=True) + sum_error(terms) + drift(terms)
    digits = DTYPES[kept_as].digits
    error += probabilities * (of_total + 2 * ULP + (2.0**-digits if digits < 24 else 0))
    error *= 1.01  # for the terms of second order
    error += FLUSHED_EXP + float(spacing(np.zeros(()), kept_as)) / 2
    log_of_total = eltwise("log", Bounded(total, total * of_total * 1.01))
    return Bounded(probabilities, error), log_of_total + largest


def log_sum_exp(src: Array, axis: int) -> Bounded:
    """What attention keeps of a softmax for its backward pass."""
    largest, _, powers = _powers(src, axis)
    return eltwise("log", powers.sum(axis)) + largest


def _powers(src: Array, axis: int) -> tuple[Array, Bounded, Bounded]:
    """Each row's largest element, the elements less that, and e to the power of those."""
    largest = src.max(axis, keepdims=True)
    shifted = Bounded(src) - largest
    # A masked element, -inf, is exactly absent.
    return largest, shifted, where(src == -np.inf, 0.0, eltwise("exp", shifted))


def softmax_backward(
    alg: str, dst: Array | Bounded, diff_dst: Array | Bounded, axis: int
) -> Bounded:
    y, gradient = bounded(dst), bounded(diff_dst)
    if alg == "LOGSOFTMAX":
        return gradient - eltwise("exp", y) * gradient.sum(axis)
    return y * (gradient - (gradient * y).sum(axis))


def _kept(x: Bounded, dtype: str) -> Bounded:
    """`x`, whether or not it was rounded to `dtype`."""
    if DTYPES[dtype].digits >= 24:
        return x
    ends = (round_to(x.wide + sign * x.error, dtype) for sign in (-1, 1))
    return Bounded(x.value, np.maximum(x.error, np.maximum(*(abs(end - x.wide) for end in ends))))
