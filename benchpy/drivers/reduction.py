"""Reductions over any dimensions: sum, mean, product, extremes and norms."""

from math import prod

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import LoggedOptions, tag_option
from benchpy.drivers.common.streaming import (
    ManyShapeDriver,
    check_reduces_to,
    check_tags,
    dtype_option,
    output,
    split_across,
)
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import Skipped
from benchpy.model.fills import Fill, Integers, Reals, Wide
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.logged_call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import REAL, REAL_OR_INFINITE, Choice
from benchpy.ref.epilogue import finish
from benchpy.ref.reduction import reduced_axes, reduction

_NORMS = ("norm_lp_max", "norm_lp_sum", "norm_lp_power_p_max", "norm_lp_power_p_sum")
_NAMES = ("sum", "mean", "mul", "max", "min", *_NORMS)
_ALGORITHM = Choice("algorithm", _NAMES, {f"reduction_{name}": name for name in _NAMES})
_FINE_STEP = 7**-0.5  # its multiples need all the digits of any float
_SHORT = 64  # terms; the rounding errors of so few hide nothing


_SDT = dtype_option("sdt", "the source")
_DDT = dtype_option("ddt", "the destination")
_STAG = tag_option("stag", "abx", "the source")
_DTAG = tag_option("dtag", "any", "the destination")
_ALG = Option("alg", _ALGORITHM, "sum", "The reduction.")
_P = Option("p", REAL_OR_INFINITE, "1", "The power of a norm.")
_EPS = Option("eps", REAL, "0", "What a norm adds to its sum, or the least that it takes.")


class Reduction(ManyShapeDriver):
    name = "reduction"
    descriptor_form = "SRC_DIMS:DST_DIMS[_nNAME]"
    example = "--alg=sum,max 8x64x28x28:8x64x1x1"
    log_names = ("reduction",)
    csv_columns = ("sdt", "ddt", "stag", "dtag", "alg")
    own_options = (_SDT, _DDT, _STAG, _DTAG, _ALG, _P, _EPS)

    def check(self, options: Options, shape: tuple[Dims, Dims]) -> None:
        check_reduces_to(*shape, "the destination")
        check_tags(len(shape[0]), options[_STAG], options[_DTAG])

    def plan(self, problem: Problem) -> Plan:
        (dims, dst_dims), alg, p, eps = problem.shape, problem[_ALG], problem[_P], problem[_EPS]
        if alg in _NORMS and (p < 1 or is_integer(problem[_SDT])):
            raise Skipped("a norm needs a floating-point source and p >= 1")
        if not (axes := reduced_axes(dims, dst_dims)):
            raise Skipped("no dimension is reduced")
        terms = prod(dims[axis] for axis in axes)
        if not terms and alg in ("max", "min", "mean"):
            raise Skipped(f"the {alg} of no elements is undefined")
        fill = _fill(problem, max(1, terms))
        src = Tensor("src", dims, problem[_SDT], problem[_STAG], fill, is_data=alg != "mul")
        dst = output("dst", dst_dims, problem[_DDT], problem[_DTAG])
        tensors, attributes = with_attributes(problem.attributes, [src, dst])
        arguments = {"alg": f"reduction_{alg}", "p": p, "eps": eps}
        return Plan(
            Operation(signatures.REDUCTION, arguments, tensors, attributes),
            reference=lambda x: finish(reduction(alg, x["src"], axes, p, eps), attributes, x),
            split=split_across(dims, tensors, whole=axes),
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


def _fill(problem: Problem, terms: int) -> Fill:
    """Data whose results the destination can hold, and in which one lost term shows."""
    alg, source, result = problem[_ALG], DTYPES[problem[_SDT]], DTYPES[problem[_DDT]]
    signed = source.lowest < 0 and result.lowest < 0
    if alg == "mul":  # ones, and a few other factors that are not 0
        if source.is_integer:
            return Integers(-2 * signed, 1, 2, min(1, 4 / terms), center=1)
        return Integers(-6 * signed, 4, _FINE_STEP, min(1, 6 / terms), center=1)
    if alg in ("max", "min"):  # a few contenders, mostly on the side of 0 that must lose
        center = 64 if not signed else -12 if alg == "max" else 12
        return Integers(-40, 40, _FINE_STEP, min(1, 8 / min(terms, 2**16)), center)
    p = problem[_P] if alg in _NORMS else 1
    if not source.is_integer and not result.is_integer and terms <= _SHORT:
        return Reals(-2, 2) if p > 1 else Reals(-4, 4)
    if p not in (1, 2):
        # Such powers are inexact. A very long sum would absorb the small ones, which biases it.
        return Integers(-999, 999, _FINE_STEP / 200, min(1, 2**12 / terms))
    if alg == "mean" and result.is_integer:
        return Integers(-40, 40, center=45) if terms < 2**17 else Integers(0, 2)
    # Sums of integers are exact in any order. Zeros keep them within the result's digits.
    nonzero = max(2**result.digits / (8 if p == 1 else 32), 4) / (4 if result.bits > 16 else 1)
    magnitude = int(min(source.highest, 2 ** (min(source.digits, 12) - 1) + 1))
    wide = Wide(2, magnitude) if result.bits > 16 else None
    density = min(1, min(nonzero, 2**19 / p**3) / terms)
    return Integers(-4 * signed, 4, density=density, wide=wide)


DRIVER = Reduction()
