"""The `*_desc_init` functions of oneDNN 1.5 to 2.7, and which of them serves an operation.

Arguments are named as in `signatures.py`. `src=dst` is one descriptor for two tensors.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from benchpy.model.errors import Unsupported
from benchpy.model.operation import Operation, Tensor
from benchpy.native import signatures
from benchpy.native.library import Library


class Initializer(NamedTuple):
    function: str
    arguments: tuple[str, ...]  # after the operation descriptor
    since: str = ""


def _form(stem: str, arguments: str, since: str = "") -> Initializer:
    return Initializer(f"{stem}_desc_init", tuple(arguments.split()), since)


def _as_in_3(kind: str, stem: str = "", since: str = "", without: str = "") -> Initializer:
    names = (n for n in signatures.SIGNATURES[kind] if n not in ("engine", "hint", without))
    return _form(stem or kind, " ".join(names), since)


_DATA, _DIFF = "src=dst", "diff_src=diff_dst"
_PASSES = ("forward", "backward")
_WEIGHTED_PASSES = ("forward", "backward_data", "backward_weights")
_GRADIENTS_FOLLOW_DATA = ("prelu_backward",)

# The newest form comes first.
INITIALIZERS: dict[str, tuple[Initializer, ...]] = {
    **{
        f"{name}_{way}": (_as_in_3(f"{name}_{way}", f"{prefix}{name}_{way}"),)
        for name, prefix in (
            ("convolution", "dilated_"),
            ("deconvolution", "dilated_"),
            ("inner_product", ""),
        )
        for way in _WEIGHTED_PASSES
    },
    **{
        f"{name}_{way}": (_as_in_3(f"{name}_{way}", since="2.6" if "augru" in name else ""),)
        for name in ("resampling", "vanilla_rnn", "gru", "lbr_gru", "augru", "lbr_augru")
        for way in _PASSES
    },
    **{
        f"lstm_{way}": (_as_in_3(f"lstm_{way}")._replace(function=f"lstm_{way}_desc_init_v3"),)
        for way in _PASSES
    },
    **{
        f"pooling_{way}": (
            _as_in_3(f"pooling_{way}", f"pooling_v2_{way}", "1.7"),
            _as_in_3(f"pooling_{way}", without="dilations"),
        )
        for way in _PASSES
    },
    "matmul": (_as_in_3("matmul"),),
    "binary": (_as_in_3("binary"),),
    "reduction": (_as_in_3("reduction", since="1.7"),),
    "shuffle_forward": (_form("shuffle_forward", f"prop {_DATA} axis group_size"),),
    "shuffle_backward": (_form("shuffle_backward", f"{_DIFF} axis group_size"),),
    "eltwise_forward": (_form("eltwise_forward", f"prop alg {_DATA} alpha beta"),),
    "eltwise_backward": (_form("eltwise_backward", f"alg {_DIFF} data alpha beta"),),
    "softmax_forward": (
        _as_in_3("softmax_forward", "softmax_v2_forward", "2.6"),
        _form("softmax_forward", f"prop {_DATA} axis"),
        _form("logsoftmax_forward", f"prop {_DATA} axis"),
    ),
    "softmax_backward": (
        _as_in_3("softmax_backward", "softmax_v2_backward", "2.6"),
        _form("softmax_backward", f"{_DIFF} dst axis"),
        _form("logsoftmax_backward", f"{_DIFF} dst axis"),
    ),
    "prelu_forward": (_form("prelu_forward", f"prop {_DATA} wei", "2.1"),),
    "prelu_backward": (_form("prelu_backward", f"src wei {_DIFF} diff_wei", "2.1"),),
    "lrn_forward": (_form("lrn_forward", f"prop alg {_DATA} local_size alpha beta k"),),
    "lrn_backward": (_form("lrn_backward", f"alg {_DIFF} src local_size alpha beta k"),),
    "batch_normalization_forward": (
        _form("batch_normalization_forward", f"prop {_DATA} eps flags"),
    ),
    "batch_normalization_backward": (
        _form("batch_normalization_backward", f"prop {_DIFF} src eps flags"),
    ),
    "layer_normalization_forward": (
        _as_in_3("layer_normalization_forward", "layer_normalization_v2_forward", "2.7"),
        _form("layer_normalization_forward", f"prop {_DATA} mean eps flags"),
    ),
    "layer_normalization_backward": (
        _as_in_3("layer_normalization_backward", "layer_normalization_v2_backward", "2.7"),
        _form("layer_normalization_backward", f"prop {_DIFF} src mean eps flags"),
    ),
}
# These have no operation descriptor. Their arguments follow the primitive descriptor.
CREATORS = {
    "reorder": ("src", "engine", "dst", "engine", "attributes"),
    "concat": ("dst", "count", "axis", "sources", "attributes", "engine"),
    "sum": ("dst", "count", "scales", "sources", "attributes", "engine"),
}


def initializer(library: Library, operation: Operation) -> Initializer:
    """The newest form that the library has, if that can express the operation."""
    kind, values = operation.kind, operation.arguments
    if kind not in INITIALIZERS:
        library.require(signatures.SINCE.get(kind, "3.0"), kind)
    if kind == "matmul" and len(operation.by_name["dst"].dims) > 3:  # it would be misread
        library.require("1.7", "matmul with several batch dimensions")
    newest, *older = INITIALIZERS[kind]
    if not older or library.has(newest.function):
        return newest
    if any(values.get("dilations", ())):
        library.require(newest.since, "dilated pooling")
    if kind.startswith("softmax") and values["alg"] != "softmax_accurate":
        if values["alg"] != "softmax_log":
            library.require("3.9", values["alg"])
        return older[1]
    return older[0]


def with_layouts_chosen(library: Library, operation: Operation) -> Operation:
    """Chooses as oneDNN 3 would for the tensors whose tag `any` old versions leave undecided."""
    tensors = operation.by_name

    def chosen(tensor: Tensor) -> Tensor:
        if tensor.tag != "any" or tensor.strides:
            return tensor
        if tensor.name.startswith("post_op") and library.version < (2, 4):
            model = tensors["dst"] if tensors["dst"].dims == tensor.dims else tensor
            return tensor._replace(tag="abx" if model.tag == "any" else model.tag)
        follows = operation.kind in _GRADIENTS_FOLLOW_DATA and tensor.name in _DIFF.split("=")
        if follows or (operation.kind, tensor.name) == ("binary", "src1"):
            model = tensors.get("src") or tensors["dst"]
            other = tensors.get("diff_dst", tensor)
            model = model if other.tag == "any" else other
            return tensor._replace(tag="abx" if model.strides else model.tag)
        return tensor

    return replace(operation, tensors=tuple(map(chosen, operation.tensors)))


def spelled(library: Library, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """An operation's arguments, with algorithms and flags as this version names them."""
    if values.get("alg", "").startswith("eltwise_"):
        alg = eltwise_name(library, values["alg"], values.get("alpha", 0), values.get("beta", 0))
        return {**values, "alg": alg}
    if joins_scale_and_shift(library, values):
        others = (flag for flag in values["flags"] if flag not in ("use_scale", "use_shift"))
        return {**values, "flags": (*others, "use_scaleshift")}
    return values


def joins_scale_and_shift(library: Library, values: Mapping[str, Any]) -> bool:
    return library.version < (2, 3) and {"use_scale", "use_shift"} <= set(values.get("flags") or ())


def eltwise_name(library: Library, name: str, alpha: float, beta: float) -> str:
    """An algorithm's name in this version. Two gained parameters only in oneDNN 3."""
    if name == "eltwise_soft_relu":
        return {1.0: name, -1.0: "eltwise_logsigmoid"}.get(alpha, "eltwise_soft_relu_v2")
    if name == "eltwise_hardswish" and (abs(alpha - 1 / 6) > 2**-27 or beta != 0.5):
        raise Unsupported(
            f"hardswish with alpha other than 1/6 or beta other than 0.5 needs oneDNN 3.0; "
            f"this is {library.version_text}"
        )
    return name
