"""The Graph API's enumerators, by the names that its JSON files use."""

import re

from benchpy.native.constants import Constant

# Where the header's name of an op is not simply the file's name in lower case, with underscores.
_IN_THE_HEADER = {
    "BatchNormTrainingBackward": "BatchNormBackward",
    "Backprop": "Backward",
    "MatMul": "Matmul",
    "SoftMax": "Softmax",
    "SoftPlus": "Softplus",
    "ReLU": "RELU",
}


def _numbered(first: int, prefix: str, names: str) -> dict[str, Constant]:
    return {
        name: Constant(first + position, f"dnnl_graph_{prefix}_{_c_spelling(name)}")
        for position, name in enumerate(names.split())
    }


def _c_spelling(name: str) -> str:
    for ours, theirs in _IN_THE_HEADER.items():
        name = name.replace(ours, theirs)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


OP_KINDS = _numbered(
    0,
    "op",
    "Abs AbsBackward Add AvgPool AvgPoolBackward BatchNormTrainingBackward "
    "BatchNormForwardTraining BatchNormInference BiasAdd BiasAddBackprop Clamp ClampBackward "
    "Concat Convolution ConvolutionBackwardData ConvolutionBackwardWeights ConvTranspose "
    "ConvTransposeBackwardData ConvTransposeBackwardWeights Dequantize Divide DynamicDequantize "
    "DynamicQuantize Elu EluBackward End Exp GELU GELUBackward HardSwish HardSwishBackward "
    "Interpolate InterpolateBackward LayerNorm LayerNormBackward LeakyReLU Log LogSoftmax "
    "LogSoftmaxBackward MatMul Maximum MaxPool MaxPoolBackward Minimum Mish MishBackward Multiply "
    "PReLU PReLUBackward Quantize Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin "
    "ReduceProd ReduceSum ReLU ReLUBackward Reorder Round Sigmoid SigmoidBackward SoftMax "
    "SoftMaxBackward SoftPlus SoftPlusBackward Sqrt SqrtBackward Square SquaredDifference "
    "StaticReshape StaticTranspose Subtract Tanh TanhBackward TypeCast Wildcard HardSigmoid "
    "HardSigmoidBackward Select Pow GroupNorm GenIndex GreaterEqual RMSNorm Dropout",
)
ATTRIBUTES = {
    **_numbered(0x1, "op_attr", "alpha beta epsilon max min momentum"),
    **_numbered(0x20, "op_attr", "scales"),
    **_numbered(0x30, "op_attr", "axis begin_norm_axis groups"),
    **_numbered(
        0x40,
        "op_attr",
        "axes dilations dst_shape kernel order output_padding pads_begin pads_end shape sizes "
        "src_shape strides weights_shape zps group_shape",
    ),
    **_numbered(
        0x60,
        "op_attr",
        "exclude_pad keep_dims keep_stats per_channel_broadcast special_zero transpose_a "
        "transpose_b use_affine use_dst",
    ),
    **_numbered(
        0x80,
        "op_attr",
        "auto_broadcast auto_pad coordinate_transformation_mode data_format mode qtype "
        "rounding_type weights_format accumulation_mode",
    ),
}
ATTRIBUTES_SINCE = {"group_shape": "3.7", "accumulation_mode": "3.10"}
PROPERTIES = _numbered(0, "tensor_property", "undef variable constant host_scalar")
LAYOUTS = _numbered(0, "layout_type", "undef any strided opaque")
POLICIES = _numbered(1, "partition_policy", "fusion debug")
