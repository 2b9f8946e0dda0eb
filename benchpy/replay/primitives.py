"""For each primitive of a verbose log, its driver and that driver's options."""

import re
from collections.abc import Callable, Sequence

from benchpy.drivers.common.rnn_tensors import CONFIGURATIONS
from benchpy.model.errors import InputError
from benchpy.parsers.older import modern_descriptor
from benchpy.parsers.verbose import CUT
from benchpy.parsers.verbose_tensors import LoggedTensor
from benchpy.replay.attributes import logged_attributes, modern_eltwise
from benchpy.replay.call import Call

Values = dict[str, str]  # by option; an empty value leaves the default
_DATA = ("src", "data", "diff_src", "diff")
_RESULT = ("dst", "diff_dst")


def _types(*tensors: LoggedTensor) -> str:
    return ":".join(tensor.dtype for tensor in tensors)


def _strides(call: Call, *tensors: LoggedTensor) -> str:
    strides = [call.strides(tensor) for tensor in tensors]
    return ":".join(strides) if any(strides) else ""


def _tag_or(call: Call, tensor: LoggedTensor, usual: str) -> str:
    """Where strides give the layout, the tag has to stay at its default."""
    return usual if call.strides(tensor) else call.tag(tensor)


def _product(call: Call, with_strides: bool) -> Values:
    src, wei, bias = call.one("src"), call.one("wei"), call.find("bia")
    dst = call.one("src_fused", "dst")

    def tag(tensor: LoggedTensor) -> str:
        if tensor.kind == "sparse" or (with_strides and call.strides(tensor)):
            return "any"
        return call.weights_tag(tensor) if tensor is wei else call.tag(tensor)

    return {
        "dt": _types(src, wei, dst),
        "bia-dt": bias.dtype if bias else "",
        "stag": tag(src),
        "wtag": tag(wei),
        "dtag": tag(dst),
        "strides": _strides(call, src, wei, dst) if with_strides else "",
    }


def _layer(call: Call, with_strides: bool = False) -> Values:
    values = _product(call, with_strides) | {"dir": call.direction}
    if values["bia-dt"]:
        values["dir"] = {"FWD_D": "FWD_B", "BWD_W": "BWD_WB"}.get(call.direction, call.direction)
    return values


def _convolution(call: Call) -> Values:
    ranks = {len(re.sub(r"\d.*", "", call.one(name).tag)) for name in ("src", "wei")}
    if len(ranks) == 1:  # 0.x writes g1 for weights without groups too
        call.descriptor = re.sub(r"g1(?!\d)", "", call.descriptor)
    if re.search(r"\bdw[:_]k", call.record.attributes):
        # Older logs give the size after the fused depthwise convolution, not the one before.
        call.descriptor = re.sub(r"i([dhw])(\d+)o\1\d+", r"i\1\2o\1\2", call.descriptor)
    alg = call["alg"].partition("_")[2].replace("winograd", "wino")
    return _layer(call, call.record.primitive == "convolution") | {"alg": alg}


def _matmul(call: Call) -> Values:
    modern = modern_descriptor("matmul", re.sub("^b", "mb", call.descriptor))
    call.descriptor = ":".join(modern.split(":")[:2])
    values = _product(call, True)
    values["runtime_dims_masks"] = call.auxiliary.get("runtime_dims_masks", "")
    if (bias := call.find("bia")) and (mask := bias.extra_number("_mask")) is not None:
        values["bia_mask"] = str(mask)
    encodings = [t.tag if t.kind == "sparse" else "" for t in call.all("src", "wei", "dst")]
    if "grouped" in encodings:
        raise InputError("of a grouped matmul, whose group sizes are not logged")
    if any(encodings):
        call.assumed.add("sparse tensors have the default sparsity")
        values["encoding"] = ":".join(encodings)
    return values


def _gemm(call: Call) -> Values:
    a, b, c = call.one("src"), call.one("wei"), call.one("dst")
    given = logged_attributes(call.record.attributes)
    if c.dtype == "s32":
        call.assumed.add("an integer gemm has no offsets for A and B, and one for all of C")
    return {
        "dt": _types(a, b, c),
        "transa": str(a.tag == "ba"),
        "transb": str(b.tag == "ba"),
        "ld": ":".join(given.get(name, "0") for name in ("lda", "ldb", "ldc")),
        "alpha": given.get("scales", given.get("oscale", "")).rpartition(":")[2],
        "beta": given.get("post-ops", "").rpartition(":")[2],
    }


def _same_shape(call: Call) -> Values:
    data = call.one(*_DATA)
    return {"dir": call.direction, "dt": data.dtype, "tag": _data_tag(call)}


def _data_tag(call: Call) -> str:
    """A backward pass may ask for `any`, but the forward pass that it needs cannot."""
    return call.exact_tag(call.one(*_DATA))


def _eltwise(call: Call) -> Values:
    if "alpha" not in call.auxiliary:
        call.assumed.add("alpha and beta are 0")
        call.descriptor = "x".join(re.findall(r"\d+", call.descriptor))
    alg, alpha, beta = modern_eltwise(
        call["alg"], call.auxiliary.get("alpha", "0"), call.auxiliary.get("beta", "0")
    )
    return _same_shape(call) | {"alg": alg, "alpha": alpha, "beta": beta}


def _lrn(call: Call) -> Values:
    call.assumed.add("an LRN has the default alpha and k")
    return _same_shape(call) | {"alg": call["alg"].split("_")[1].upper()}


def _shuffle(call: Call) -> Values:
    group = call.auxiliary.get("group_size") or call["group"]
    return _same_shape(call) | {"axis": call["axis"], "group": group}


def _pooling(call: Call) -> Values:
    src = call.one(*_DATA)
    dst = call.find(*_RESULT) or src
    values = _same_shape(call) | {"dt": _types(src, dst), "alg": call["alg"]}
    if not call.is_forward and src.has_blocks and dst.has_blocks:
        values["tag"] = call.exact_tag(dst)  # the forward pass's; diff_src is derived from it
    return values


def _resampling(call: Call) -> Values:
    return {
        "dir": call.direction,
        "sdt": call.one(*_DATA).dtype,
        "ddt": call.one(*_RESULT).dtype,
        "tag": _data_tag(call),
        "alg": call["alg"].removeprefix("resampling_"),
    }


def _softmax(call: Call) -> Values:
    src = call.one(*_DATA, "dst")
    dst = call.find(*_RESULT) or src
    if call.descriptor.startswith("mb"):
        call.descriptor = "x".join(re.findall(r"\d+", call.descriptor))
    if "axis" not in call.auxiliary:
        call.assumed.add("a softmax is over axis 1")
    alg = call.auxiliary.get("alg", call.record.primitive)
    return {
        "dir": call.direction,
        "sdt": src.dtype,
        "ddt": dst.dtype,
        "stag": call.exact_tag(src),
        "dtag": call.tag(dst),
        "alg": "LOGSOFTMAX" if "log" in alg else "SOFTMAX" + "_INF_AS_ZERO" * ("inf" in alg),
        "axis": call.auxiliary.get("axis", ""),
    }


def _flags(call: Call) -> str:
    flags = call["flags"]
    if flags.isdigit():
        flags = "".join(letter for bit, letter in enumerate("GSR") if int(flags) >> bit & 1)
    call.assumed.add("a normalization has the default epsilon")
    return flags.replace("S", "CH")  # scale and shift were once one tensor


def _batch_normalization(call: Call) -> Values:
    data = call.one(*_DATA)
    values = {"dir": call.direction, "dt": data.dtype, "flags": _flags(call)}
    if call.strides(data):
        return values | {"strides": _strides(call, data, data)}
    return values | {"tag": _data_tag(call)}


def _normalization(call: Call) -> Values:
    src = call.one(*_DATA)
    dst = call.find(*_RESULT) or src
    tags = f"{_data_tag(call)}:{call.tag(dst)}"
    return {"dir": call.direction, "dt": _types(src, dst), "tag": tags, "flags": _flags(call)}


def _layer_normalization(call: Call) -> Values:
    statistics, scale = call.find("stats"), call.find("scale", "shift")
    return _normalization(call) | {
        "stat_tag": call.tag(statistics) if statistics else "",
        "ss_dt": scale.dtype if scale else "",
    }


def _prelu(call: Call) -> Values:
    src, wei = call.one(*_DATA), call.one("wei")
    tags = f"{_data_tag(call)}:{call.tag(wei)}"
    return {"dir": call.direction, "sdt": _types(src, wei), "stag": tags}


def _ends(call: Call) -> Values:
    src, dst = call.one("src"), call.one("dst")
    return {"sdt": src.dtype, "ddt": dst.dtype}


def _reduction(call: Call) -> Values:
    tags = {"stag": call.tag(call.one("src")), "dtag": call.tag(call.one("dst"))}
    alg = call["alg"].removeprefix("reduction_")
    return _ends(call) | tags | {"alg": alg, "p": call["p"], "eps": call["eps"]}


def _reorder(call: Call) -> Values:
    src, dst = call.one("src"), call.one("dst")
    masks = {"s8s8_comp": dst.extra_number("s8m"), "zp_comp": dst.extra_number("zpm")}
    if "rnn_data_qparams" in call.record.attributes:
        raise InputError("of a reorder that quantizes for an RNN, which has no driver")
    return _ends(call) | {
        "stag": _tag_or(call, src, ""),
        "dtag": _tag_or(call, dst, ""),
        "strides": _strides(call, src, dst),
        "oflag": "+".join(f"{name}:{mask}" for name, mask in masks.items() if mask is not None),
        "runtime-dim-mask": call.auxiliary.get("runtime-dim-mask", ""),
    }


def _binary(call: Call) -> Values:
    # Version 1 puts a space before the result's size, and `select` adds its condition's.
    call.descriptor = ":".join(re.split("[: ]", call.descriptor)[:2])
    (first, second), dst = call.all("src", "src0", "src1")[:2], call.one("dst")
    return {
        "sdt": _types(first, second),
        "ddt": dst.dtype,
        "stag": f"{_tag_or(call, first, 'abx')}:{_tag_or(call, second, 'any')}",
        "dtag": _tag_or(call, dst, "any"),
        "strides": _strides(call, first, second, dst),
        "alg": call["alg"],
    }


def _gathering(call: Call, sources: Sequence[LoggedTensor]) -> Values:
    dst = call.one("dst")
    return {"ddt": dst.dtype, "stag": ":".join(map(call.tag, sources)), "dtag": call.tag(dst)}


def _concat(call: Call) -> Values:
    call.descriptor = call.descriptor.partition(" ")[0]
    if "axis" not in call.auxiliary:
        raise InputError("of a concat whose axis and sources are not logged")
    return _gathering(call, call.all("src")) | {"sdt": call.one("src").dtype, "axis": call["axis"]}


def _sum(call: Call) -> Values:
    call.assumed.add("a sum's scales are 1")
    sources = call.all("src") * int(call.auxiliary.get("num", 1))
    return _gathering(call, sources) | {"sdt": _types(*sources)}


def _rnn(call: Call) -> Values:
    if not (src := call.find("src_layer")):
        raise InputError("of an RNN whose tensors are not logged")
    wei, dst = call.one("wei_layer"), call.one("dst_layer")
    state, bias = call.find("src_iter", "dst_iter") or src, call.find("bias")
    if not (bias and call.find("src_iter") and call.find("dst_iter")):
        call.assumed.add("an RNN has a bias, and initial and final states")
    fitting = [
        name
        for name, types in CONFIGURATIONS.items()
        if types == (state.dtype, src.dtype, dst.dtype, bias.dtype if bias else "f32")
    ]
    if not fitting:
        raise InputError("of an RNN with data types that no --cfg has")
    if "dlc" in call.descriptor:
        call.descriptor = call.descriptor.replace("dic", "dhc").partition("dlc")[0]
    dense = src._replace(strides=""), dst._replace(strides="")  # see --trivial-strides
    # Version 3.2 does not mark an RNN's `any`. Gaps, or a backward pass's two layouts, betray it.
    chosen = wei.strides or not (call.is_forward or wei.asked_any)
    if chosen and not wei.asked_any:
        call.assumed.add("the library chose the layout of an RNN's weights")
    wei = wei._replace(asked_any=True) if chosen else wei
    activation = call["activation"].removeprefix("eltwise_").upper()
    return {
        "prop": call.direction,
        "cfg": fitting[0],
        "tag": f"{call.tag(dense[0])}:{call.weights_tag(wei)}:{call.tag(dense[1])}",
        "alg": call["alg"].upper(),
        "with-peephole": str(bool(call.find("wei_peephole"))),
        "with-projection": str(bool(call.find("wei_proj"))),
        "direction": call["direction"].rpartition("_")[2],
        "activation": activation if call["alg"] == "vanilla_rnn" else "UNDEF",
        "trivial-strides": str(not src.strides),
        "flags": call.auxiliary.get("flags", ""),
    }


def _zero_pad(call: Call) -> Values:
    if not call.tensors:
        raise InputError(CUT)
    return {"dt": call.tensors[0].dtype, "tag": call.exact_tag(call.tensors[0])}


# By the log's name for the primitive, less any `_v2`.
PRIMITIVES: dict[str, tuple[str, Callable[[Call], Values]]] = {
    "batch_normalization": ("bnorm", _batch_normalization),
    "binary": ("binary", _binary),
    "concat": ("concat", _concat),
    "convolution": ("conv", _convolution),
    "deconvolution": ("deconv", _convolution),
    "eltwise": ("eltwise", _eltwise),
    "gemm_api": ("gemm", _gemm),
    "group_normalization": ("gnorm", _normalization),
    "inner_product": ("ip", _layer),
    "layer_normalization": ("lnorm", _layer_normalization),
    "logsoftmax": ("softmax", _softmax),
    "lrn": ("lrn", _lrn),
    "matmul": ("matmul", _matmul),
    "pooling": ("pool", _pooling),
    "prelu": ("prelu", _prelu),
    "reduction": ("reduction", _reduction),
    "reorder": ("reorder", _reorder),
    "resampling": ("resampling", _resampling),
    "rnn": ("rnn", _rnn),
    "shuffle": ("shuffle", _shuffle),
    "softmax": ("softmax", _softmax),
    "sum": ("sum", _sum),
    "zero_pad": ("zeropad", _zero_pad),
}
