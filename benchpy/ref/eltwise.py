"""oneDNN's element-wise functions."""

from collections.abc import Callable

import numpy as np

from benchpy.ref.bounded import TINY, Bounded, rounded, where
from benchpy.ref.storage import Array

# Kernels evaluate transcendental functions by polynomials, and oneDNN states no accuracy for
# them. They get 32 ulps, which is still 1/128 of what a step down to f16 or tf32 costs.
APPROXIMATION = 2.0**-18

GELU_SCALE, GELU_CUBIC = (2 / np.pi) ** 0.5, 0.044715

Function = Callable[[Array, float, float], Array]


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def erf(x: Array) -> Array:
    from scipy.special import erf  # late: the import takes longer than most problems

    return np.asarray(erf(x))


def _gelu_tanh(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x))))


# Each has its formula and, if the formula subtracts nearly equal terms, their size: there the
# error is a share of the terms, not of the small result.
_APPROXIMATED: dict[str, tuple[Function, Function | None]] = {
    "exp": (lambda x, a, b: np.exp(x), None),
    "tanh": (lambda x, a, b: np.tanh(x), None),
    "log": (lambda x, a, b: np.log(x), None),
    "logistic": (lambda x, a, b: logistic(x), None),
    "swish": (
        lambda x, a, b: x * logistic(a * x),
        lambda x, a, b: x * a * x * logistic(-abs(a * x)),
    ),
    "pow": (lambda x, a, b: a * np.power(x, b), None),
    "elu": (lambda x, a, b: np.where(x > 0, x, a * np.expm1(x)), lambda x, a, b: (x <= 0) * a),
    "gelu_erf": (lambda x, a, b: x / 2 * (1 + erf(x / np.sqrt(2))), lambda x, a, b: x),
    "gelu_tanh": (lambda x, a, b: _gelu_tanh(x), lambda x, a, b: x),
    "mish": (lambda x, a, b: x * np.tanh(np.logaddexp(0, x)), lambda x, a, b: x),
    "soft_relu": (lambda x, a, b: np.logaddexp(0, a * x) / a, lambda x, a, b: np.ones_like(x) / a),
}


def eltwise(alg: str, x: Bounded, alpha: float = 0, beta: float = 0) -> Bounded:
    match alg := alg.removesuffix("_dst"):
        case "relu" if alpha == 0:
            return x.through(lambda v: np.maximum(v, 0))
        case "relu":
            return leaky(x, alpha)
        case "linear":
            return x * alpha + beta
        case "abs":
            return Bounded(np.abs(x.value), x.error)
        case "square":
            return x * x
        case "sqrt":
            root = x.through(np.sqrt)
            return rounded(root.value, root.error)
        case "round":
            return x.through(np.rint)
        case "clip" | "clip_v2":
            return x.through(lambda v: np.minimum(np.maximum(v, alpha), beta))
        case "hardsigmoid":
            return (x * alpha + beta).through(lambda v: np.minimum(np.maximum(v, 0), 1))
        case "hardswish":
            return x * eltwise("hardsigmoid", x, alpha, beta)
    formula, cancelled = _APPROXIMATED[alg]
    y = x.through(lambda v: formula(v, alpha, beta))
    size = np.abs(y.value) + (np.abs(cancelled(x.wide, alpha, beta)) if cancelled else 0)
    overflowed = np.isinf(y.value.astype(np.float32))
    value = np.where(overflowed, y.value * np.inf, y.value)
    return Bounded(value, y.error + APPROXIMATION * size + TINY)


def leaky(x: Bounded, slope: Array | float) -> Bounded:
    y = where(x.value > 0, x, x * slope)
    if x.exact:
        return y
    # Near zero a kernel may take the other branch.
    unsure = np.abs(x.value) <= x.error
    return Bounded(y.value, y.error + unsure * x.error * (1 + np.abs(slope)))


def normal_cdf(x: Bounded) -> Bounded:
    y = x.through(lambda v: (1 + erf(v / np.sqrt(2))) / 2)
    return Bounded(y.value, y.error + APPROXIMATION)
