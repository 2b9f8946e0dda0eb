"""Element-wise operations on two tensors, with broadcasting."""

import re

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    INPLACE,
    STRIDES,
    LoggedOptions,
    check_layout,
    check_tags,
    strides_option,
    tag_option,
)
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    ManyShapeDriver,
    dtype_option,
    nonzero_values,
    output,
    overwriting,
    spread_values,
)
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.model.fills import Fill, OneOf
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.attribute_options import BINARY
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each
from benchpy.ref.binary import COMPARISONS, binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import dequantized, finish

_SOURCES = ("SRC0", "SRC1")
# Few enough to be equal often, with neighbours that only f32 tells apart.
_COMPARED = OneOf((-2, -1, 0, 1, 1 + 2**-23, 2, 2, 4))
_CONDITIONS = OneOf((0, 0, 0, 1, -1, 2))


_SDT = Option("sdt", Each(DTYPE, _SOURCES), "f32:f32", "Data types of the sources.")
_DDT = dtype_option("ddt", "the destination")
_STAG = Option("stag", Each(TAG, _SOURCES), "abx:any", "Layouts of the sources.")
_DTAG = tag_option("dtag", "any", "the destination")
_ALG = Option("alg", BINARY, "add", "The operation.")


class BinaryDriver(ManyShapeDriver):
    descriptor_form = "NxNx...:NxNx...[_nNAME]"
    example = "--alg=add,mul 8x64x28x28:1x64x1x1"
    log_names = ("binary",)
    csv_columns = ("sdt", "ddt", "stag", "dtag", "alg")
    own_options = (_SDT, _DDT, _STAG, _DTAG, strides_option(*_SOURCES, "DST"), _ALG)
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def check(self, options: Options, shape: tuple[Dims, Dims]) -> None:
        if any(a != b and 1 not in (a, b) for a, b in zip(*shape, strict=True)):
            raise InputError("in each dimension the sources must be equal, or one of them 1")
        rank = len(shape[0])
        tags, usual_tags = (*options[_STAG], options[_DTAG]), ("abx", "any", "any")
        check_tags(rank, *tags)
        for i, what in enumerate(("src0", "src1", "dst")):
            check_layout(what, rank, tags[i], options[STRIDES][i], usual_tags[i])

    def plan(self, problem: Problem) -> Plan:
        alg, strides, fills = problem[_ALG], problem[STRIDES], _fills(problem)
        dims = np.broadcast_shapes(*problem.shape)
        sources = [
            Tensor(name, problem.shape[i], problem[_SDT][i], problem[_STAG][i], fills[i])
            for i, name in enumerate(("src", "src1"))
        ]
        sources = [source._replace(strides=strides[i]) for i, source in enumerate(sources)]
        src = sources[0]
        if alg == "select":
            sources.append(Tensor("src2", src.dims, "s8", src.tag, _CONDITIONS, is_data=False))
        dst = output("dst", dims, problem[_DDT], problem[_DTAG])._replace(strides=strides[2])
        dst = overwriting(dst, src, problem[INPLACE])
        tensors, attributes = with_attributes(problem.attributes, [*sources, dst])

        def reference(x: Inputs) -> dict[str, Bounded]:
            result = binary(alg, dequantized(x, "src"), dequantized(x, "src1"), x.get("src2"))
            return finish(result, attributes, x)

        kind = signatures.BINARY_V2 if alg == "select" else signatures.BINARY
        return Plan(
            Operation(kind, {"alg": f"binary_{alg}"}, tensors, attributes),
            reference=reference,
            splits=split_across(dims, tensors),
            zeros_are_informative=alg in COMPARISONS,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        # Version 1 puts a space before the result's size, and `select` adds its condition's.
        call.descriptor = ":".join(re.split("[: ]", call.descriptor)[:2])
        (first, second), dst = call.all("src", "src0", "src1")[:2], call.one("dst")
        tags = call.tag_unless_strided(first, "abx"), call.tag_unless_strided(second, "any")
        return {
            _SDT: types_of(first, second),
            _DDT: dst.dtype,
            _STAG: ":".join(tags),
            _DTAG: call.tag_unless_strided(dst, "any"),
            STRIDES: call.strides(first, second, dst),
            _ALG: call["alg"],
        }


def _fills(problem: Problem) -> tuple[Fill, Fill]:
    if problem[_ALG] in COMPARISONS:
        return _COMPARED, _COMPARED
    first, second = problem[_SDT]
    # A single negative number could turn all of an unsigned result to 0.
    return spread_values(first), nonzero_values(second, signed=DTYPES[problem[_DDT]].lowest < 0)
