"""The enumerators and argument numbers of oneDNN 1.5 to 2.7, by their oneDNN 3 names."""

from benchpy.native import arguments, enums

_ELTWISE = (
    "relu tanh elu square abs sqrt linear bounded_relu soft_relu logistic exp gelu_tanh swish "
    "log clip"
)
_LATER_ELTWISE = "clip_v2 pow gelu_erf round logsigmoid mish hardswish"
_DIRECTIONS = (
    *("unidirectional_left2right", "unidirectional_right2left"),
    *("bidirectional_concat", "bidirectional_sum"),
)
_UNCHANGED = (
    *("f16", "bf16", "f32", "s32", "s8", "u8", "f64", "data_type_undef", "blocked"),
    *("use_global_stats", "query_impl_info_str", "query_exec_arg_md"),
    *(f"binary_{alg}" for alg in ("add", "mul", "max", "min", "div", "sub")),
    *(f"binary_{alg}" for alg in ("ge", "gt", "le", "lt", "eq", "ne")),
)
_UNCHANGED_FAMILIES = (
    *("forward_", "backward", "convolution_", "deconvolution_", "pooling_", "lrn_"),
    *("resampling_", "reduction_", "softmax_", "fpmath_mode_", "scratchpad_mode_"),
)

ENUMS = {
    **{name: enums.ENUMS[name] for name in _UNCHANGED},
    **{
        name: value
        for name, value in enums.ENUMS.items()
        if name.startswith(_UNCHANGED_FAMILIES) or name.endswith("_use_dst_for_bwd")
    },
    **{f"eltwise_{alg}": 0x1F + 0x10 * i for i, alg in enumerate(_ELTWISE.split())},
    **{f"eltwise_{alg}": 0x10 + 0x10 * i for i, alg in enumerate(_LATER_ELTWISE.split())},
    "eltwise_soft_relu_v2": 0xA0,
    "eltwise_hardsigmoid": 0xA1,
    **{name: i for i, name in enumerate(_DIRECTIONS)},
    "use_scaleshift": 2,
    "fuse_norm_relu": 4,
    "use_scale": 8,
    "use_shift": 16,
    "fuse_norm_add_relu": 32,
    "format_kind_any": 1,
}

# 1.8 came after 2.0, with what 2.1 has: `Library.feature_level` orders them so.
SINCE = {
    "eltwise_round": "1.6",
    **{name: "1.7" for name in ENUMS if name.startswith("reduction_")},
    "binary_div": "1.7",
    **dict.fromkeys(("binary_sub", "eltwise_logsigmoid", "eltwise_clip_v2"), "2.1"),
    "eltwise_clip_v2_use_dst_for_bwd": "2.1",
    **dict.fromkeys(("eltwise_mish", "eltwise_hardswish"), "2.2"),
    **{f"binary_{alg}": "2.2" for alg in ("ge", "gt", "le", "lt", "eq", "ne")},
    **dict.fromkeys(("use_scale", "use_shift"), "2.3"),
    **{f"fpmath_mode_{mode}": "2.4" for mode in ("strict", "bf16", "f16", "any")},
    **dict.fromkeys(("softmax_accurate", "softmax_log"), "2.6"),
    **dict.fromkeys(("f64", "fpmath_mode_tf32", "fuse_norm_add_relu"), "2.7"),
    **dict.fromkeys(("eltwise_soft_relu_v2", "eltwise_hardsigmoid"), "2.7"),
}

# Before 2.3 a normalization's scale and shift are the two rows of one tensor.
JOINED_ARGUMENTS = {"scale_shift": 33, "diff_scale_shift": 161}
PREFIXES = {"zero_points": 4096, "dw": 8192}
POST_OP_BASE = 16384


def argument_number(name: str) -> int:
    prefix, dot, rest = name.partition(".")
    if not dot:
        return JOINED_ARGUMENTS.get(name) or arguments.argument_number(name)
    position = prefix.removeprefix("post_op")
    flag = POST_OP_BASE * (int(position) + 1) if position.isdigit() else PREFIXES[prefix]
    return flag | argument_number(rest)
