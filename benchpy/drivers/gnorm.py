"""Group and instance normalization."""

import re
from typing import NamedTuple

from benchpy.drivers.common.base import END_TYPES, MB, Driver, LoggedOptions
from benchpy.drivers.common.feature_map import SPATIAL_FORM, FeatureMaps, parse_map
from benchpy.drivers.common.normalization import (
    DEFAULT_EPS,
    DIRECTION,
    FLAGS,
    Norm,
    flags_option,
    logged_ends,
    logged_flags,
    read_eps,
)
from benchpy.drivers.common.streaming import ATTRIBUTES_THEN_INPLACE
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.descriptors import parse_fields, require, spatial_keys
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import TAG, Each


class GnormShape(NamedTuple):
    groups: int
    mb: int
    ic: int
    spatial: Dims
    eps: float = DEFAULT_EPS


_TAG = Option("tag", Each(TAG, ("SRC", "DST")), "abx:any", "Layouts; one serves both.")


class _Shapes(FeatureMaps[GnormShape]):
    has_groups = True
    parameters = GnormShape._field_defaults

    def parse(self, text: str) -> GnormShape:
        fields = parse_fields(text, ("g", "mb", "ic", *spatial_keys("i")), ("eps",))
        shape = GnormShape(require(fields, "g")[0], *parse_map(fields), read_eps(fields))
        if shape.ic % shape.groups:
            raise InputError(f"{shape.groups} groups do not divide ic{shape.ic}")
        return shape


class GroupNormalization(Driver):
    memory_bound = True
    descriptor_form = (
        f"gN[mbN]icN[idN][ihN][iwN][epsX][nNAME]; eps is 1/16 unless given. {SPATIAL_FORM}"
    )
    example = "--tag=axb --flags=CH g32mb2ic320ih16"
    shapes = _Shapes()
    log_names = ("group_normalization",)
    csv_columns = ("dir", "dt", "tag", "flags")
    own_options = (DIRECTION, END_TYPES, _TAG, flags_option("GCH"), MB)
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def descriptor_that_benchdnn_prints(self, problem: Problem) -> str:
        return re.sub(r"^(g\d+)(mb\d+)", r"\2\1", problem.descriptor)

    def plan(self, problem: Problem) -> Plan:
        groups, mb, ic, spatial, eps = problem.shape
        dims, dtypes, tags = (mb, ic, *spatial), problem[END_TYPES], problem[_TAG]
        return Norm(
            problem,
            signatures.GROUP_NORMALIZATION,
            Tensor("src", dims, dtypes[0], tags[0]),
            Tensor("dst", dims, dtypes[1], tags[1]),
            Tensor("mean", (mb, groups), "f32"),
            channel_axis=1,
            groups=groups,
            eps=eps,
            arguments={"groups": groups},
            gradient_tag=tags[0],
        ).plan()

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        dtypes, tags = logged_ends(call)
        return {END_TYPES: dtypes, _TAG: tags, FLAGS: logged_flags(call)}
