"""Max and average pooling."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from benchpy.drivers.common.base import (
    DIR,
    END_TYPES,
    MB,
    Driver,
    LoggedOptions,
    direction_option,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.convolution import window_arguments
from benchpy.drivers.common.feature_map import (
    SPATIAL_FORM,
    format_map,
    plan_map,
    summed_values,
    values_for,
)
from benchpy.drivers.common.field_shapes import Windows
from benchpy.drivers.common.shaping import NEAR_A_TIE, means_near_a_tie, rows_and_places, scattered
from benchpy.drivers.common.splits import window_of_slice
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Skipped
from benchpy.model.fills import Ends, Fill, Integers, Patch, Shaped
from benchpy.model.operation import Tensor
from benchpy.model.plan import Inputs, Plan, Unpromised
from benchpy.model.problem import Problem
from benchpy.model.quirks import Quirk, Quirks
from benchpy.model.shapes import Window
from benchpy.native import signatures
from benchpy.parsers.descriptors import (
    WINDOW_KEYS,
    format_window,
    parse_fields,
    parse_window,
    require,
)
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import Choice
from benchpy.ref.bounded import ULP, Bounded
from benchpy.ref.pool import overlap, pool, pool_gradient, tied_maxima
from benchpy.ref.storage import Array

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


class Pooling(Driver):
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
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), END_TYPES, _TAG, _ALG, MB)

    def plan(self, problem: Problem) -> Plan:
        (mb, ic, window), alg = problem.shape, problem[_ALG]
        if alg == "avg_np" and any(slide.misses_source for slide in window):
            raise Skipped("a window lies wholly in the padding, where avg_np would be 0 / 0")
        src_type, dst_type = problem[END_TYPES]
        src_dims = mb, ic, *(slide.source for slide in window)
        values, is_exact = _source_values(alg, window, src_type, dst_type)
        src = Tensor("src", src_dims, src_type, problem[_TAG], values)
        dst = Tensor("dst", (mb, ic, *(slide.result for slide in window)), dst_type)

        def forward(inputs: Inputs) -> Bounded:
            part = window_of_slice(window, inputs, "src", "dst")
            return pool(alg, inputs["src"], part, sums_exactly=inputs.exact)

        def backward(inputs: Inputs) -> Bounded:
            ulp = _gradient_ulp(alg, src_type, problem.attributes.acc_mode, inputs.quirks)
            return pool_gradient(alg, inputs["src"], inputs["diff_dst"], window, ulp)

        ties = None
        if alg == "max" and not is_forward(problem[DIR]):
            what = "which of equal maxima gets the gradient"
            ties = Unpromised(what, lambda inputs: tied_maxima(inputs["src"], window))
        return plan_map(
            problem,
            signatures.POOLING,
            window_arguments(window) | {"alg": _LIBRARY_ALGORITHMS[alg]},
            (src, dst),
            forward,
            backward,
            window=window,
            exact=is_exact,
            gradient_fill=_gradient_values(alg, window, src_type, dst_type),
            unpromised=ties,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        src, dst, tag = call.data, call.result or call.data, call.data_tag
        if not call.is_forward and src.has_blocks and dst.has_blocks:
            tag = call.exact_tag(dst)  # the forward pass's; diff_src is derived from it
        return {END_TYPES: types_of(src, dst), _TAG: tag, _ALG: call["alg"]}


def _source_values(alg: str, window: Window, src_type: str, dst_type: str) -> tuple[Fill, bool]:
    """The data, and whether the sums of its windows are exact."""
    usual, axes = values_for(src_type, dst_type), tuple(range(2, 2 + len(window)))
    is_global = all(slide.result == 1 for slide in window)
    if alg == "max":
        return Shaped(
            usual, _WithMaxima(usual.high, has_negative_windows=usual.low < 0, is_global=is_global)
        ), False
    terms = prod(min(slide.kernel, slide.source) for slide in window)
    if is_global and DTYPES[dst_type].is_integer and terms in NEAR_A_TIE:
        return means_near_a_tie(axes), DTYPES[src_type].digits >= 7
    summed = summed_values((src_type, dst_type), 2 + len(window), terms)
    return summed or usual, summed is not None


@dataclass(frozen=True)
class _WithMaxima:
    """Makes each image's corners the maxima of their windows, and a third of all negative."""

    high: float
    has_negative_windows: bool
    is_global: bool  # one window holds both corners, so the images take turns

    def __call__(self, patch: Patch) -> Array:
        images, places, length = rows_and_places(patch, tuple(range(2, len(patch.dims))))
        is_first, is_last = places == 0, places == length - 1
        wins = is_first | is_last
        if self.is_global:
            wins = (is_last & (images % 4 == 0)) | (is_first & (images % 4 == 1))
        top = np.float32(self.high) * (np.float32(1.07) + scattered(images) / 20)
        values = np.where(wins, top, patch.values)
        if not self.has_negative_windows:
            return values
        is_lower_half = 0 if self.is_global else 2 * places >= length
        is_negative = (images + is_lower_half) % 3 == 1
        return np.where(is_negative, (values - np.float32(1.2 * self.high)) / 2, values)


def _gradient_values(alg: str, window: Window, src_type: str, dst_type: str) -> Fill:
    """Data for diff_dst. Where many windows add up in 16 bits, most of it is 0."""
    usual, terms = values_for(dst_type, src_type), overlap(window)
    most = 3 if DTYPES[src_type].bits == 16 else 256
    if alg == "max" or terms <= most + 1 or DTYPES[dst_type].is_integer:
        return usual
    ends = Ends(tuple(range(2, 2 + len(window))), 2**20)
    return Integers(-(2**20), 2**21, 2.0**-20, density=most / terms, ends=ends)


def _gradient_ulp(alg: str, dtype: str, acc_mode: str, quirks: Quirks) -> float:
    """The ulp of the type in which the gradients of overlapping windows add up.

    16-bit kernels add into diff_src itself; oneDNN's guide gives bf16 as bf16's accumulation type.
    Only bf16 max pooling honours the accumulation mode.
    """
    is_strict = (alg, dtype) == ("max", "bf16") and acc_mode not in ("relaxed", "any")
    if DTYPES[dtype].bits != 16 or (is_strict and Quirk.POOLING_IGNORES_ACC_MODE not in quirks):
        return ULP
    return 2.0 ** (1 - DTYPES[dtype].digits)
