"""A weighted sum of tensors."""

from typing import Any

import numpy as np

from benchpy.drivers.common.attributes import with_attributes
from benchpy.drivers.common.base import tag_option
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    OneShapeDriver,
    check_tags,
    collapsed,
    dtype_option,
    one_each,
    output,
    overwriting,
    split_across,
    spread_values,
)
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, REAL, TAG, Each
from benchpy.ref.bounded import Bounded


class Sum(OneShapeDriver):
    name = "sum"
    example = "--sdt=f32:f32:f32 --scales=0.25:2:1 8x64x28x28"
    own_options = (
        Option("sdt", Each(DTYPE), "f32:f32", "Data types of the sources, and so their number."),
        dtype_option("ddt", "the destination, unless --dtag is undef"),
        Option("stag", Each(TAG), "abx", "Layouts of the sources; one serves all."),
        tag_option("dtag", "undef", "the destination; with undef, its type is the first source's"),
        Option("scales", Each(REAL), "1", "Factors of the sources; one serves all."),
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def settle(self, values: dict[str, Any]) -> None:
        for option in ("stag", "scales"):
            values[option] = collapsed(one_each(values[option], len(values["sdt"]), option))

    def check(self, options: Options, shape: Dims) -> None:
        for tag in options.values["stag"]:
            check_tags(len(shape), tag, options.values["dtag"], may_be_undef=True)

    def plan(self, problem: Problem) -> Plan:
        dims, dtypes, dtag = problem.shape, problem["sdt"], problem["dtag"]
        tags, scales = (one_each(problem[name], len(dtypes), name) for name in ("stag", "scales"))
        sources = [
            Tensor(f"msrc{i}", dims, dtype, tags[i], spread_values(dtype))
            for i, dtype in enumerate(dtypes)
        ]
        dst = output("dst", dims, dtypes[0] if dtag == "undef" else problem["ddt"], dtag)
        dst = overwriting(dst, sources[0], problem["inplace"])
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            terms = Bounded(np.stack([x[source.name] for source in sources]))
            total = (terms * np.reshape(scales, (-1, *[1] * len(dims)))).sum(0)
            return {"dst": total.moved(lambda values: values[0])}

        arguments = {"count": len(sources), "scales": scales, "sources": sources}
        operation = Operation("sum", arguments, tensors, attributes)
        return Plan(operation, reference, split=split_across(dims, tensors))


DRIVER = Sum()
