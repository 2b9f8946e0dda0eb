"""Joins tensors along one dimension."""

from typing import Any

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import LoggedOptions, check_tags, tag_option
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    AXIS,
    ManyShapeDriver,
    check_axis,
    collapsed,
    dtype_option,
    one_each,
    output,
    spread_values,
)
from benchpy.drivers.common.tensor_shapes import Joined
from benchpy.model.errors import InputError
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import TAG, Each
from benchpy.ref.bounded import Bounded
from benchpy.ref.concat import concatenated
from benchpy.ref.epilogue import dequantized

_SDT = dtype_option("sdt", "the sources")
_DDT = dtype_option("ddt", "the destination, unless --dtag is undef")
_STAG = Option("stag", Each(TAG), "abx", "Layouts of the sources; one serves all.")
_DTAG = tag_option("dtag", "undef", "the destination; with undef, its type is the sources'")


class Concat(ManyShapeDriver):
    descriptor_form = "NxNx...:NxNx...[:NxNx...][_nNAME]"
    example = "--stag=abx,axb 8x64x28x28:8x32x28x28"
    shapes = Joined(AXIS)
    log_names = ("concat",)
    csv_columns = ("sdt", "ddt", "stag", "dtag", "axis")
    own_options = (_SDT, _DDT, _STAG, _DTAG, AXIS)

    def canonicalize(self, values: OptionValues) -> None:
        values[_STAG] = collapsed(values[_STAG])
        if values[_DTAG] == "undef":
            values[_DDT] = "f32"  # it has no effect

    def values_that_benchdnn_prints(self, problem: Problem) -> dict[Option[Any], Any]:
        if problem[_STAG] in _STAG.defaults:
            return {}
        return {_STAG: one_each(problem[_STAG], len(problem.shape), "stag")}

    def check(self, options: Options, shape: tuple[Dims, ...]) -> None:
        axis, rank = options[AXIS], len(shape[0])
        check_axis(axis, rank)
        if len({dims[:axis] + dims[axis + 1 :] for dims in shape}) > 1:
            raise InputError(f"the sources may differ only in dimension {axis} (--axis)")
        for tag in set(one_each(options[_STAG], len(shape), "stag")):
            check_tags(rank, tag, options[_DTAG], may_be_undef=True)

    def plan(self, problem: Problem) -> Plan:
        shapes, axis, dtype, dtag = problem.shape, problem[AXIS], problem[_SDT], problem[_DTAG]
        sources = [
            Tensor(f"msrc{i}", shapes[i], dtype, tag, spread_values(dtype, 100))
            for i, tag in enumerate(one_each(problem[_STAG], len(shapes), "stag"))
        ]
        dims = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
        dst = output("dst", dims, dtype if dtag == "undef" else problem[_DDT], dtag)
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            parts = [dequantized(x, source.name) for source in sources]
            return {"dst": concatenated(parts, axis)}

        arguments = {"count": len(sources), "axis": axis, "sources": sources}
        operation = Operation(signatures.CONCAT, arguments, tensors, attributes)
        return Plan(
            operation,
            reference=reference,
            splits=split_across(dims, tensors, whole=(axis,)),
            defines_special_values=True,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        call.descriptor = call.descriptor.partition(" ")[0]
        if "axis" not in call.auxiliary:
            raise InputError("of a concat whose axis and sources are not logged")
        dst = call.one("dst")
        return {
            _SDT: call.one("src").dtype,
            _DDT: dst.dtype,
            _STAG: ":".join(map(call.tag, call.all("src"))),
            _DTAG: call.tag(dst),
            AXIS: call["axis"],
        }
