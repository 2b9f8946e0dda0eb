"""A weighted sum of tensors."""

from typing import Any

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import INPLACE, LoggedOptions, check_tags, tag_option
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    OneShapeDriver,
    collapsed,
    dtype_option,
    one_each,
    output,
    overwriting,
    spread_values,
    subnormals,
)
from benchpy.model.fills import Reals
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, REAL, TAG, Each
from benchpy.ref.bounded import Bounded

_SDT = Option("sdt", Each(DTYPE), "f32:f32", "Data types of the sources, and so their number.")
_DDT = dtype_option("ddt", "the destination, unless --dtag is undef")
_STAG = Option("stag", Each(TAG), "abx", "Layouts of the sources; one serves all.")
_DTAG = tag_option("dtag", "undef", "the destination; with undef, its type is the first source's")
_SCALES = Option("scales", Each(REAL), "1", "Factors of the sources; one serves all.")


class SumDriver(OneShapeDriver):
    example = "--sdt=f32:f32:f32 --scales=0.25:2:1 8x64x28x28"
    log_names = ("sum",)
    csv_columns = ("sdt", "ddt", "stag", "dtag")
    own_options = (_SDT, _DDT, _STAG, _DTAG, _SCALES)
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def canonicalize(self, values: OptionValues) -> None:
        count = len(values[_SDT])
        values[_STAG] = collapsed(one_each(values[_STAG], count, "stag"))
        values[_SCALES] = collapsed(one_each(values[_SCALES], count, "scales"))

    def values_that_benchdnn_prints(self, problem: Problem) -> dict[Option[Any], Any]:
        count = len(problem[_SDT])
        values: dict[Option[Any], Any] = {_SCALES: one_each(problem[_SCALES], count, "scales")}
        if problem[_STAG] not in _STAG.defaults:
            values[_STAG] = one_each(problem[_STAG], count, "stag")
        return values

    def check(self, options: Options, shape: Dims) -> None:
        for tag in options[_STAG]:
            check_tags(len(shape), tag, options[_DTAG], may_be_undef=True)

    def plan(self, problem: Problem) -> Plan:
        dims, dtypes, dtag = problem.shape, problem[_SDT], problem[_DTAG]
        tags = one_each(problem[_STAG], len(dtypes), "stag")
        scales = one_each(problem[_SCALES], len(dtypes), "scales")
        sources = [
            Tensor(f"msrc{i}", dims, dtype, tags[i], _values(dtype))
            for i, dtype in enumerate(dtypes)
        ]
        dst = output("dst", dims, dtypes[0] if dtag == "undef" else problem[_DDT], dtag)
        dst = overwriting(dst, sources[0], problem[INPLACE])
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            terms = Bounded(np.stack([x[source.name] for source in sources]))
            total = (terms * np.reshape(scales, (-1, *[1] * len(dims)))).sum(0)
            return {"dst": total.moved(lambda values: values[0])}

        arguments = {"count": len(sources), "scales": scales, "sources": sources}
        operation = Operation(signatures.SUM, arguments, tensors, attributes)
        return Plan(operation, reference=reference, splits=split_across(dims, tensors))

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        call.assumed.add("a sum's scales are 1")
        sources, dst = call.all("src") * int(call.auxiliary.get("num", 1)), call.one("dst")
        return {
            _SDT: types_of(*sources),
            _DDT: dst.dtype,
            _STAG: ":".join(map(call.tag, sources)),
            _DTAG: call.tag(dst),
        }


def _values(dtype: str) -> Reals:
    """Values that leave f32 a few digits to spare, so that sums with usual scales are exact."""
    usual = spread_values(dtype)
    rare = tuple(x for x in usual.specials if x not in subnormals(dtype))
    return usual._replace(specials=rare, step=2.0**-12)
