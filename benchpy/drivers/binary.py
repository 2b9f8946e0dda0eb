"""Element-wise operations on two tensors, with broadcasting."""

import numpy as np

from benchpy.drivers.common.attributes import with_attributes
from benchpy.drivers.common.base import check_layout, strides_option, tag_option
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    ManyShapeDriver,
    check_tags,
    dtype_option,
    nonzero_values,
    output,
    overwriting,
    split_across,
    spread_values,
)
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.model.fills import Fill, OneOf
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.attributes import BINARY
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each
from benchpy.ref.binary import COMPARISONS, binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import dequantized, finish

_SOURCES = ("SRC0", "SRC1")
# Few enough to be equal often, with neighbours that only f32 tells apart.
_COMPARED = OneOf((-2, -1, 0, 1, 1 + 2**-23, 2, 2, 4))
_CONDITIONS = OneOf((0, 0, 0, 1, -1, 2))


class Binary(ManyShapeDriver):
    name = "binary"
    descriptor_form = "NxNx...:NxNx...[_nNAME]"
    example = "--alg=add,mul 8x64x28x28:1x64x1x1"
    own_options = (
        Option("sdt", Each(DTYPE, _SOURCES), "f32:f32", "Data types of the sources."),
        dtype_option("ddt", "the destination"),
        Option("stag", Each(TAG, _SOURCES), "abx:any", "Layouts of the sources."),
        tag_option("dtag", "any", "the destination"),
        strides_option(*_SOURCES, "DST"),
        Option("alg", BINARY, "add", "The operation."),
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def check(self, options: Options, shape: tuple[Dims, Dims]) -> None:
        if any(a != b and 1 not in (a, b) for a, b in zip(*shape, strict=True)):
            raise InputError("in each dimension the sources must be equal, or one of them 1")
        values, rank = options.values, len(shape[0])
        tags, usual_tags = (*values["stag"], values["dtag"]), ("abx", "any", "any")
        check_tags(rank, *tags)
        for i, what in enumerate(("src0", "src1", "dst")):
            check_layout(what, rank, tags[i], values["strides"][i], usual_tags[i])

    def plan(self, problem: Problem) -> Plan:
        alg, strides, fills = problem["alg"], problem["strides"], _fills(problem)
        dims = np.broadcast_shapes(*problem.shape)
        sources = [
            Tensor(name, problem.shape[i], problem["sdt"][i], problem["stag"][i], fills[i])
            for i, name in enumerate(("src", "src1"))
        ]
        sources = [source._replace(strides=strides[i]) for i, source in enumerate(sources)]
        src = sources[0]
        if alg == "select":
            sources.append(Tensor("src2", src.dims, "s8", src.tag, _CONDITIONS, is_data=False))
        dst = output("dst", dims, problem["ddt"], problem["dtag"])._replace(strides=strides[2])
        dst = overwriting(dst, src, problem["inplace"])
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            result = binary(alg, dequantized(x, "src"), dequantized(x, "src1"), x.get("src2"))
            return finish(result, attributes, x)

        kind = "binary_v2" if alg == "select" else "binary"
        return Plan(
            Operation(kind, {"alg": f"binary_{alg}"}, tensors, attributes),
            reference,
            split=split_across(dims, tensors),
            zeros_are_informative=alg in COMPARISONS,
        )


def _fills(problem: Problem) -> tuple[Fill, Fill]:
    if problem["alg"] in COMPARISONS:
        return _COMPARED, _COMPARED
    first, second = problem["sdt"]
    # A single negative number could turn all of an unsigned result to 0.
    return spread_values(first), nonzero_values(second, signed=DTYPES[problem["ddt"]].lowest < 0)


DRIVER = Binary()
