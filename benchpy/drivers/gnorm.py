"""Group and instance normalization."""

from typing import NamedTuple

from benchpy.drivers.common.base import MB, Driver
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
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import parse_fields, require, spatial_keys
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each


class GnormShape(NamedTuple):
    groups: int
    mb: int
    ic: int
    spatial: Dims
    eps: float = DEFAULT_EPS


class GroupNormalization(Driver):
    name = "gnorm"
    memory_bound = True
    descriptor_form = (
        f"gN[mbN]icN[idN][ihN][iwN][epsX][nNAME]; eps is 1/16 unless given. {SPATIAL_FORM}"
    )
    example = "--tag=axb --flags=CH g32mb2ic320ih16"
    own_options = (
        DIRECTION,
        Option("dt", Each(DTYPE, ("SRC", "DST")), "f32", "Data types; one serves both."),
        Option("tag", Each(TAG, ("SRC", "DST")), "abx:any", "Layouts; one serves both."),
        flags_option("GCH"),
        MB,
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def parse_shape(self, text: str) -> GnormShape:
        fields = parse_fields(text, ("g", "mb", "ic", *spatial_keys("i")), ("eps",))
        shape = GnormShape(require(fields, "g")[0], *parse_map(fields), read_eps(fields))
        if shape.ic % shape.groups:
            raise InputError(f"{shape.groups} groups do not divide ic{shape.ic}")
        return shape

    def format_shape(self, shape: GnormShape) -> str:
        return f"g{shape.groups}" + format_map(*shape[1:4]) + format_parameters(shape)

    def check(self, options: Options, shape: GnormShape) -> None:
        check_tags(2 + len(shape.spatial), *options.values["tag"])

    def plan(self, problem: Problem) -> Plan:
        groups, mb, ic, spatial, eps = problem.shape
        dims, dtypes, tags = (mb, ic, *spatial), problem["dt"], problem["tag"]
        return Norm(
            problem,
            "group_normalization",
            Tensor("src", dims, dtypes[0], tags[0]),
            Tensor("dst", dims, dtypes[1], tags[1]),
            Tensor("mean", (mb, groups), "f32"),
            channel_axis=1,
            groups=groups,
            eps=eps,
            arguments={"groups": groups},
            gradient_tag=tags[0],
        ).plan()


DRIVER = GroupNormalization()
