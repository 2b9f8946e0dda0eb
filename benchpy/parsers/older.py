"""Spellings of earlier benchdnn versions, turned into today's with their meaning kept."""

import re
from typing import Any

from benchpy.model.attributes import Binary, Eltwise, PostOp, Quantization
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError
from benchpy.parsers.values import REAL, Choice

_TYPE = "|".join(sorted(DTYPES, key=len, reverse=True))
_MATMUL = re.compile(r"(?:mb(\d+)_*)?((?:[mnk]\d+_*){3})(n.*)?")


class Config(tuple[str, ...]):
    """Data types that came from --cfg, which also fixed the type of the bias."""


def config_types(text: str) -> str:
    """`u8s8u8` as `u8:s8:u8`. The suffixes only chose benchdnn's data."""
    types = re.sub("_(wino|full|no_limits)$", "", text.lower())
    if not re.fullmatch(f"(?:{_TYPE})*", types):
        raise InputError(f"'{text}' is not a row of data types, such as u8s8u8")
    return ":".join(re.findall(_TYPE, types))


def modern_descriptor(driver: str, text: str) -> str:
    """matmul's `mb2m10n20k30` as `2x10x30:2x30x20`."""
    if driver != "matmul" or not (match := _MATMUL.fullmatch(text)):
        return text
    sizes = dict(re.findall(r"([mnk])(\d+)", match[2]))
    if len(sizes) < 3:
        raise InputError("give m, n and k once each, as in m10n20k30")
    batch = f"{match[1]}x" if (match[1] or "").strip("0") else ""
    return "{0}{m}x{k}:{0}{k}x{n}".format(batch, **sizes) + (match[3] or "")


class OutputScale:
    """The factor of the finished sum, bias included."""

    usage = "POLICY[:SCALE]"
    _policy = Choice("policy", ("none", "common", "per_oc", "per_dim_0", "per_dim_1", "per_dim_01"))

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


def modernize(driver: str, values: dict[str, Any]) -> None:
    """Rewrites one combination of option values in place."""
    implied_bias = values.get("dir") in ("FWD_B", "BWD_WB") and "bia-dt" in values
    if isinstance(types := values.get("dt"), Config):
        values["dt"] = tuple(types)
        if implied_bias and values["bia-dt"] == "undef":
            _, wei, dst = types
            if wei == dst == "bf16" or (wei == "f16" and dst != "f32"):
                values["bia-dt"] = wei
    if scale := values["attr-oscale"]:
        values["attr-oscale"] = None
        has_bias = implied_bias or values.get("bia-dt", "undef") != "undef"
        _fold_output_scale(driver, values, scale, has_bias)


def _fold_output_scale(
    driver: str, values: dict[str, Any], scale: Quantization, has_bias: bool
) -> None:
    """oneDNN 3 scales before it adds the bias, so only a post-op can scale the bias too."""
    if "attr-post-ops" not in values or "attr-scales" not in values or driver == "rnn":
        raise InputError(f"{driver} has no output scale")
    arg = "src" if driver == "reorder" else ""
    quantized = "bia-dt" in values and is_integer(values["dt"][1])
    if quantized and not has_bias and scale.policy in ("common", "per_oc"):
        arg = "wei"
    if arg and not values["attr-scales"]:
        values["attr-scales"] = (Quantization(arg, scale.policy, "f32", scale.value),)
    elif scale.value != 1:
        values["attr-post-ops"] = (as_post_op(scale), *values["attr-post-ops"])
