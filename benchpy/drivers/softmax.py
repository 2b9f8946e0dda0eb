"""Softmax and logsoftmax along one dimension."""

import re
from dataclasses import dataclass
from math import inf, isqrt, log

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    DIR,
    INPLACE,
    MB,
    LoggedOptions,
    check_tags,
    direction_option,
    forward_kind,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.shaping import APART, rows_and_places, scattered
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    AXIS,
    OneShapeDriver,
    check_axis,
    dtype_option,
    hint,
    output,
    overwriting,
)
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Ends, Integers, Patch, Reals, Shaped, Wide
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.quirks import Quirk
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import DATA_NAMES, LoggedCall
from benchpy.parsers.older_options import for_both_ends
from benchpy.parsers.options import Option
from benchpy.parsers.values import Choice
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish
from benchpy.ref.softmax import softmax, softmax_backward
from benchpy.ref.storage import Array

_LIBRARY_NAMES = {
    "SOFTMAX": "softmax_accurate",
    "LOGSOFTMAX": "softmax_log",
    "SOFTMAX_INF_AS_ZERO": "softmax_accurate_inf_as_zero",
}
_ALGORITHM = Choice("algorithm", _LIBRARY_NAMES, {v: k for k, v in _LIBRARY_NAMES.items()})
_SHORT_ROW = 4  # each of so few terms has weight, and their maximum is anywhere
_SPIKE = 120  # so far that the other terms are 0, and not subnormal numbers that slow a timed run
_HEAVY_TERMS = 512  # of a long row


_SDT = dtype_option("sdt", "the source")
_DDT = dtype_option("ddt", "the destination")
_STAG = tag_option("stag", "abx", "the source")
_DTAG = tag_option("dtag", "any", "the destination")
_ALG = Option("alg", _ALGORITHM, "SOFTMAX", "With SOFTMAX_INF_AS_ZERO a row of -inf gives 0.")


class Softmax(OneShapeDriver):
    example = "--alg=SOFTMAX,LOGSOFTMAX --axis=3 2x12x128x128"
    log_names = ("softmax", "logsoftmax")
    csv_columns = ("dir", "sdt", "ddt", "stag", "dtag", "alg", "axis")
    own_options = (
        direction_option("FWD_D", "FWD_I", "BWD_D"),
        _SDT,
        _DDT,
        _STAG,
        _DTAG,
        _ALG,
        AXIS,
        MB,
    )
    own_older_options = (for_both_ends("dt", _SDT, _DDT), for_both_ends("tag", _STAG, _DTAG))
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def check(self, options: Options, shape: Dims) -> None:
        check_axis(options[AXIS], len(shape))
        check_tags(len(shape), _source_tag(options), options[_DTAG])

    def plan(self, problem: Problem) -> Plan:
        dims, alg, axis = problem.shape, problem[_ALG], problem[AXIS]
        arguments = {"alg": _LIBRARY_NAMES[alg], "axis": axis}
        src = Tensor(
            "src", dims, problem[_SDT], _source_tag(problem.options), _source_values(problem)
        )
        dst = output("dst", dims, problem[_DDT], problem[_DTAG])
        if not is_forward(problem[DIR]):
            return _plan_backward(problem, hint(signatures.SOFTMAX.forward, arguments, src, dst))
        dst = overwriting(dst, src, problem[INPLACE])
        tensors, attributes = with_attributes(problem.attributes, [src, dst])
        relaxed = attributes.acc_mode in ("relaxed", "any") and src.dtype == dst.dtype

        def reference(x: Inputs) -> dict[str, Bounded]:
            twice = relaxed or Quirk.SOFTMAX_ROUNDS_TWICE in x.quirks
            in_dst = twice and not DTYPES[dst.dtype].is_integer
            result = softmax(alg, x["src"], axis, dst.dtype if in_dst else "f32")
            # The library applies the source's scale to the result, not to the source.
            return finish(result * x["scales.src"] if "scales.src" in x else result, attributes, x)

        arguments["prop"] = forward_kind(problem[DIR])
        result = DTYPES[dst.dtype]
        peaked = result.is_integer and 0 not in dims
        return Plan(
            Operation(signatures.SOFTMAX.forward, arguments, tensors, attributes),
            reference=reference,
            splits=split_across(dims, tensors, whole=(axis,)),
            # A logarithm is never positive, and that of a lone element is 0, whatever the data.
            zeros_are_informative=alg == "LOGSOFTMAX" and (result.lowest == 0 or dims[axis] == 1),
            attainable_share=1 / dims[axis] if peaked else 1,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        src = call.one(*DATA_NAMES, "dst")
        dst = call.result or src
        if call.descriptor.startswith("mb"):
            call.descriptor = "x".join(re.findall(r"\d+", call.descriptor))
        if "axis" not in call.auxiliary:
            call.assumed.add("a softmax is over axis 1")
        logged_alg, alg = call.auxiliary.get("alg", call.record.primitive), "SOFTMAX"
        if "log" in logged_alg:
            alg = "LOGSOFTMAX"
        elif "inf" in logged_alg:
            alg = "SOFTMAX_INF_AS_ZERO"
        return {
            _SDT: src.dtype,
            _DDT: dst.dtype,
            _STAG: call.exact_tag(src),
            _DTAG: call.tag(dst),
            _ALG: alg,
            AXIS: call.auxiliary.get("axis", ""),
        }


def _source_tag(options: Options) -> str:
    """The source's tag. A backward pass reads no source, so one of the two layouts will do."""
    if options[_STAG] == "any" and not is_forward(options[DIR]):
        return options[_DTAG]
    return options[_STAG]


def _plan_backward(problem: Problem, forward: Operation) -> Plan:
    dims, alg, axis, dtype = problem.shape, problem[_ALG], problem[AXIS], problem[_DDT]
    share = 1 / max(dims[axis], 2)
    # The gradient's mean is not 0, so that the sum over a row matters.
    fill, ends = Reals(share / 8, 2 * share), Ends((axis,), 2**19)
    gradients = Integers(-(2**21), 2**22, 2.0**-20, ends=ends if dims[axis] > _SHORT_ROW else None)
    if dims[axis] > _HEAVY_TERMS:
        # So few levels that a row adds up exactly, but for some values with all their digits.
        levels = 2 ** max(1, isqrt(2**23 // dims[axis]).bit_length() - 1)
        top = 2.0 ** (1 - dims[axis].bit_length())
        fill = Reals(top / levels, top, (top / 3,), step=top / levels)
        wide = Wide(4, 2**11 + 1) if dtype == "f32" else None
        ends = Ends((axis,), levels // 2)
        gradients = Integers(-levels // 2, levels, 4 / levels, wide=wide, ends=ends)
    if alg == "LOGSOFTMAX":
        fill = Reals(log(share) - 2, log(2 * share))
    tag = problem[_STAG] if problem[_DTAG] == "any" else problem[_DTAG]
    dst = Tensor("dst", dims, dtype, tag, fill, is_data=False)
    diff_dst = Tensor("diff_dst", dims, dtype, fill=gradients)
    diff_src = overwriting(output("diff_src", dims, problem[_SDT]), diff_dst, problem[INPLACE])
    tensors, attributes = with_attributes(problem.attributes, [dst, diff_dst, diff_src])
    return Plan(
        Operation(signatures.SOFTMAX.backward, forward.arguments, tensors, attributes),
        reference=lambda x: {"diff_src": softmax_backward(alg, x["dst"], x["diff_dst"], axis)},
        splits=split_across(dims, tensors, whole=(axis,)),
        forward=forward,
    )


def _has_infinity(dtype: str) -> bool:
    return DTYPES[dtype].bits > 8 and not DTYPES[dtype].is_integer


def _source_values(problem: Problem) -> Shaped:
    """Data so far from 0 that exp leaves f32's range, unless a row's maximum is subtracted."""
    source, result, axis = DTYPES[problem[_SDT]], DTYPES[problem[_DDT]], problem[AXIS]
    values = Reals(-108, -100)
    if source.digits < 7:
        values = Reals(max(-4, source.lowest), 4)
    elif source.lowest == 0:
        values = Reals(100, 108)
    elif _has_infinity(problem[_SDT]) and _has_infinity(problem[_DDT]) and problem.shape[axis] > 4:
        values = values._replace(specials=(-inf,))
    rows = _Rows(
        axis,
        values.high,
        has_one_peak=result.is_integer,
        keeps_tiny_results=problem[_ALG] == "LOGSOFTMAX" or result.highest > 2**100,
        masks=problem[_ALG] == "SOFTMAX_INF_AS_ZERO" and _has_infinity(problem[_SDT]),
    )
    return Shaped(values, rows)


@dataclass(frozen=True)
class _Rows:
    """Gives the ends of each row weight, and every fourth row a maximum far above the rest."""

    axis: int
    top: float  # of the drawn values
    has_one_peak: bool  # an integer result can show no more
    keeps_tiny_results: bool
    masks: bool  # every third row is all -inf

    def __call__(self, patch: Patch) -> Array:
        rows, places, length = rows_and_places(patch, (self.axis,))
        values = patch.values
        if self.keeps_tiny_results and length > 2 * _HEAVY_TERMS:
            # The other terms are then too small to cause rounding errors in the sum.
            is_light = scattered(places) >= _HEAVY_TERMS / length
            values = values - np.float32(28) * is_light
        turns = np.stack((np.full_like(rows, length - 1), 0 * rows, scattered(rows) * length))
        peak = np.take_along_axis(turns, ((rows // 4 + rows // 2 % 2) % 3)[None], 0)[0].astype(int)
        if self.has_one_peak:
            values = np.where(
                places == peak, np.float32(self.top + log(max(length / 4, 1))), values
            )
        elif length > _SHORT_ROW:
            lift = 0 if self.keeps_tiny_results else log(max(length / _HEAVY_TERMS, 1))
            ends = np.float32(self.top + lift) - scattered(rows + places % 2 * APART)
            values = np.where((places == 0) | (places == length - 1), ends, values)
        if length > _SHORT_ROW:
            values = np.where(
                (rows % 4 == 1) & (places == peak), np.float32(self.top + _SPIKE), values
            )
        return np.where(rows % 3 == 1, -inf, values) if self.masks else values
