"""Joins tensors along one dimension."""

from typing import Any

import numpy as np

from benchpy.drivers.common.attributes import with_attributes
from benchpy.drivers.common.base import tag_option
from benchpy.drivers.common.streaming import (
    AXIS,
    ManyShapeDriver,
    check_axis,
    check_tags,
    collapsed,
    dtype_option,
    one_each,
    output,
    split_across,
    spread_values,
)
from benchpy.model.errors import InputError
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import TAG, Each
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import dequantized


class Concat(ManyShapeDriver):
    name = "concat"
    descriptor_form = "NxNx...:NxNx...[:NxNx...][_nNAME]"
    example = "--stag=abx,axb 8x64x28x28:8x32x28x28"
    shape_counts = (1, None)
    own_options = (
        dtype_option("sdt", "the sources"),
        dtype_option("ddt", "the destination, unless --dtag is undef"),
        Option("stag", Each(TAG), "abx", "Layouts of the sources; one serves all."),
        tag_option("dtag", "undef", "the destination; with undef, its type is the sources'"),
        AXIS,
    )

    def settle(self, values: dict[str, Any]) -> None:
        values["stag"] = collapsed(values["stag"])
        if values["dtag"] == "undef":
            values["ddt"] = "f32"  # it has no effect

    def check(self, options: Options, shape: tuple[Dims, ...]) -> None:
        axis, rank = options.values["axis"], len(shape[0])
        check_axis(axis, rank)
        if len({dims[:axis] + dims[axis + 1 :] for dims in shape}) > 1:
            raise InputError(f"the sources may differ only in dimension {axis} (--axis)")
        for tag in set(one_each(options.values["stag"], len(shape), "stag")):
            check_tags(rank, tag, options.values["dtag"], may_be_undef=True)

    def plan(self, problem: Problem) -> Plan:
        shapes, axis, dtype, dtag = problem.shape, problem["axis"], problem["sdt"], problem["dtag"]
        sources = [
            Tensor(f"msrc{i}", shapes[i], dtype, tag, spread_values(dtype, 100))
            for i, tag in enumerate(one_each(problem["stag"], len(shapes), "stag"))
        ]
        dims = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
        dst = output("dst", dims, dtype if dtag == "undef" else problem["ddt"], dtag)
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            parts = [dequantized(x, source.name) for source in sources]
            joined = Bounded(np.concatenate([part.value for part in parts], axis))
            if not all(part.exact for part in parts):
                errors = [np.broadcast_to(part.error, part.shape) for part in parts]
                joined.error = np.concatenate(errors, axis)
            return {"dst": joined}

        arguments = {"count": len(sources), "axis": axis, "sources": sources}
        operation = Operation("concat", arguments, tensors, attributes)
        return Plan(operation, reference, split=split_across(dims, tensors, whole=(axis,)))


DRIVER = Concat()
