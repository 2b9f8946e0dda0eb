"""Batch normalization."""

from typing import Any, NamedTuple

from benchpy.drivers.common.base import (
    MB,
    STRIDES,
    Driver,
    LoggedOptions,
    check_layout,
    strides_option,
    tag_option,
)
from benchpy.drivers.common.feature_map import SPATIAL_FORM, FeatureMaps, parse_map
from benchpy.drivers.common.normalization import (
    DEFAULT_EPS,
    DIRECTION,
    FLAGS,
    Norm,
    flags_option,
    logged_flags,
    read_eps,
)
from benchpy.drivers.common.streaming import ATTRIBUTES_THEN_INPLACE
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.descriptors import parse_fields, spatial_keys
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, DTYPE, Choice

# They steer benchdnn's own checks, and make no other problem.
_IGNORED: tuple[Option[Any], ...] = (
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


_DT = Option("dt", DTYPE, "f32", "Data type.")
_TAG = tag_option("tag", "abx", "the source")


class _Shapes(FeatureMaps[BnormShape]):
    parameters = BnormShape._field_defaults

    def parse(self, text: str) -> BnormShape:
        fields = parse_fields(text, ("mb", "ic", *spatial_keys("i")), ("eps",))
        return BnormShape(*parse_map(fields), read_eps(fields))


class BatchNormalization(Driver):
    memory_bound = True
    descriptor_form = (
        f"[mbN]icN[idN][ihN][iwN][epsX][nNAME]; eps is 1/16 unless given. {SPATIAL_FORM}"
    )
    example = "--dir=FWD_D,BWD_DW --tag=axb --flags=CHR mb4ic64ih28"
    shapes = _Shapes()
    log_names = ("batch_normalization",)
    csv_columns = ("dir", "dt", "tag", "flags")
    own_options = (
        DIRECTION,
        _DT,
        _TAG,
        strides_option("SRC", "DST"),
        flags_option("GCHRA"),
        *_IGNORED,
        MB,
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def canonicalize(self, values: OptionValues) -> None:
        for option in _IGNORED:
            values[option] = option.defaults[0]

    def check(self, options: Options, shape: BnormShape) -> None:
        super().check(options, shape)
        for what, strides in zip(("src", "dst"), options[STRIDES], strict=True):
            check_layout(what, 2 + len(shape.spatial), options[_TAG], strides, "abx")

    def plan(self, problem: Problem) -> Plan:
        mb, ic, spatial, eps = problem.shape
        dims, dtype, strides = (mb, ic, *spatial), problem[_DT], problem[STRIDES]
        return Norm(
            problem,
            signatures.BATCH_NORMALIZATION,
            Tensor("src", dims, dtype, problem[_TAG], strides=strides[0]),
            Tensor("dst", dims, dtype, strides=strides[1]),
            Tensor("mean", (ic,), "f32"),
            channel_axis=1,
            groups=None,
            eps=eps,
        ).plan()

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        data = call.data
        values: LoggedOptions = {_DT: data.dtype, FLAGS: logged_flags(call)}
        if call.strides(data):
            return values | {STRIDES: call.strides(data, data)}
        return values | {_TAG: call.data_tag}
