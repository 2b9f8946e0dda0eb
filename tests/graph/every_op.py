"""A small graph for each kind of op, in the variants that its reference tells apart."""

from tests.graphs import convolution, op, window


def plain(kinds):
    return {kind: {} for kind in kinds.split()}


MAP, LAST = "f32:2x6x5x7", "f32:2x5x7x6"
NCX = {"data_format": "NCX"}
ONE_INPUT = {
    **plain("Abs Exp HardSwish Log Mish Reciprocal ReLU Round Sigmoid"),
    **plain("Sqrt Square Tanh GELU SoftPlus Reorder LogSoftmax SoftMax"),
    "Clamp": {"min": -0.5, "max": 1.5},
    "Elu": {"alpha": 0.5},
    "LeakyReLU": {"alpha": 0.1},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "Pow": {"beta": 1.5},
    "StaticReshape": {"shape": [0, 3, -1, 7], "special_zero": True},
    "StaticTranspose": {"order": [0, 3, 1, 2]},
    "BiasAddBackprop": NCX,
    "AvgPool": window(stride=2, kernel=[3, 2], exclude_pad=True),
    "MaxPool": window(stride=2, padding=0, kernel=[2, 2], rounding_type="ceil"),
    "Interpolate": {"mode": "linear", "sizes": [8, 4], **NCX},
    **{
        f"Reduce{name}": {"axes": [1, -1]}
        for name in ["L1", "L2", "Max", "Mean", "Min", "Prod", "Sum"]
    },
}
TWO_INPUTS = {
    **plain("Add Subtract Multiply Divide Maximum Minimum SquaredDifference"),
    **plain("AbsBackward HardSwishBackward MishBackward GELUBackward"),
    **plain("ReLUBackward SigmoidBackward SqrtBackward TanhBackward"),
    **plain("SoftPlusBackward SoftMaxBackward LogSoftmaxBackward"),
    "ClampBackward": {"min": -0.5, "max": 1.5, "use_dst": False},
    "EluBackward": {"alpha": 0.5, "use_dst": False},
    "HardSigmoidBackward": {"alpha": 0.2, "beta": 0.5},
    "Concat": {"axis": 1},
}
CHANNELS = " ".join(f"{number}:f32:6" for number in range(1, 5))
SCALES = {"scales": [0.03, 0.02, 0.011, 0.05, 0.04, 0.06], "qtype": "per_channel", "axis": 1}
TRANSPOSED = convolution("IOX", stride=2)
OPS = [
    *(op(kind, f"0:{MAP}", "9", **attributes) for kind, attributes in ONE_INPUT.items()),
    *(op(kind, f"0:{MAP} 1:{MAP}", "9", **attributes) for kind, attributes in TWO_INPUTS.items()),
    op("Add", f"0:{MAP} 1:f32:5x1", "9"),
    op("Multiply", f"0:{MAP} 1:f32:-", "9"),
    op("GELU", f"0:{MAP}", "9", mode="gelu_tanh"),
    op("SoftMax", f"0:{MAP}", "9 10", axis=-1),
    op("TypeCast", f"0:{MAP}", "9:bf16"),
    op("GenIndex", f"0:{MAP}", "9:s32", axis=-2),
    op("GreaterEqual", f"0:{MAP} 1:{MAP}", "9:boolean"),
    op("Select", f"1:boolean:2x1x5x7 0:{MAP} 2:f32:1", "9"),
    op("Dropout", f"0:{MAP} 1:s64:- 2:s64:- 3:f32:-", "9"),
    op("BiasAdd", f"0:{LAST} 1:f32:6", "9"),
    op("PReLU", f"0:{MAP} 1:f32:6", "9", **NCX),
    op("PReLUBackward", f"0:{MAP} 1:f32:1x6x1x1 2:{MAP}", "9 10", **NCX),
    op("Quantize", f"0:{MAP}", "9:s8", **SCALES),
    op("Quantize", f"0:{MAP}", "9:u8", scales=[0.07], zps=[100]),
    op("Dequantize", "1:u8:2x6x5x7", "9", scales=[0.07], zps=[100]),
    op("DynamicQuantize", f"0:{MAP} 1:f32:1 2:s32:1", "9:s8"),
    op("DynamicDequantize", "1:s8:2x6x5x7 2:f32:6", "9", qtype="per_channel"),
    op(
        "DynamicDequantize",
        "1:u4:64x8 2:f32:2x8 3:u4:2x8",
        "9",
        qtype="per_group",
        group_shape=[32, 1],
    ),
    op("MatMul", f"0:{MAP} 1:f32:6x3x5 2:f32:3", "9", transpose_a=True, transpose_b=True),
    op("MatMul", f"0:{MAP} 1:f32:7", "9"),
    op("Convolution", f"0:{MAP} 1:f32:4x3x3x2 2:f32:4", "9", **convolution(groups=2)),
    op("Convolution", f"0:{LAST} 1:f32:3x2x6x4", "9", **convolution("XIO", data_format="NXC")),
    op(
        "ConvolutionBackwardData",
        f"0:{MAP} 1:f32:6x4x3x3",
        "9",
        **convolution(dst_shape=[2, 4, 5, 7]),
    ),
    op("ConvolutionBackwardWeights", f"0:{MAP} 1:f32:2x4x5x7", "9:f32:4x6x3x3", **convolution()),
    op("ConvTranspose", f"0:{MAP} 1:f32:6x2x3x3 2:f32:4", "9", groups=2, **TRANSPOSED),
    op("ConvTransposeBackwardData", f"0:{MAP} 1:f32:4x6x3x3", "9", **TRANSPOSED),
    op("ConvTransposeBackwardWeights", f"0:{MAP} 1:f32:2x4x9x13", "9:f32:6x4x3x3", **TRANSPOSED),
    op(
        "AvgPoolBackward",
        f"0:{MAP}",
        "9",
        **window(kernel=[3, 3], exclude_pad=False, src_shape=[2, 6, 5, 7]),
    ),
    op("MaxPoolBackward", f"0:{MAP} 1:{MAP}", "9", **window(kernel=[3, 3], dilations=[1, 1])),
    op("Interpolate", f"0:{LAST}", "9", mode="nearest", scales=[2.0, 3.0]),
    op("InterpolateBackward", f"1:f32:2x6x3x4 0:{MAP}", "9", mode="linear", sizes=[5, 7], **NCX),
    op("BatchNormInference", f"0:{MAP} {CHANNELS}", "9", epsilon=0.01, **NCX),
    op(
        "BatchNormForwardTraining",
        f"0:{LAST} {CHANNELS}",
        "9 10 11 12 13",
        epsilon=0.01,
        momentum=0.9,
    ),
    op(
        "BatchNormTrainingBackward",
        f"0:{MAP} 5:{MAP} 1:f32:6 2:f32:6 3:f32:6",
        "9 10 11",
        epsilon=0.01,
        **NCX,
    ),
    op("GroupNorm", f"0:{MAP} 1:f32:6 2:f32:6", "9 10 11", groups=3, **NCX),
    op("GroupNorm", f"0:{LAST}", "9", groups=2, use_affine=False, keep_stats=False),
    op("LayerNorm", f"0:{LAST} 1:f32:6 2:f32:6", "9 10 11"),
    op(
        "LayerNormBackward", f"0:{LAST} 5:{LAST} 3:f32:2x5x7 4:f32:2x5x7 1:f32:6 2:f32:6", "9 10 11"
    ),
    op("RMSNorm", f"0:{LAST} 1:f32:6", "9"),
]


def after_an_inexact_op(alone):
    """The op on the result of another, so that its reference gets an operand with an error."""
    kind, inputs, *_ = alone
    first = next((text for text in inputs if text.startswith("0:")), None)
    if first is None:
        return None
    before = op("Sigmoid" if kind in ("Log", "Sqrt", "Pow") else "Mish", f"20{first[1:]}", first)
    return [before, alone]
