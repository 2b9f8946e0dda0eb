"""The arguments of oneDNN 3's `*_primitive_desc_create`, between the engine and the attributes.

A name that `ARGUMENT_TYPES` lacks is a tensor.
"""

ARGUMENT_TYPES = {
    **dict.fromkeys(("prop", "alg", "direction", "ss_dtype", "diff_ss_dtype"), "enum"),
    **dict.fromkeys(("axis", "flags", "count"), "int"),
    **dict.fromkeys(("group_size", "groups", "local_size"), "int64"),
    **dict.fromkeys(("alpha", "beta", "k", "p", "eps"), "float"),
    **dict.fromkeys(("strides", "kernel", "dilations", "padding", "end_padding"), "dims"),
    **dict.fromkeys(("scales", "factors"), "floats"),
    "sources": "tensors",
    "engine": "engine",
    "hint": "hint",
}
C_LETTERS = {"enum": "i", "int": "i", "int64": "l", "float": "f"}  # all others are pointers

_WINDOW = "strides dilations padding end_padding"
_POOL = "strides kernel dilations padding end_padding"
_RNN = "src_layer src_iter wei_layer wei_iter bia dst_layer dst_iter"
_AUGRU = _RNN.replace("src_iter", "src_iter attention")
_LSTM = (
    "src_layer src_iter src_iter_c wei_layer wei_iter wei_peephole wei_projection bia "
    "dst_layer dst_iter dst_iter_c"
)


def _convolution(name: str) -> dict[str, str]:
    return {
        f"{name}_forward": f"prop alg src wei bia dst {_WINDOW}",
        f"{name}_backward_data": f"alg diff_src wei diff_dst {_WINDOW} hint",
        f"{name}_backward_weights": f"alg src diff_wei diff_bia diff_dst {_WINDOW} hint",
    }


def _cell(name: str, tensors: str, head: str = "prop", tail: str = "flags") -> dict[str, str]:
    gradients = " ".join(f"diff_{tensor}" for tensor in tensors.split())
    return {
        f"{name}_forward": f"{head} direction {tensors} {tail}",
        f"{name}_backward": f"{head} direction {tensors} {gradients} {tail} hint",
    }


_SIGNATURES = {
    **_convolution("convolution"),
    **_convolution("deconvolution"),
    "inner_product_forward": "prop src wei bia dst",
    "inner_product_backward_data": "diff_src wei diff_dst hint",
    "inner_product_backward_weights": "src diff_wei diff_bia diff_dst hint",
    "matmul": "src wei bia dst",
    "reorder": "src engine dst engine",  # and no engine before them
    "concat": "dst count axis sources",
    "sum": "dst count scales sources",
    "binary": "alg src src1 dst",
    "binary_v2": "alg src src1 src2 dst",
    "reduction": "alg src dst p eps",
    "shuffle_forward": "prop src dst axis group_size",
    "shuffle_backward": "diff_src diff_dst axis group_size hint",
    "eltwise_forward": "prop alg src dst alpha beta",
    "eltwise_backward": "alg diff_src diff_dst data alpha beta hint",
    "softmax_forward": "prop alg src dst axis",
    "softmax_backward": "alg diff_src diff_dst dst axis hint",
    "pooling_forward": f"prop alg src dst {_POOL}",
    "pooling_backward": f"alg diff_src diff_dst {_POOL} hint",
    "prelu_forward": "prop src wei dst",
    "prelu_backward": "src wei diff_src diff_wei diff_dst hint",
    "lrn_forward": "prop alg src dst local_size alpha beta k",
    "lrn_backward": "alg diff_src diff_dst src local_size alpha beta k hint",
    "resampling_forward": "prop alg factors src dst",
    "resampling_backward": "alg factors diff_src diff_dst hint",
    "batch_normalization_forward": "prop src dst eps flags",
    "batch_normalization_backward": "prop diff_src diff_dst src eps flags hint",
    "group_normalization_forward": "prop src dst groups eps flags",
    "group_normalization_backward": "prop diff_src diff_dst src groups eps flags hint",
    "layer_normalization_forward": "prop src dst mean eps flags",
    "layer_normalization_backward": "prop diff_src diff_dst src mean eps flags hint",
    "layer_normalization_forward_v2": "prop src dst mean ss_dtype eps flags",
    "layer_normalization_backward_v2": (
        "prop diff_src diff_dst src mean diff_ss_dtype ss_dtype eps flags hint"
    ),
    **_cell("vanilla_rnn", _RNN, "prop alg", "flags alpha beta"),
    **_cell("lstm", _LSTM),
    **_cell("gru", _RNN),
    **_cell("lbr_gru", _RNN),
    **_cell("augru", _AUGRU),
    **_cell("lbr_augru", _AUGRU),
}
SIGNATURES = {
    kind: (() if kind == "reorder" else ("engine",)) + tuple(names.split())
    for kind, names in _SIGNATURES.items()
}
SINCE = {
    "binary_v2": "3.7",
    **dict.fromkeys(("group_normalization_forward", "group_normalization_backward"), "3.3"),
    **dict.fromkeys(("layer_normalization_forward_v2", "layer_normalization_backward_v2"), "3.4"),
}


def creator(kind: str) -> str:
    base = kind.removesuffix("_v2")
    return f"{base}_primitive_desc_create{kind[len(base) :]}"
