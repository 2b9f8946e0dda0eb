"""The kinds of operation, each with the arguments of its `*_primitive_desc_create` in oneDNN 3.

The arguments are those between the engine and the attributes. A name that `ARGUMENT_TYPES` lacks
is a tensor. This module is plain data, and the only one of `native/` that drivers import.
"""

from typing import NamedTuple

from benchpy.model.operation import OperationKind

SIGNATURES: dict[str, tuple[str, ...]] = {}
SINCE: dict[str, str] = {}  # the first version that has a kind, if that is later than 3.0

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


class Passes(NamedTuple):
    forward: OperationKind
    backward: OperationKind


class LayerPasses(NamedTuple):
    """The passes of a primitive that has weights."""

    forward: OperationKind
    backward_data: OperationKind
    backward_weights: OperationKind


def _kind(name: str, arguments: str, since: str = "") -> OperationKind:
    engine = () if name == "reorder" else ("engine",)  # a reorder has one for each end
    SIGNATURES[name] = (*engine, *arguments.split())
    if since:
        SINCE[name] = since
    return OperationKind(name)


def _passes(name: str, forward: str, backward: str, suffix: str = "", since: str = "") -> Passes:
    return Passes(
        _kind(f"{name}_forward{suffix}", forward, since),
        _kind(f"{name}_backward{suffix}", f"{backward} hint", since),
    )


def _layer(name: str, alg: str = "", window: str = "") -> LayerPasses:
    return LayerPasses(
        _kind(f"{name}_forward", f"prop {alg} src wei bia dst {window}"),
        _kind(f"{name}_backward_data", f"{alg} diff_src wei diff_dst {window} hint"),
        _kind(f"{name}_backward_weights", f"{alg} src diff_wei diff_bia diff_dst {window} hint"),
    )


def _cell(name: str, tensors: str, head: str = "prop", tail: str = "flags") -> Passes:
    gradients = " ".join(f"diff_{tensor}" for tensor in tensors.split())
    return _passes(
        name, f"{head} direction {tensors} {tail}", f"{head} direction {tensors} {gradients} {tail}"
    )


CONVOLUTION = _layer("convolution", "alg", _WINDOW)
DECONVOLUTION = _layer("deconvolution", "alg", _WINDOW)
INNER_PRODUCT = _layer("inner_product")
MATMUL = _kind("matmul", "src wei bia dst")
REORDER = _kind("reorder", "src engine dst engine")
CONCAT = _kind("concat", "dst count axis sources")
SUM = _kind("sum", "dst count scales sources")
BINARY = _kind("binary", "alg src src1 dst")
BINARY_V2 = _kind("binary_v2", "alg src src1 src2 dst", since="3.7")
REDUCTION = _kind("reduction", "alg src dst p eps")
SHUFFLE = _passes("shuffle", "prop src dst axis group_size", "diff_src diff_dst axis group_size")
ELTWISE = _passes("eltwise", "prop alg src dst alpha beta", "alg diff_src diff_dst data alpha beta")
SOFTMAX = _passes("softmax", "prop alg src dst axis", "alg diff_src diff_dst dst axis")
POOLING = _passes("pooling", f"prop alg src dst {_POOL}", f"alg diff_src diff_dst {_POOL}")
PRELU = _passes("prelu", "prop src wei dst", "src wei diff_src diff_wei diff_dst")
LRN = _passes(
    "lrn",
    "prop alg src dst local_size alpha beta k",
    "alg diff_src diff_dst src local_size alpha beta k",
)
RESAMPLING = _passes("resampling", "prop alg factors src dst", "alg factors diff_src diff_dst")
BATCH_NORMALIZATION = _passes(
    "batch_normalization", "prop src dst eps flags", "prop diff_src diff_dst src eps flags"
)
GROUP_NORMALIZATION = _passes(
    "group_normalization",
    "prop src dst groups eps flags",
    "prop diff_src diff_dst src groups eps flags",
    since="3.3",
)
LAYER_NORMALIZATION = _passes(
    "layer_normalization",
    "prop src dst mean eps flags",
    "prop diff_src diff_dst src mean eps flags",
)
LAYER_NORMALIZATION_V2 = _passes(
    "layer_normalization",
    "prop src dst mean ss_dtype eps flags",
    "prop diff_src diff_dst src mean diff_ss_dtype ss_dtype eps flags",
    suffix="_v2",
    since="3.4",
)
VANILLA_RNN = _cell("vanilla_rnn", _RNN, "prop alg", "flags alpha beta")
LSTM = _cell("lstm", _LSTM)
GRU = _cell("gru", _RNN)
LBR_GRU = _cell("lbr_gru", _RNN)
AUGRU = _cell("augru", _AUGRU)
LBR_AUGRU = _cell("lbr_augru", _AUGRU)
GRAPH = OperationKind("graph")
# Plain functions, not primitives. Each has a module of its name with `make(api, owner, operation)`.
GEMM, BRGEMM, ZERO_PAD = FUNCTIONS = (
    OperationKind("gemm"),
    OperationKind("brgemm"),
    OperationKind("zeropad"),
)


def creator(kind: str) -> str:
    base = kind.removesuffix("_v2")
    return f"{base}_primitive_desc_create{kind[len(base) :]}"
