"""Channel shuffle, as in ShuffleNet."""

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    DIR,
    LoggedOptions,
    direction_option,
    forward_kind,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    AXIS,
    OneShapeDriver,
    check_axis,
    dtype_option,
    hint,
    output,
    spread_values,
)
from benchpy.model.errors import InputError
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import POSITIVE
from benchpy.ref.bounded import Bounded
from benchpy.ref.shuffle import shuffle, shuffle_backward

_DT = dtype_option("dt", "all tensors")
_TAG = tag_option("tag", "abx", "the source")
_GROUP = Option("group", POSITIVE, "1", "The size of a group. It divides the axis.")


class Shuffle(OneShapeDriver):
    example = "--dir=FWD_D,BWD_D --group=4 8x64x28x28"
    log_names = ("shuffle",)
    csv_columns = ("dir", "dt", "tag", "group", "axis")
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), _DT, _TAG, _GROUP, AXIS)

    def check(self, options: Options, shape: Dims) -> None:
        axis, group = options[AXIS], options[_GROUP]
        check_axis(axis, len(shape))
        super().check(options, shape)
        if shape[axis] % group or not shape[axis]:
            raise InputError(f"--group={group} does not divide dimension {axis}, {shape[axis]}")

    def plan(self, problem: Problem) -> Plan:
        dims, dtype, axis, group = problem.shape, problem[_DT], problem[AXIS], problem[_GROUP]
        arguments = {"axis": axis, "group_size": group, "prop": forward_kind(problem[DIR])}
        source = Tensor("src", dims, dtype, problem[_TAG], spread_values(dtype, 120))
        result = output("dst", dims, dtype)
        kind, permute, forward = signatures.SHUFFLE.forward, shuffle, None
        if not is_forward(problem[DIR]):
            forward = hint(kind, arguments, source, result)
            kind, permute = signatures.SHUFFLE.backward, shuffle_backward
            source = source._replace(name="diff_dst", tag="any")
            result = result._replace(name="diff_src")
        tensors, attributes = with_attributes(problem.attributes, [source, result])
        return Plan(
            Operation(kind, arguments, tensors, attributes),
            reference=lambda x: {result.name: Bounded(permute(x[source.name], axis, group))},
            splits=split_across(dims, tensors, whole=(axis,)),
            forward=forward,
            defines_special_values=True,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        return {
            _DT: call.data.dtype,
            _TAG: call.data_tag,
            _GROUP: call.auxiliary.get("group_size") or call["group"],
            AXIS: call["axis"],
        }
