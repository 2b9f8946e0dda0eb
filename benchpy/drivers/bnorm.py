"""Batch normalization."""

from typing import Any, NamedTuple

from benchpy.drivers.common.base import (
    MB,
    Driver,
    check_layout,
    strides_option,
    tag_option,
)
from benchpy.drivers.common.feature_map import (
    SPATIAL_FORM,
    format_map,
    format_parameters,
    parse_map,
)
from benchpy.drivers.common.normalization import (
    DEFAULT_EPS,
    DIRECTION,
    Norm,
    flags_option,
    read_eps,
)
from benchpy.drivers.common.streaming import ATTRIBUTES_THEN_INPLACE, check_tags
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import parse_fields, spatial_keys
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, DTYPE, Choice

# They steer benchdnn's own checks, and make no other problem.
_IGNORED = (
    Option(
        "check-alg",
        Choice("fill", ("alg_auto", "alg_0", "alg_1", "alg_2")),
        "alg_auto",
        "Accepted for benchdnn's sake.",
        sweeps=False,
    ),
    Option(
        "debug-check-ws",
        BOOLEAN,
        "false",
        "Accepted for benchdnn's sake; the backward pass checks the workspace.",
        sweeps=False,
    ),
)


class BnormShape(NamedTuple):
    mb: int
    ic: int
    spatial: Dims
    eps: float = DEFAULT_EPS


class BatchNormalization(Driver):
    name = "bnorm"
    memory_bound = True
    descriptor_form = (
        f"[mbN]icN[idN][ihN][iwN][epsX][nNAME]; eps is 1/16 unless given. {SPATIAL_FORM}"
    )
    example = "--dir=FWD_D,BWD_DW --tag=axb --flags=CHR mb4ic64ih28"
    own_options = (
        DIRECTION,
        Option("dt", DTYPE, "f32", "Data type."),
        tag_option("tag", "abx", "the source"),
        strides_option("SRC", "DST"),
        flags_option("GCHRA"),
        *_IGNORED,
        MB,
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def parse_shape(self, text: str) -> BnormShape:
        fields = parse_fields(text, ("mb", "ic", *spatial_keys("i")), ("eps",))
        return BnormShape(*parse_map(fields), read_eps(fields))

    def format_shape(self, shape: BnormShape) -> str:
        return format_map(*shape[:3]) + format_parameters(shape)

    def settle(self, values: dict[str, Any]) -> None:
        values.update({option.name: option.defaults[0] for option in _IGNORED})

    def check(self, options: Options, shape: BnormShape) -> None:
        check_tags(2 + len(shape.spatial), options.values["tag"])
        for what, strides in zip(("src", "dst"), options.values["strides"], strict=True):
            check_layout(what, 2 + len(shape.spatial), options.values["tag"], strides, "abx")

    def plan(self, problem: Problem) -> Plan:
        mb, ic, spatial, eps = problem.shape
        dims, dtype, strides = (mb, ic, *spatial), problem["dt"], problem["strides"]
        return Norm(
            problem,
            "batch_normalization",
            Tensor("src", dims, dtype, problem["tag"], strides=strides[0]),
            Tensor("dst", dims, dtype, strides=strides[1]),
            Tensor("mean", (ic,), "f32"),
            channel_axis=1,
            groups=None,
            eps=eps,
        ).plan()


DRIVER = BatchNormalization()
