"""oneDNN's element-wise functions."""

from collections.abc import Callable

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.allowances import APPROXIMATION, FLUSHED_EXP, LOG_TABLE
from benchpy.ref.bounded import TINY, ULP, Bounded, rounded, where
from benchpy.ref.storage import Array

LARGEST = DTYPES["f32"].highest
GELU_SCALE, GELU_CUBIC = (2 / np.pi) ** 0.5, 0.044715
# oneDNN promises nothing for NaN. These functions clamp their argument, which may lose it.
_CLAMPING = ("relu", "clip", "clip_v2", "hardsigmoid", "exp", "logistic")


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def erf(x: Array) -> Array:
    from scipy.special import erf  # late: the import takes longer than most problems

    return np.asarray(erf(x))


def normal_cdf(x: Bounded) -> Bounded:
    y = x.through(lambda v: (1 + erf(v / np.sqrt(2))) / 2)
    return Bounded(y.value, y.error + APPROXIMATION)


def unspecified(y: Bounded, mask: Array) -> Bounded:
    """`y`, but any result is right where `mask` holds."""
    return where(mask, Bounded(1.0, np.nan), y) if mask.any() else y


def eltwise(alg: str, x: Bounded, alpha: float = 0, beta: float = 0) -> Bounded:
    alg = alg.removesuffix("_dst")
    function = _approximated if alg in _FORMULAS else _arithmetic
    y = function(alg, x, alpha, beta)
    breaks_at_zero = alg in ("sqrt", "log") or (alg == "pow" and (beta % 1 or beta < 0))
    if breaks_at_zero and not x.exact:
        y = unspecified(y, np.abs(x.value) <= x.error)
    if alg == "log":  # kernels take the exponent from the bits, as if the number were normal
        y = unspecified(y, (x.value > 0) & (x.value < TINY))
    if alg == "pow" and abs(alpha) < 1:  # the power may overflow before alpha shrinks it
        y = unspecified(y, (np.abs(x.wide) ** beta > LARGEST) & np.isfinite(y.value))
    huge = LARGEST / max(2, abs(alpha))
    if -huge < x.value.min(initial=0) and x.value.max(initial=0) < huge:
        return y
    return unspecified(y, _is_open(alg, x.value, y.value, alpha, beta))


def _is_open(alg: str, x: Array, y: Array, alpha: float, beta: float) -> Array:
    """Where right kernels differ, among NaN and the largest arguments."""
    is_open: Array = np.isnan(x) & (alg in _CLAMPING)
    if alg == "relu" or (alg == "pow" and beta % 1):  # 0 * -inf or 0; sqrt(-inf) or pow(-inf, 0.5)
        return is_open | (x == -np.inf)
    if alg == "gelu_erf":  # x * (1 + erf) may overflow before it is halved
        return np.abs(x) > LARGEST / 2
    if alg == "soft_relu":  # alpha * x may overflow before it is divided again
        return np.isfinite(x) & (np.abs(x) > LARGEST / max(1, abs(alpha)))
    if alg in ("gelu_tanh", "swish", "mish", "hardswish", "hardsigmoid", "linear"):
        return is_open | (np.isinf(x) & np.isnan(y))  # the formula has 0 * inf; the limit is right
    return is_open


def _arithmetic(alg: str, x: Bounded, alpha: float, beta: float) -> Bounded:
    match alg:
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
            return x * _arithmetic("hardsigmoid", x, alpha, beta)
    raise ValueError(f"no formula for {alg}")


_FORMULAS: dict[str, Callable[[Array, float, float], Array]] = {
    "exp": lambda x, a, b: np.exp(x),
    "tanh": lambda x, a, b: np.tanh(x),
    "log": lambda x, a, b: np.log(x),
    "logistic": lambda x, a, b: logistic(x),
    "swish": lambda x, a, b: x * logistic(a * x),
    "pow": lambda x, a, b: a * np.power(x, b),
    "elu": lambda x, a, b: np.where(x > 0, x, a * np.expm1(x)),
    "gelu_erf": lambda x, a, b: x / 2 * (1 + erf(x / np.sqrt(2))),
    "gelu_tanh": lambda x, a, b: x / 2 * (1 + np.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x))),
    "mish": lambda x, a, b: x * np.tanh(np.logaddexp(0, x)),
    "soft_relu": lambda x, a, b: np.logaddexp(0, a * x) / a,
}


def _approximated(alg: str, x: Bounded, alpha: float, beta: float) -> Bounded:
    y = x.through(lambda v: _FORMULAS[alg](v, alpha, beta))
    size = np.abs(y.value)
    error = y.error + APPROXIMATION * size + _further_error(alg, x.wide, size, alpha) + FLUSHED_EXP
    overflowed = size > LARGEST
    return Bounded(np.where(overflowed, y.value * np.inf, y.value), error)


def _further_error(alg: str, x: Array, size: Array, alpha: float) -> Array | float:
    """The part of the error that is no fixed share of the result's `size`.

    Where a formula subtracts nearly equal terms, the error is a share of those terms. And exp turns
    an ulp of a large argument, lost in its range reduction, into as many ulps of the result.
    """
    match alg:
        case "exp":
            return size * np.minimum(np.abs(x), 128) * ULP
        case "logistic":
            return size * np.clip(-x, 0, 128) * ULP
        case "swish":
            return size * np.clip(-alpha * x, 0, 128) * 2 * ULP + np.abs(x) * FLUSHED_EXP
        case "log":
            return LOG_TABLE
        case "pow":
            return abs(alpha) * TINY
        case "elu":
            return (x <= 0) * (APPROXIMATION * abs(alpha))
        case "gelu_erf" | "gelu_tanh" | "mish":
            return APPROXIMATION * np.abs(x)
        case "soft_relu":  # kernels add n ln 2, which is near alpha * x, to log(2**-n + exp(r))
            return (APPROXIMATION + np.clip(-alpha * x, 0, 128) * 2 * ULP) / np.abs(alpha)
    return 0.0


def leaky(x: Bounded, slope: Array | float) -> Bounded:
    y = where((x.value > 0) & ~np.isnan(slope), x, x * slope)
    if x.exact:
        return y
    # Near zero a kernel may take the other branch.
    unsure = np.abs(x.value) <= x.error
    return Bounded(y.value, y.error + unsure * x.error * (1 + np.abs(slope)))
