"""Reductions over any dimensions: sum, mean, product, extremes and norms."""

from dataclasses import dataclass
from math import log2, prod

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import LoggedOptions, tag_option
from benchpy.drivers.common.shaping import NEAR_A_TIE, means_near_a_tie, rows_and_places, scattered
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ManyShapeDriver,
    check_reduces_to,
    dtype_option,
    output,
)
from benchpy.model.dtypes import DTYPES, DataType, is_integer
from benchpy.model.errors import Skipped
from benchpy.model.fills import Ends, Fill, Integers, Patch, Shaped, Wide
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import REAL, REAL_OR_INFINITE, Choice
from benchpy.ref.epilogue import finish
from benchpy.ref.reduction import reduced_axes, reduction
from benchpy.ref.storage import Array

_NORMS = ("norm_lp_max", "norm_lp_sum", "norm_lp_power_p_max", "norm_lp_power_p_sum")
_NAMES = ("sum", "mean", "mul", "max", "min", *_NORMS)
_ALGORITHM = Choice("algorithm", _NAMES, {f"reduction_{name}": name for name in _NAMES})
_FINE_STEP = 7**-0.5  # its multiples need all the digits of any float
_SHORT = 4  # terms; larger ends would leave too little else
_EXACT_SUM = 2**22  # leaves room for chance, and for two wide terms


_SDT = dtype_option("sdt", "the source")
_DDT = dtype_option("ddt", "the destination")
_STAG = tag_option("stag", "abx", "the source")
_DTAG = tag_option("dtag", "any", "the destination")
_ALG = Option("alg", _ALGORITHM, "sum", "The reduction.")
_P = Option("p", REAL_OR_INFINITE, "1", "The power of a norm.")
_EPS = Option("eps", REAL, "0", "What a norm adds to its sum, or the least that it takes.")


class Reduction(ManyShapeDriver):
    descriptor_form = "SRC_DIMS:DST_DIMS[_nNAME]"
    example = "--alg=sum,max 8x64x28x28:8x64x1x1"
    log_names = ("reduction",)
    csv_columns = ("sdt", "ddt", "stag", "dtag", "alg")
    own_options = (_SDT, _DDT, _STAG, _DTAG, _ALG, _P, _EPS)

    def check(self, options: Options, shape: tuple[Dims, Dims]) -> None:
        check_reduces_to(*shape, "the destination")
        super().check(options, shape)

    def plan(self, problem: Problem) -> Plan:
        (dims, dst_dims), alg, p, eps = problem.shape, problem[_ALG], problem[_P], problem[_EPS]
        if alg in _NORMS and (p < 1 or is_integer(problem[_SDT])):
            raise Skipped("a norm needs a floating-point source and p >= 1")
        if not (axes := reduced_axes(dims, dst_dims)):
            raise Skipped("no dimension is reduced")
        terms = prod(dims[axis] for axis in axes)
        if not terms and alg in ("max", "min", "mean"):
            raise Skipped(f"the {alg} of no elements is undefined")
        fill = _fill(problem, axes, max(1, terms))
        src = Tensor("src", dims, problem[_SDT], problem[_STAG], fill, is_data=alg != "mul")
        dst = output("dst", dst_dims, problem[_DDT], problem[_DTAG])
        tensors, attributes = with_attributes(problem.attributes, [src, dst])
        arguments = {"alg": f"reduction_{alg}", "p": p, "eps": eps}
        return Plan(
            Operation(signatures.REDUCTION, arguments, tensors, attributes),
            reference=lambda x: finish(reduction(alg, x["src"], axes, p, eps), attributes, x),
            splits=split_across(dims, tensors, whole=axes),
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        src, dst = call.one("src"), call.one("dst")
        return {
            _SDT: src.dtype,
            _DDT: dst.dtype,
            _STAG: call.tag(src),
            _DTAG: call.tag(dst),
            _ALG: call["alg"].removeprefix("reduction_"),
            _P: call["p"],
            _EPS: call["eps"],
        }


def _fill(problem: Problem, axes: tuple[int, ...], terms: int) -> Fill:
    """Data whose results the destination can hold, and in which one lost term shows."""
    alg, source, result = problem[_ALG], DTYPES[problem[_SDT]], DTYPES[problem[_DDT]]
    signed = source.lowest < 0 and result.lowest < 0
    saturates = result.is_integer and result.bits <= 8
    if alg == "mul":  # ones, and a few other factors that are not 0
        if source.is_integer:
            factors = Integers(-2 if signed else 0, 1, step=2, density=min(1, 2 / terms))
        else:
            factors = Integers(-6 if signed else 0, 4, step=_FINE_STEP, density=min(1, 4 / terms))
        return factors._replace(center=1, ends=Ends(axes))
    if alg in ("max", "min"):  # a few contenders, on the side of 0 that must lose
        side = 1 if alg == "max" else -1
        center = -60 * side if signed else 64
        contenders = Integers(-40, 40, _FINE_STEP, min(1, 8 / min(terms, 2**16)), center=center)
        return Shaped(contenders, _WithWinners(axes, center, side, signed, saturates))
    p = problem[_P] if alg in _NORMS else 1
    if p not in (1, 2):
        # Such powers are inexact. A very long sum would absorb the small ones, which biases it.
        return Integers(-999, 999, _FINE_STEP / 200, min(1, 2**8 / terms), ends=Ends(axes, 999))
    if alg == "mean" and result.is_integer:
        if terms in NEAR_A_TIE:
            return means_near_a_tie(axes)
        return Integers(-40, 40, center=45) if terms < NEAR_A_TIE.start else Integers(0, 2)
    fill = _exact_terms(source, result, axes, terms, int(p), cancels=signed and alg not in _NORMS)
    if not signed:
        fill = fill._replace(low=0)
    return Shaped(fill, _Saturating(axes, signed)) if saturates else fill


def _exact_terms(
    source: DataType, result: DataType, axes: tuple[int, ...], terms: int, p: int, cancels: bool
) -> Integers:
    """Values up to 4 whose powers add up exactly. Zeros keep the sum where one term shows."""
    total = result.highest / 2.5 if result.is_integer else 2 ** (result.digits + 1)
    nonzero = (total / 2.75) ** 2 if cancels else total / 2.75**p
    nonzero = min(max(nonzero, 4), _EXACT_SUM / 4**p, terms)
    steps = 1  # in each unit: as many as the sum has room for
    if not source.is_integer and not result.is_integer:
        spare_bits = int(log2(_EXACT_SUM / nonzero) / p) - 2
        steps = 2 ** max(0, min(spare_bits, source.digits - 3))
    magnitude = int(min(source.highest, 2 ** (min(source.digits, 12) - 1) + 1))
    wide = Wide(2, magnitude) if result.bits > 16 and magnitude > 4 * steps else None
    least = 4 * steps
    if not cancels and source.bits > 8 and not source.is_integer:  # to show beside so many others
        least *= 2 ** max(0, int(log2(nonzero / 2**12) / p))
    ends = Ends(axes, least) if terms > _SHORT else None
    size, density = 4 * steps, nonzero / terms
    return Integers(-size, size, 1 / steps, density, wide=wide, ends=ends, avoids_zero=True)


@dataclass(frozen=True)
class _WithWinners:
    """Lets the last element of a row win, then the first, then twice any of the contenders."""

    axes: tuple[int, ...]
    center: int
    side: int  # 1 for a maximum, and -1 for a minimum
    signed: bool
    saturates: bool

    def __call__(self, patch: Patch) -> Array:
        rows, places, length = rows_and_places(patch, self.axes)
        wins = ((rows % 4 == 0) & (places == length - 1)) | ((rows % 4 == 1) & (places == 0))
        lead = np.where(self.saturates & (rows % 8 == 5), 300, 45 + 8 * scattered(rows))
        values = np.where(wins, self.center + self.side * lead, patch.values)
        return values + 80 * self.side * (rows % 3 == 1) if self.signed else values


@dataclass(frozen=True)
class _Saturating:
    """Gives every fourth row terms whose sum is too large for 8 bits."""

    axes: tuple[int, ...]
    signed: bool

    def __call__(self, patch: Patch) -> Array:
        rows, places, _ = rows_and_places(patch, self.axes)
        large = np.where(self.signed & (rows % 8 == 7), -127, 127)
        return np.where((rows % 4 == 3) & (places < 3), large, patch.values)
