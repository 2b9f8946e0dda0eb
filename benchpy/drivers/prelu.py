"""Leaky relu whose slopes are a tensor."""

from math import prod

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    DIR,
    LoggedOptions,
    direction_option,
    forward_kind,
    is_forward,
)
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ManyShapeDriver,
    check_reduces_to,
    hint,
    nonzero_values,
    output,
    spread_values,
)
from benchpy.model.attributes import NO_ATTRIBUTES
from benchpy.model.fills import Ends
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import leaky
from benchpy.ref.epilogue import finish
from benchpy.ref.prelu import prelu_backward
from benchpy.ref.reduction import reduced_axes

_SDT = Option("sdt", Each(DTYPE, ("SRC", "WEI")), "f32", "Data types; one serves both.")
_STAG = Option("stag", Each(TAG, ("SRC", "WEI")), "abx:any", "Layouts of source and weights.")


class PreluDriver(ManyShapeDriver):
    descriptor_form = "SRC_DIMS:WEI_DIMS[_nNAME]"
    example = "--dir=FWD_D,BWD_DW 8x64x28x28:1x64x1x1"
    log_names = ("prelu",)
    csv_columns = ("dir", "sdt", "stag")
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_DW"), _SDT, _STAG)

    def check(self, options: Options, shape: tuple[Dims, Dims]) -> None:
        check_reduces_to(*shape, "the weights")
        super().check(options, shape)

    def plan(self, problem: Problem) -> Plan:
        (dims, wei_dims), (dtype, wei_dtype), tags = problem.shape, problem[_SDT], problem[_STAG]
        src = Tensor("src", dims, dtype, tags[0], spread_values(dtype))
        wei = Tensor("wei", wei_dims, wei_dtype, tags[1], nonzero_values(wei_dtype))
        dst = output("dst", dims, dtype)
        if is_forward(problem[DIR]):
            tensors, attributes = with_attributes(problem.attributes, [src, wei, dst])
            arguments = {"prop": forward_kind(problem[DIR])}
            return Plan(
                Operation(signatures.PRELU.forward, arguments, tensors, attributes),
                reference=lambda x: finish(leaky(Bounded(x["src"]), x["wei"]), attributes, x),
                splits=split_across(dims, tensors),
            )
        summed, every_axis = reduced_axes(dims, wei_dims), tuple(range(len(dims)))
        fills = product_fills(
            Operand("src", dtype, dims, every_axis, summed),
            Operand("dst", dtype, dims, every_axis, summed),
            wei_dtype,
            prod(dims[axis] for axis in summed),
            NO_ATTRIBUTES,
        )
        # Only a negative source is a term of the weights' gradient. At 0 the slope changes.
        ends = Ends(summed, 2, are_negative=True) if summed else None
        source = fills.a._replace(ends=ends, avoids_zero=False)
        inputs = [src._replace(fill=source), wei, Tensor("diff_dst", dims, dtype, fill=fills.b)]
        outputs = [output("diff_src", dims, dtype), output("diff_wei", wei_dims, wei_dtype)]
        tensors, attributes = with_attributes(problem.attributes, inputs + outputs)
        return Plan(
            Operation(signatures.PRELU.backward, {}, tensors, attributes),
            reference=lambda x: prelu_backward(x["src"], x["wei"], x["diff_dst"]),
            splits=split_across(dims, tensors, whole=summed),
            forward=hint(signatures.PRELU.forward, {}, src, wei, dst),
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        wei = call.one("wei")
        tags = f"{call.data_tag}:{call.tag(wei)}"
        return {_SDT: types_of(call.data, wei), _STAG: tags}
