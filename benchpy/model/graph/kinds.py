"""The kinds of op that a graph can hold, by their names in oneDNN's JSON."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple


class Family(Enum):
    """Kinds whose shapes, axes and references follow one rule."""

    UNARY = auto()
    UNARY_GRADIENT = auto()
    BINARY = auto()
    SELECT = auto()
    COPY = auto()
    INDEX = auto()
    DROPOUT = auto()
    BY_CHANNEL = auto()  # a source and a bias or a slope
    BIAS_GRADIENT = auto()
    PRELU_GRADIENT = auto()
    QUANTIZATION = auto()
    MATMUL = auto()
    CONVOLUTION = auto()
    POOL = auto()
    INTERPOLATION = auto()
    NORMALIZATION = auto()
    SOFTMAX = auto()
    REDUCTION = auto()
    CONCAT = auto()
    RESHAPE = auto()
    TRANSPOSE = auto()
    END = auto()
    WILDCARD = auto()


PRODUCTS = (Family.MATMUL, Family.CONVOLUTION)
MOVES = (Family.COPY, Family.RESHAPE, Family.TRANSPOSE)
CONVERSIONS = (*MOVES, Family.QUANTIZATION)


class OpKind(NamedTuple):
    family: Family
    inputs: tuple[int, ...]  # the numbers that it may have; empty for any
    outputs: tuple[int, ...]
    defaults: Mapping[str, Any]  # of its attributes; None where one is required
    since: str = "3.0"


def _typed(type_name: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), type_name)


ATTRIBUTE_TYPES = {
    **_typed("f32", "alpha beta epsilon max min momentum"),
    **_typed("f32[]", "scales"),
    **_typed("s64", "axis begin_norm_axis groups"),
    **_typed("s64[]", "axes dilations dst_shape kernel order output_padding pads_begin pads_end"),
    **_typed("s64[]", "shape sizes src_shape strides weights_shape zps group_shape"),
    **_typed("bool", "exclude_pad keep_dims keep_stats per_channel_broadcast special_zero"),
    **_typed("bool", "transpose_a transpose_b use_affine use_dst"),
    **_typed("string", "auto_broadcast auto_pad coordinate_transformation_mode data_format mode"),
    **_typed("string", "qtype rounding_type weights_format accumulation_mode"),
}
ATTRIBUTE_CHOICES = {
    "auto_broadcast": ("none", "numpy"),
    "auto_pad": ("None", "SAME_UPPER", "SAME_LOWER", "VALID"),
    "coordinate_transformation_mode": ("half_pixel", "align_corners"),
    "data_format": ("NCX", "NXC"),
    "qtype": ("per_tensor", "per_channel", "per_group"),
    "rounding_type": ("floor", "ceil"),
    "weights_format": ("OIX", "XIO", "IOX", "XOI"),
    "accumulation_mode": ("strict", "relaxed", "any", "f32", "s32", "f16"),
}
MODES = {
    **dict.fromkeys(("GELU", "GELUBackward"), ("gelu_erf", "gelu_tanh")),
    **dict.fromkeys(
        ("Interpolate", "InterpolateBackward"), ("nearest", "linear", "bilinear", "trilinear")
    ),
    "SoftMax": ("none", "inf_as_zero"),
}


def _kinds(
    family: Family, names: str, inputs: tuple[int, ...], outputs: tuple[int, ...], **defaults: Any
) -> dict[str, OpKind]:
    """The same entry of `KINDS` for each of the names, with its numbers of inputs and outputs."""
    return dict.fromkeys(names.split(), OpKind(family, inputs, outputs, defaults))


def _unary(names: str, **defaults: Any) -> dict[str, OpKind]:
    return _kinds(Family.UNARY, names, (1,), (1,), **defaults)


def _gradient(names: str, **defaults: Any) -> dict[str, OpKind]:
    return _kinds(Family.UNARY_GRADIENT, names, (2,), (1,), **defaults)


def _convolution(name: str, inputs: tuple[int, ...], **defaults: Any) -> dict[str, OpKind]:
    weights_format = "XOI" if name.startswith("ConvTranspose") else "XIO"
    usual = {"dilations": None, "groups": 1, "weights_format": weights_format, "output_padding": ()}
    return _kinds(Family.CONVOLUTION, name, inputs, (1,), **_WINDOW, **usual, **defaults)


def _pool(name: str, inputs: int, **defaults: Any) -> dict[str, OpKind]:
    usual = {"kernel": None, "dilations": (), "rounding_type": "floor"}
    return _kinds(Family.POOL, name, (inputs,), (1,), **_WINDOW, **usual, **defaults)


def _normalization(
    name: str, inputs: tuple[int, ...], outputs: tuple[int, ...], **defaults: Any
) -> dict[str, OpKind]:
    return _kinds(Family.NORMALIZATION, name, inputs, outputs, epsilon=1e-5, **defaults)


_FORMAT: dict[str, Any] = {"data_format": "NXC"}
_WINDOW = {**_FORMAT, "strides": None, "pads_begin": (), "pads_end": (), "auto_pad": "None"}
_BROADCAST: dict[str, Any] = {"auto_broadcast": "numpy"}
_QUANTIZATION: dict[str, Any] = {"qtype": "per_tensor", "axis": 1}
_AFFINE: dict[str, Any] = {"use_affine": True, "keep_stats": True}
_RESIZING = {
    **_FORMAT,
    "mode": None,
    "sizes": (),
    "scales": (),
    "coordinate_transformation_mode": "half_pixel",
}
_ARITHMETIC = "Add Subtract Multiply Divide Maximum Minimum SquaredDifference GreaterEqual"
_REDUCTIONS = "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"

KINDS = {
    **_unary("Abs Exp HardSwish Log Mish Reciprocal ReLU Round Sigmoid Sqrt Square Tanh"),
    **_unary("Clamp", min=None, max=None),
    **_unary("Elu LeakyReLU", alpha=None),
    **_unary("GELU", mode="gelu_erf"),
    **_unary("HardSigmoid", alpha=None, beta=None),
    **_unary("Pow", beta=None),
    **_unary("SoftPlus", beta=1.0),
    **_gradient("AbsBackward HardSwishBackward MishBackward"),
    **_gradient("ReLUBackward SigmoidBackward SqrtBackward TanhBackward", use_dst=True),
    **_gradient("ClampBackward", min=None, max=None, use_dst=True),
    **_gradient("EluBackward", alpha=None, use_dst=True),
    **_gradient("GELUBackward", mode="gelu_erf"),
    **_gradient("HardSigmoidBackward", alpha=None, beta=None),
    **_gradient("SoftPlusBackward", beta=1.0),
    **_kinds(Family.BINARY, _ARITHMETIC, (2,), (1,), **_BROADCAST),
    **_kinds(Family.SELECT, "Select", (3,), (1,), **_BROADCAST),
    **_kinds(Family.COPY, "Reorder TypeCast", (1,), (1,)),
    **_kinds(Family.INDEX, "GenIndex", (1,), (1,), axis=None),
    **_kinds(Family.DROPOUT, "Dropout", (4,), (1, 2)),
    **_kinds(Family.BY_CHANNEL, "BiasAdd", (2,), (1,), **_FORMAT),
    **_kinds(Family.BY_CHANNEL, "PReLU", (2,), (1,), per_channel_broadcast=True, **_FORMAT),
    **_kinds(Family.BIAS_GRADIENT, "BiasAddBackprop", (1,), (1,), **_FORMAT),
    **_kinds(Family.PRELU_GRADIENT, "PReLUBackward", (3,), (2,), **_FORMAT),
    **_kinds(
        Family.QUANTIZATION, "Quantize Dequantize", (1,), (1,), scales=None, zps=(), **_QUANTIZATION
    ),
    **_kinds(
        Family.QUANTIZATION,
        "DynamicQuantize DynamicDequantize",
        (2, 3),
        (1,),
        group_shape=(),
        **_QUANTIZATION,
    ),
    **_kinds(
        Family.MATMUL,
        "MatMul",
        (2, 3),
        (1,),
        transpose_a=False,
        transpose_b=False,
        accumulation_mode="strict",
    ),
    **_convolution("Convolution", (2, 3)),
    **_convolution("ConvolutionBackwardData", (2,), dst_shape=()),
    **_convolution("ConvolutionBackwardWeights", (2,), weights_shape=()),
    **_convolution("ConvTranspose", (2, 3)),
    **_convolution("ConvTransposeBackwardData", (2,)),
    **_convolution("ConvTransposeBackwardWeights", (2,), weights_shape=()),
    **_pool("AvgPool", 1, exclude_pad=None),
    **_pool("AvgPoolBackward", 1, exclude_pad=None, src_shape=()),
    **_pool("MaxPool", 1),
    **_pool("MaxPoolBackward", 2),
    **_kinds(Family.INTERPOLATION, "Interpolate", (1,), (1,), **_RESIZING),
    **_kinds(Family.INTERPOLATION, "InterpolateBackward", (2,), (1,), **_RESIZING),
    **_normalization("BatchNormInference", (5,), (1,), **_FORMAT),
    **_normalization("BatchNormForwardTraining", (3, 5), (5,), momentum=0.5, **_FORMAT),
    **_normalization("BatchNormTrainingBackward", (4, 5), (1, 2, 3), **_FORMAT),
    **_normalization("GroupNorm", (1, 3), (1, 3), groups=None, **_AFFINE, **_FORMAT),
    **_normalization("LayerNorm", (1, 3), (1, 3), begin_norm_axis=-1, **_AFFINE),
    **_normalization("LayerNormBackward", (4, 5, 6), (1, 3), begin_norm_axis=-1, use_affine=True),
    **_normalization("RMSNorm", (1, 2), (1,), begin_norm_axis=-1),
    **_kinds(Family.SOFTMAX, "SoftMax", (1,), (1, 2), axis=1, mode="none"),
    **_kinds(Family.SOFTMAX, "SoftMaxBackward", (2,), (1,), axis=1),
    **_kinds(Family.SOFTMAX, "LogSoftmax", (1,), (1,), axis=-1),
    **_kinds(Family.SOFTMAX, "LogSoftmaxBackward", (2,), (1,), axis=-1),
    **_kinds(Family.REDUCTION, _REDUCTIONS, (1,), (1,), axes=(), keep_dims=False),
    **_kinds(Family.CONCAT, "Concat", tuple(range(1, 65)), (1,), axis=None),
    **_kinds(Family.RESHAPE, "StaticReshape", (1,), (1,), shape=None, special_zero=None),
    **_kinds(Family.TRANSPOSE, "StaticTranspose", (1,), (1,), order=None),
    **_kinds(Family.END, "End", (1,), (0,)),
    **_kinds(Family.WILDCARD, "Wildcard", (), ()),
}
_LATER_KINDS = {
    "3.1": "HardSigmoid HardSigmoidBackward",
    "3.2": "Select Pow",
    "3.6": "GroupNorm",
    "3.7": "GenIndex GreaterEqual",
    "3.11": "RMSNorm",
    "3.12": "Dropout",
}
KINDS |= {
    name: KINDS[name]._replace(since=version)
    for version, names in _LATER_KINDS.items()
    for name in names.split()
}
# The position of a last, optional input, whose values stand for an attribute such as the axes.
ATTRIBUTE_INPUTS = {
    **dict.fromkeys((*_REDUCTIONS.split(), "AvgPoolBackward", "Interpolate"), 1),
    **dict.fromkeys(("ConvolutionBackwardData", "ConvolutionBackwardWeights"), 2),
    **dict.fromkeys(("ConvTransposeBackwardWeights", "InterpolateBackward"), 2),
}
KINDS |= {
    name: KINDS[name]._replace(inputs=(position, position + 1))
    for name, position in ATTRIBUTE_INPUTS.items()
}
# The guide's spellings, where those of the JSON differ.
KIND_ALIASES = {"BiasAddBackward": "BiasAddBackprop", "LogSoftMax": "LogSoftmax"}
