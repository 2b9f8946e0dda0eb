"""Channel shuffle, as in ShuffleNet."""

from benchpy.drivers.common.attributes import with_attributes
from benchpy.drivers.common.base import direction_option, forward_kind, is_forward, tag_option
from benchpy.drivers.common.streaming import (
    AXIS,
    OneShapeDriver,
    check_axis,
    check_tags,
    dtype_option,
    hint,
    output,
    split_across,
    spread_values,
)
from benchpy.model.errors import InputError
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import POSITIVE
from benchpy.ref.bounded import Bounded
from benchpy.ref.shuffle import shuffle, shuffle_backward


class Shuffle(OneShapeDriver):
    name = "shuffle"
    example = "--dir=FWD_D,BWD_D --group=4 8x64x28x28"
    own_options = (
        direction_option("FWD_D", "FWD_I", "BWD_D"),
        dtype_option("dt", "all tensors"),
        tag_option("tag", "abx", "the source"),
        Option("group", POSITIVE, "1", "The size of a group. It divides the axis."),
        AXIS,
    )

    def check(self, options: Options, shape: Dims) -> None:
        axis, group = options.values["axis"], options.values["group"]
        check_axis(axis, len(shape))
        check_tags(len(shape), options.values["tag"])
        if shape[axis] % group or not shape[axis]:
            raise InputError(f"--group={group} does not divide dimension {axis}, {shape[axis]}")

    def plan(self, problem: Problem) -> Plan:
        dims, dtype, axis, group = problem.shape, problem["dt"], problem["axis"], problem["group"]
        arguments = {"axis": axis, "group_size": group, "prop": forward_kind(problem["dir"])}
        source = Tensor("src", dims, dtype, problem["tag"], spread_values(dtype, 120))
        result = output("dst", dims, dtype)
        kind, permute, forward = "shuffle_forward", shuffle, None
        if not is_forward(problem["dir"]):
            forward = hint(kind, arguments, source, result)
            kind, permute = "shuffle_backward", shuffle_backward
            source = source._replace(name="diff_dst", tag="any")
            result = result._replace(name="diff_src")
        tensors, attributes = with_attributes(problem.attributes, [source, result])
        return Plan(
            Operation(kind, arguments, tensors, attributes),
            lambda x: {result.name: Bounded(permute(x[source.name], axis, group))},
            split=split_across(dims, tensors, whole=(axis,)),
            forward=forward,
        )


DRIVER = Shuffle()
