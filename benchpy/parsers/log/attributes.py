"""A verbose line's attributes as --attr-* options."""

import re
from collections.abc import Iterator

from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError
from benchpy.parsers.attribute_options import BINARY, ELTWISE
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.log.tensors import Mangled
from benchpy.parsers.older import OLDER_ELTWISE

# Up to 2.2: `oscale:2;post_ops:'sum;eltwise_relu;';`. Later: `attr-oscale:2 attr-post-ops:sum`.
_ATTRIBUTE = re.compile(r"([\w-]+)(?::('[^']*'|[^ ;]*))?[ ;]*")
_RENAMED = {"scratchpad-mode": "scratchpad", "fpmath-mode": "fpmath", "acc": "acc-mode"}
_VERBATIM = ("scratchpad", "fpmath", "acc-mode", "deterministic", "rounding-mode")
_MODES = {"host_scalar": "host_scalar", "dynamic_mx": "mx", "dynamic_fp": "dynamic_fp"}
_MASK_NAMES = {1: "per_dim_0", 2: "per_oc", 3: "per_dim_01"}
# Stand-ins that are not neutral, so that a kernel that ignores them fails.
_ASSUMED = {"scales": "0.5", "zero-points": "1", "precomputed-reductions": "1"}
_WEIGHTED = ("convolution", "deconvolution", "inner_product")
# Forks such as OpenVINO's add functions and post-ops. These do about the same work.
_FORK_FUNCTIONS = {
    "eltwise_round_half_to_even": ("round", "0", "0"),
    "eltwise_round_half_away_from_zero": ("round", "0", "0"),
    "eltwise_hsigmoid": ("hardsigmoid", repr(1 / 6), "0.5"),
    "eltwise_hswish": ("hardswish", repr(1 / 6), "0.5"),
}
_SCALE_AND_SHIFT = "mul:f32:per_oc+add:f32:per_oc"
_QUANTIZE = f"clip:-128:127+{_SCALE_AND_SHIFT}+round"
_FORK_POST_OPS = {
    "depthwise_scale_shift": _SCALE_AND_SHIFT,
    "depthwise_prelu": "prelu:per_oc",
    "binary_prelu": "prelu:per_oc",
    "quantization_quantize": _QUANTIZE,
    "quantization_quantize_dequantize": f"{_QUANTIZE}+{_SCALE_AND_SHIFT}",
}


def logged_attributes(text: str) -> dict[str, str]:
    if _ATTRIBUTE.sub("", text):
        raise Mangled
    found = {}
    for written, value in _ATTRIBUTE.findall(text):
        if not re.fullmatch(r"[a-z][a-z_-]+", written):
            raise Mangled
        name = written.removeprefix("attr-").replace("_", "-")
        found[_RENAMED.get(name, name)] = value.strip("'")
    return found


def attribute_options(call: LoggedCall) -> dict[str, str]:
    options: dict[str, str] = {}
    for name, value in logged_attributes(call.record.attributes).items():
        for option, entry in _entries(call, name, value):
            key = f"attr-{option}"
            options[key] = f"{options[key]}+{entry}" if key in options else entry
    return options


def _entries(call: LoggedCall, name: str, value: str) -> Iterator[tuple[str, str]]:
    if name in _VERBATIM:
        yield name, value.removeprefix("fpmath_mode_")
    elif name in _ASSUMED:
        for position, entry in enumerate(re.split(r"\+(?!\d)|_(?=src:|wei:|dst:)", value)):
            # Before 2.3 both sources of a binary are called `src`.
            numbered = entry.replace("src:", "src1:") if position and name == "scales" else entry
            yield name, _quantization(call, name, *numbered.split(":"))
    elif name == "oscale":
        yield _output_scale(call, *value.split(":"))
    elif name == "post-ops":
        for entry in filter(None, re.split(r"\+(?!\d)|;", value)):
            yield from _post_op(call, *entry.split(":"))
    elif name == "dropout":
        call.assumed.add("dropout has probability 0.5")
        parts = value.split(":")
        if parts[0] in DTYPES:  # the seed's type: a mask that is one vector has no layout to log
            parts.insert(0, "abx")
        tag, seed, offset, on_host = (*parts, "", "", "")[:4]
        wide_seed = 2**32 if seed == "s64" else 1
        yield name, f"0.5:{wide_seed}:{tag or 'any'}:{offset or 0}:{on_host or 0}"
    elif name == "rnn-data-qparams":
        call.assumed.add("an RNN's quantization is benchpy's own")
    else:
        raise InputError(f"with the unknown attribute {name}")


def _quantization(call: LoggedCall, kind: str, arg: str, mask: str, *rest: str) -> str:
    """One entry of --attr-scales or a similar option.

    After the mask, 2.x logs a value, and 3.x a type, groups and a mode.
    """
    mode = next((_MODES[part] for part in rest if part in _MODES), "")
    layout = [part for part in rest if part in DTYPES or re.fullmatch(r"\d+x\d+", part)]
    if mode:
        policy = mode
    elif arg.endswith("wei") and _is_per_channel(call, arg, mask):
        policy = "per_oc"
    else:
        policy = mask
    if mask != "0" or mode in ("mx", "dynamic_fp"):
        return ":".join([arg, policy, *layout])
    value = next((part for part in rest if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", part)), "")
    # Six decimals turn a tiny scale into 0.
    if not value or (kind == "scales" and not float(value)):
        value = _ASSUMED[kind]
        call.assumed.add(f"common {kind.replace('-', ' ')} are {value}")
    return ":".join([arg, mode or "common", value, *layout])


def _is_per_channel(call: LoggedCall, arg: str, mask: str) -> bool:
    if call.record.primitive == "matmul":
        return int(mask) == 1 << call.descriptor.partition(":")[0].count("x")
    grouped = arg != "wei" or re.search(r"g\d", call.descriptor)
    return call.record.primitive in _WEIGHTED and mask == ("3" if grouped else "1")


def _output_scale(call: LoggedCall, mask: str, value: str = "") -> tuple[str, str]:
    """The option and the entry for oneDNN 2's output scale.

    Where oneDNN 3 has a scale that does the same work, it takes the output scale's place.
    """
    if call.record.primitive == "reorder":
        return "scales", _quantization(call, "scales", "src", mask, value)
    common = _quantization(call, "scales", "wei", mask, value) if mask == "0" else ""
    if (weights := call.find("wei")) and is_integer(weights.dtype):
        return "scales", common or "wei:per_oc"
    if "softmax" in call.record.primitive:
        return "scales", common.replace("wei", "src")
    if call.record.primitive == "matmul" and not common:
        return "scales", "wei:per_oc"
    return "oscale", common.removeprefix("wei:") or _MASK_NAMES.get(int(mask), mask)


def _post_op(call: LoggedCall, name: str, *parts: str) -> Iterator[tuple[str, str]]:
    if name.startswith("eltwise_"):
        alpha, beta, scale = (*parts, *("0", "0", "1")[len(parts) :])
        yield "post-ops", ":".join(logged_eltwise(call, name, alpha, beta))
        if float(scale) != 1:
            yield "post-ops", f"linear:{scale}"
    elif name.startswith("dw"):
        window, *rest = parts if name == "dw" else (name.removeprefix("dw_"), *parts)
        yield "post-ops", ":".join(["dw", window, *rest[:1]])
        if len(rest) > 1:
            mask = "0" if rest[1] == "0" else "3"
            yield "scales", _quantization(call, "scales", "attr_post_op_dw_wei", mask, *rest[2:])
    elif name == "binary_select":
        yield "post-ops", "select:" + ".".join(parts[:3])
    elif name in BINARY or name == "prelu":
        mask_at = 0 if name == "prelu" else 1  # a binary post-op has its type first
        policy = "common" if parts[mask_at] == "0" else parts[mask_at]
        yield "post-ops", ":".join([name, *parts[:mask_at], policy, *parts[mask_at + 1 :]])
    elif name == "sum":
        yield "post-ops", ":".join([name, *parts])
    elif re.fullmatch(r"[a-z]\w{,60}", name):
        substitute = _FORK_POST_OPS.get(name, "")
        outcome = f"{substitute} stands in for it" if substitute else "it is omitted"
        call.substituted.add(f"oneDNN has no post-op {name}, so {outcome}")
        if substitute:
            yield "post-ops", substitute
    else:
        raise Mangled


def logged_eltwise(call: LoggedCall, alg: str, alpha: str, beta: str) -> tuple[str, str, str]:
    """Today's algorithm and parameters. Another one stands in for one that only a fork has."""
    modern = _with_todays_meaning(alg, alpha, beta)
    is_known = modern[0] in ELTWISE or modern[0] in OLDER_ELTWISE
    if is_known or not re.fullmatch(r"eltwise_\w{1,60}", alg):
        return modern
    substitute = _FORK_FUNCTIONS.get(alg, ("relu", "0", "0"))
    call.substituted.add(f"oneDNN has no {alg}, so {substitute[0]} stands in for it")
    return substitute


def _with_todays_meaning(alg: str, alpha: str, beta: str) -> tuple[str, str, str]:
    """Adds the parameters that oneDNN 3 gave to some algorithms.

    Older names stay, since the options read those themselves.
    """
    match alg.removeprefix("eltwise_"):
        case "soft_relu" if not float(alpha):
            return "soft_relu", "1", beta
        case "hardswish" if not float(alpha) and not float(beta):
            return "hardswish", repr(1 / 6), "0.5"
        case "gelu":
            return "gelu_tanh", alpha, beta
        case older if older in OLDER_ELTWISE:
            return older, alpha, beta
    return alg, alpha, beta
