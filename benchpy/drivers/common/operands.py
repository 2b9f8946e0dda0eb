"""The options that describe the operands of a product: matmul, conv, deconv and ip."""

from benchpy.drivers.common.base import STRIDES, LoggedOptions, tag_option
from benchpy.model.attributes import Quantization
from benchpy.model.dtypes import is_integer
from benchpy.model.problem import OptionKey, OptionValues
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.log.tensors import LoggedTensor
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, Each

DT = Option("dt", Each(DTYPE, ("SRC", "WEI", "DST")), "f32", "Data types; one serves all three.")
STAG = tag_option("stag", "any", "the source")
WTAG = tag_option("wtag", "any", "the weights")
DTAG = tag_option("dtag", "any", "the destination")
BIA_DT: OptionKey[str] = OptionKey("bia-dt")
OPERAND_TAGS = {"src": STAG, "wei": WTAG, "dst": DTAG}


def logged_operands(call: LoggedCall, with_strides: bool) -> LoggedOptions:
    src, wei, bias = call.one("src"), call.one("wei"), call.find("bia")
    dst = call.one("src_fused", "dst")

    def tag(tensor: LoggedTensor) -> str:
        if tensor.kind == "sparse" or (with_strides and call.strides(tensor)):
            return "any"
        return call.weights_tag(tensor) if tensor is wei else call.tag(tensor)

    return {
        DT: types_of(src, wei, dst),
        BIA_DT: bias.dtype if bias else "",
        STAG: tag(src),
        WTAG: tag(wei),
        DTAG: tag(dst),
        STRIDES: call.strides(src, wei, dst) if with_strides else "",
    }


def weights_take_output_scale(values: OptionValues, scale: Quantization) -> bool:
    """Whether a scale of the weights does the work of oneDNN 2's output scale.

    oneDNN 3 scales before it adds the bias, so only a post-op can scale a bias too.
    """
    fits = is_integer(values[DT][1]) and scale.policy in ("common", "per_oc")
    return fits and values[BIA_DT] == "undef"
