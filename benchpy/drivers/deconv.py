"""Deconvolution, or transposed convolution."""

from benchpy.drivers.common.base import MB
from benchpy.drivers.common.convolution import ALG, ConvolutionDriver, ConvShapes
from benchpy.drivers.common.weighted import LAYER_OPTIONS
from benchpy.native import signatures
from benchpy.parsers.options import Option
from benchpy.parsers.values import Choice

_ALGORITHMS = ("direct", "wino")
_ALGORITHM = Choice("algorithm", _ALGORITHMS, {f"deconvolution_{a}": a for a in _ALGORITHMS})


class Deconv(ConvolutionDriver):
    primitive = "deconvolution"
    passes = signatures.DECONVOLUTION
    shapes = ConvShapes(transposed=True)
    impl_marks = ("deconv", "conv:any")
    log_names = ("deconvolution",)
    example = "--dir=FWD_B,BWD_D mb1ic64ih28oc32kh4sh2ph1"
    own_options = (*LAYER_OPTIONS, Option(ALG.name, _ALGORITHM, "direct", "Algorithm."), MB)
