"""The Graph API's enumerators, by the names that its JSON files use."""


def _numbered(first: int, names: str) -> dict[str, int]:
    return {name: first + position for position, name in enumerate(names.split())}


OP_KINDS = _numbered(
    0,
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
    **_numbered(0x1, "alpha beta epsilon max min momentum"),
    **_numbered(0x20, "scales"),
    **_numbered(0x30, "axis begin_norm_axis groups"),
    **_numbered(
        0x40,
        "axes dilations dst_shape kernel order output_padding pads_begin pads_end shape sizes "
        "src_shape strides weights_shape zps group_shape",
    ),
    **_numbered(
        0x60,
        "exclude_pad keep_dims keep_stats per_channel_broadcast special_zero transpose_a "
        "transpose_b use_affine use_dst",
    ),
    **_numbered(
        0x80,
        "auto_broadcast auto_pad coordinate_transformation_mode data_format mode qtype "
        "rounding_type weights_format accumulation_mode",
    ),
}
ATTRIBUTES_SINCE = {"group_shape": "3.7", "accumulation_mode": "3.10"}
PROPERTIES = _numbered(0, "undef variable constant host_scalar")
LAYOUTS = _numbered(0, "undef any strided opaque")
POLICIES = _numbered(1, "fusion debug")
