"""oneDNN 3's enumerators, by their C names less "dnnl_".

They are fixed within a major version. Asking the library's `*2str` functions instead would mean
trying unknown values, on which a debug build aborts.
"""


def _numbered(first: int, prefix: str, names: str, suffix: str = "") -> dict[str, int]:
    return {f"{prefix}{name}{suffix}": first + i for i, name in enumerate(names.split())}


ENUMS = {
    "data_type_undef": 0,
    **_numbered(1, "", "f16 bf16 f32 s32 s8 u8 f64 boolean f8_e5m2 f8_e4m3 s4 u4 e8m0 f4_e2m1"),
    "f4_e3m0": 15,
    "s64": 16,
    "forward_training": 64,
    "forward_inference": 96,
    "backward": 128,
    "backward_data": 160,
    **_numbered(1, "convolution_", "direct winograd auto"),
    **_numbered(0xA, "deconvolution_", "direct winograd"),
    **_numbered(
        0x20,
        "eltwise_",
        "relu tanh elu square abs sqrt linear soft_relu hardsigmoid logistic exp gelu_tanh swish "
        "log clip clip_v2 pow gelu_erf round mish hardswish",
    ),
    **_numbered(0x100, "eltwise_", "relu tanh elu sqrt logistic exp clip_v2", "_use_dst_for_bwd"),
    "pooling_max": 0x1FF,
    "pooling_avg_include_padding": 0x2FF,
    "pooling_avg_exclude_padding": 0x3FF,
    "lrn_across_channels": 0xAFF,
    "lrn_within_channel": 0xBFF,
    **_numbered(0x1FFF0, "binary_", "add mul max min div sub ge gt le lt eq ne select"),
    **_numbered(0x2FFF0, "resampling_", "nearest linear"),
    **_numbered(0x2FFF2, "reduction_", "max min sum mul mean"),
    **_numbered(0x2FFF7, "reduction_norm_lp_", "max sum power_p_max power_p_sum"),
    **_numbered(0x30000, "softmax_", "accurate log"),
    **_numbered(1, "unidirectional_", "left2right right2left"),
    **_numbered(3, "bidirectional_", "concat sum"),
    "use_global_stats": 1,
    "use_scale": 2,
    "use_shift": 4,
    "fuse_norm_relu": 8,
    "fuse_norm_add_relu": 16,
    "rms_norm": 32,
    "rnn_flags_diff_weights_overwrite": 1,
    **_numbered(0, "fpmath_mode_", "strict bf16 f16 any tf32"),
    **_numbered(0, "accumulation_mode_", "strict relaxed any s32 f32 f16"),
    **_numbered(0, "scratchpad_mode_", "library user"),
    **_numbered(0, "rounding_mode_", "environment stochastic"),
    **_numbered(1, "quantization_mode_", "static_sazp dynamic_mx dynamic_fp"),
    "format_tag_any": 1,
    "blocked": 2,
    "query_impl_info_str": 8,
    "query_strides": 14,
    "query_workspace_md": 135,
    "query_scratchpad_md": 136,
    **_numbered(
        255, "query_", "exec_arg_md ndims_s32 dims data_type submemory_offset_s64 padded_dims"
    ),
    **_numbered(262, "query_", "format_kind inner_nblks_s32 inner_blks inner_idxs"),
}
# In no public header.
INTERNAL_ENUMS = {"softmax_accurate_inf_as_zero": 4098}

SINCE = {
    "rnn_flags_diff_weights_overwrite": "3.1",
    **dict.fromkeys(("f8_e5m2", "f8_e4m3"), "3.4"),
    **dict.fromkeys(("s4", "u4"), "3.5"),
    "e8m0": "3.6",
    **dict.fromkeys(("f4_e2m1", "f4_e3m0", "binary_select"), "3.7"),
    **dict.fromkeys(("rms_norm", "softmax_accurate_inf_as_zero"), "3.9"),
    "s64": "3.11",
}
