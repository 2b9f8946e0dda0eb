"""The gradients of oneDNN's element-wise functions."""

import numpy as np

from benchpy.ref.bounded import TINY, Bounded, rounded, where
from benchpy.ref.eltwise import GELU_CUBIC, GELU_SCALE, LARGEST, eltwise, normal_cdf, unspecified
from benchpy.ref.storage import Array


def eltwise_backward(alg: str, data: Array, diff_dst: Array, alpha: float, beta: float) -> Bounded:
    """The source's gradient. `data` is the source or, if `alg` ends in `_dst`, the result."""
    slope = _derivative(alg, Bounded(data), alpha, beta)
    return unspecified(slope * diff_dst, _is_open(alg, data, slope.value, alpha, beta))


def _is_open(alg: str, x: Array, slope: Array, alpha: float, beta: float) -> Array:
    """Where right kernels differ: at NaN, and where a step of the formula leaves f32's range."""
    is_open: Array = np.isnan(x) | (np.isfinite(slope) & (np.abs(slope) > LARGEST))
    if alg in ("gelu_tanh", "mish"):  # the first has x**3, the second x * exp(x)**2
        return is_open | (np.abs(x) > LARGEST ** (1 / 3))
    if alg == "swish":
        return is_open | (np.abs(x) > LARGEST / max(1, abs(alpha)))
    if alg == "pow" and beta not in (0, 1):  # kernels divide the function's value by x
        result = np.abs(x, dtype=np.float64) ** beta
        scaled = result * abs(alpha)
        in_range = (np.minimum(result, scaled) > TINY) & (np.maximum(result, scaled) < LARGEST)
        return is_open | ~(in_range | ((x == 0) & (beta > 1)))
    return is_open | (np.isinf(x) & np.isnan(slope))


def _derivative(alg: str, x: Bounded, alpha: float, beta: float) -> Bounded:
    match alg:
        case "relu" | "relu_dst":
            return where(x.value > 0, 1.0, alpha)
        case "linear":
            return Bounded(alpha)
        case "abs":
            return Bounded(np.sign(x.value))
        case "square":
            return x * 2
        case "clip":
            return Bounded((alpha < x.wide) & (x.wide <= beta)) * 1.0
        case "clip_v2" | "clip_v2_dst":
            return Bounded((alpha < x.wide) & (x.wide < beta)) * 1.0
        case "hardsigmoid":
            return _by_ramp(x * alpha + beta, Bounded(alpha), 0)
        case "hardswish":
            return _by_ramp(x * alpha + beta, x * alpha * 2 + beta, 1)
        case "log":
            return 1 / x
        case "pow":
            return eltwise("pow", x, alpha * beta, beta - 1) if beta else Bounded(0.0)
        case "elu":
            return where(x.value > 0, 1.0, eltwise("exp", x) * alpha)
        case "elu_dst":
            return where(x.value > 0, 1.0, x + alpha)
        case "exp_dst":
            return x
        case "sqrt_dst":
            return 0.5 / x
        case "tanh_dst":
            return 1 - x * x
        case "logistic_dst":
            return x * (1 - x)
        case "exp" | "sqrt" | "tanh" | "logistic":
            return _derivative(f"{alg}_dst", eltwise(alg, x), alpha, beta)
        case "soft_relu":
            return eltwise("logistic", x * alpha)
        case "swish":
            gate = eltwise("logistic", x * alpha)
            return gate * (1 + x * alpha * (1 - gate))
        case "mish":
            gate = eltwise("tanh", eltwise("soft_relu", x, 1))
            return gate + x * eltwise("logistic", x) * (1 - gate * gate)
        case "gelu_tanh":
            cubic = x * x * GELU_CUBIC
            gate = eltwise("tanh", x * (1 + cubic) * GELU_SCALE)
            return (1 + gate) * (1 + x * (1 - gate) * (1 + 3 * cubic) * GELU_SCALE) * 0.5
        case "gelu_erf":
            return normal_cdf(x) + x * eltwise("exp", x * x * -0.5) * (2 * np.pi) ** -0.5
    raise ValueError(f"{alg} has no gradient")


def _by_ramp(ramp: Bounded, between: Bounded, above: float) -> Bounded:
    """0 while `ramp` is up to 0, then `between`, and `above` from 1 on."""
    slope = where(ramp.value <= 0, 0.0, where(ramp.value >= 1, above, between))
    # Within its error of a corner, a kernel may find the ramp on the other side.
    near = (np.abs(ramp.value) < ramp.error) | (np.abs(ramp.value - 1) < ramp.error)
    return rounded(slope.wide, slope.error + np.where(near, np.abs(between.value) + above, 0))
