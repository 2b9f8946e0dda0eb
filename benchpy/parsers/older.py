"""The options of earlier benchdnn versions that several drivers still read."""

import re

from benchpy.model.attributes import Binary, Eltwise, PostOp, Quantization
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.parsers.values import REAL, Choice

_TYPE = "|".join(sorted(DTYPES, key=len, reverse=True))

OLDER_ELTWISE = ("bounded_relu", "logsigmoid", "soft_relu_v2")  # oneDNN 3 merged them into others
# Policies that lost their names, with their masks.
OLDER_POLICIES = {
    "per_mb_spatial": 0b1101,
    "per_dim_023": 0b1101,
    "per_spatial": 0b1100,
    "per_dim_23": 0b1100,
    "per_dim_03": 0b1001,
}


class Config(tuple[str, ...]):
    """Data types that came from --cfg, which also fixed the type of the bias."""


def config_types(text: str) -> str:
    """Turns `u8s8u8` into `u8:s8:u8`. The suffixes only chose benchdnn's data."""
    types = re.sub("_(wino|full|no_limits)$", "", text.lower())
    if not re.fullmatch(f"(?:{_TYPE})*", types):
        raise InputError(f"'{text}' is not a row of data types, such as u8s8u8")
    return ":".join(re.findall(_TYPE, types))


def is_older_chain(post_ops: str) -> bool:
    """Whether post-ops are written as only versions before 2.3 wrote them: `'sum;relu'`."""
    return "'" in post_ops or ";" in post_ops


def modern_eltwise(function: Eltwise) -> Eltwise:
    match function.alg:
        case "bounded_relu":
            return Eltwise("clip", 0.0, function.alpha)
        case "logsigmoid":
            return Eltwise("soft_relu", -1.0)
        case "soft_relu" if not function.alpha:  # it had no parameter, and now divides by it
            return Eltwise("soft_relu", 1.0, function.beta)
        case "soft_relu_v2":
            if not function.alpha:
                raise InputError("soft_relu_v2 divides by alpha, which is 0")
            return Eltwise("soft_relu", function.alpha, function.beta)
    return function


def scaled_eltwise(function: Eltwise, scale: float) -> list[Eltwise]:
    """The post-ops for one that had a scale of its own."""
    if scale == 1:
        return [function]
    if function.alg != "linear":
        return [function, Eltwise("linear", scale)]
    return [_as_one_linear(function, Eltwise("linear", scale))]


def _as_one_linear(first: Eltwise, second: Eltwise) -> Eltwise:
    """Joins two linear post-ops, which oneDNN 2's kernels get wrong. The input had only one."""
    numbers = first.alpha * second.alpha, first.beta * second.alpha + second.beta
    return Eltwise("linear", *(REAL.parse(repr(number)) for number in numbers))


class OutputScale:
    """The factor of the finished sum, bias included."""

    usage = "POLICY[:SCALE]"
    _policy = Choice(
        "policy", ("none", "common", "per_oc", "per_dim_0", "per_dim_1", "per_dim_01", "per_tensor")
    )

    def parse(self, text: str) -> Quantization | None:
        written, _, number = text.removesuffix("*").partition(":")
        policy, value = self._policy.parse(written or "none"), REAL.parse(number or "1")
        if policy == "none":
            return None
        return Quantization("dst", policy, "f32", value if policy == "common" else None)

    def format(self, value: Quantization | None) -> str:
        if value is None:
            return "none"
        return str(value.policy) + ("" if value.value is None else f":{REAL.format(value.value)}")


OUTPUT_SCALE = OutputScale()


def as_post_op(scale: Quantization) -> PostOp:
    if scale.value is None:
        return Binary("mul", "f32", scale.policy)
    return Eltwise("linear", scale.value)


def after_output_scale(scale: Quantization, post_ops: tuple[PostOp, ...]) -> tuple[PostOp, ...]:
    """The post-ops, led by one that does the scale's work."""
    match as_post_op(scale), post_ops:
        case Eltwise() as factor, (Eltwise(alg="linear") as linear, *_):
            return (_as_one_linear(factor, linear), *post_ops[1:])
    return (as_post_op(scale), *post_ops)
