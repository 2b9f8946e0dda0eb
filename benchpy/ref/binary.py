"""oneDNN's binary operations."""

import operator

import numpy as np

from benchpy.ref.bounded import Bounded, where
from benchpy.ref.eltwise import unspecified
from benchpy.ref.storage import Array

COMPARISONS = ("eq", "ne", "ge", "gt", "le", "lt")
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def binary(alg: str, a: Bounded, b: Bounded, condition: Array | None = None) -> Bounded:
    if alg == "div" and not a.exact and not b.value.all():
        # Over 0, a number within its error of 0 may give NaN or either infinity.
        return unspecified(a / b, (b.value == 0) & ~(np.abs(a.value) > a.error))
    if alg in _ARITHMETIC:
        return _ARITHMETIC[alg](a, b)
    if alg == "select":
        assert condition is not None
        return where(condition != 0, a, b)
    # oneDNN leaves open how NaN compares.
    return unspecified(_compared(alg, a, b), np.isnan(a.value) | np.isnan(b.value))


def _compared(alg: str, a: Bounded, b: Bounded) -> Bounded:
    exact = a.exact and b.exact
    if alg in COMPARISONS:
        value = getattr(operator, alg)(a.value, b.value).astype(np.float32)
        # Where the operands are closer than their errors, either answer is right.
        return Bounded(value, 0.0 if exact else 1.0 - (abs(a.wide - b.value) > a.error + b.error))
    value = (np.maximum if alg == "max" else np.minimum)(a.value, b.value)
    return Bounded(value, 0.0 if exact else np.maximum(a.error, b.error))
