"""Max and average pooling."""

from typing import NamedTuple

from benchpy.drivers.common.base import DIR, MB, Driver, LoggedOptions, direction_option, tag_option
from benchpy.drivers.common.convolution import window_arguments
from benchpy.drivers.common.feature_map import SPATIAL_FORM, format_map, plan_map, values_for
from benchpy.drivers.common.field_shapes import (
    Fields,
    Windows,
    window_fields,
)
from benchpy.drivers.common.streaming import check_tags
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Skipped
from benchpy.model.habits import Habit, Habits
from benchpy.model.operation import Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Window
from benchpy.native import signatures
from benchpy.parsers.descriptors import (
    WINDOW_KEYS,
    format_window,
    parse_fields,
    parse_window,
    require,
)
from benchpy.parsers.logged_call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, Choice, Each
from benchpy.ref.bounded import ULP, Bounded
from benchpy.ref.pool import pool, pool_gradient

_LIBRARY_ALGORITHMS = {
    "max": "pooling_max",
    "avg_np": "pooling_avg_exclude_padding",
    "avg_p": "pooling_avg_include_padding",
}
_ALGORITHM = Choice(
    "algorithm", _LIBRARY_ALGORITHMS, {long: short for short, long in _LIBRARY_ALGORITHMS.items()}
)


class PoolShape(NamedTuple):
    mb: int
    ic: int
    window: Window


_DT = Option("dt", Each(DTYPE, ("SRC", "DST")), "f32", "Data types; one serves both.")
_TAG = tag_option("tag", "abx", "the source")
_ALG = Option("alg", _ALGORITHM, "max", "avg_p counts the padding as zeros; avg_np does not.")


class _Shapes(Windows[PoolShape]):
    def parse(self, text: str) -> PoolShape:
        fields = parse_fields(text, ("mb", "ic", *WINDOW_KEYS))
        for axis in "dhw":  # as in benchdnn, a dilation alone does not make an axis
            if f"i{axis}" not in fields:
                fields.pop(f"d{axis}", None)
        return PoolShape(fields.get("mb", 2), require(fields, "ic")[0], parse_window(fields))

    def format(self, shape: PoolShape) -> str:
        return format_map(shape.mb, shape.ic) + "".join(format_window(shape.window))

    def fields(self, shape: PoolShape) -> Fields:
        return {"mb": shape.mb, "ic": shape.ic} | window_fields(shape.window)


class Pooling(Driver):
    name = "pool"
    memory_bound = True
    descriptor_form = (
        "[mbN]icN[idN][ihN]iwN[odN][ohN][owN][kdN][khN]kwN[sN..][pN..][dN..][nNAME], where "
        f"strides, padding and dilation take d, h and w too. {SPATIAL_FORM} "
        "A missing output size or padding is deduced."
    )
    example = "--tag=axb --alg=max,avg_np mb2ic64ih56kh3sh2ph1"
    shapes = _Shapes()
    log_names = ("pooling",)
    csv_columns = ("dir", "sdt", "tag", "alg")
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), _DT, _TAG, _ALG, MB)

    def check(self, options: Options, shape: PoolShape) -> None:
        check_tags(2 + len(shape.window), options[_TAG])

    def plan(self, problem: Problem) -> Plan:
        (mb, ic, window), alg = problem.shape, problem[_ALG]
        if alg == "avg_np" and any(slide.misses_source for slide in window):
            raise Skipped("a window lies wholly in the padding, where avg_np would be 0 / 0")
        src_type, dst_type = problem[_DT]
        src_dims = mb, ic, *(slide.source for slide in window)
        src = Tensor("src", src_dims, src_type, problem[_TAG], values_for(src_type, dst_type))
        dst = Tensor("dst", (mb, ic, *(slide.result for slide in window)), dst_type)

        def backward(inputs: Inputs) -> Bounded:
            ulp = _gradient_ulp(alg, src_type, problem.attributes.acc_mode, inputs.habits)
            return pool_gradient(alg, inputs["src"], inputs["diff_dst"], window, ulp)

        return plan_map(
            problem,
            signatures.POOLING,
            window_arguments(window) | {"alg": _LIBRARY_ALGORITHMS[alg]},
            (src, dst),
            lambda inputs: pool(alg, inputs["src"], window),
            backward,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        src, dst, tag = call.data, call.result or call.data, call.data_tag
        if not call.is_forward and src.has_blocks and dst.has_blocks:
            tag = call.exact_tag(dst)  # the forward pass's; diff_src is derived from it
        return {DIR: call.direction, _DT: types_of(src, dst), _TAG: tag, _ALG: call["alg"]}


def _gradient_ulp(alg: str, dtype: str, acc_mode: str, habits: Habits) -> float:
    """Of the type in which the gradients of overlapping windows add up.

    16-bit kernels add into diff_src itself; oneDNN's guide gives bf16 as bf16's accumulation
    type. Only bf16 max pooling honours the accumulation mode.
    """
    is_strict = (alg, dtype) == ("max", "bf16") and acc_mode not in ("relaxed", "any")
    if DTYPES[dtype].bits != 16 or (is_strict and Habit.POOLING_IGNORES_ACC_MODE not in habits):
        return ULP
    return 2.0 ** (1 - DTYPES[dtype].digits)


DRIVER = Pooling()
