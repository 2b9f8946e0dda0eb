"""Resampling: nearest-neighbour and linear interpolation."""

from math import prod
from typing import NamedTuple

from benchpy.drivers.common.base import (
    DIR,
    MB,
    Driver,
    LoggedOptions,
    direction_option,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.feature_map import (
    SPATIAL_FORM,
    format_map,
    plan_map,
    summed_values,
    values_for,
)
from benchpy.drivers.common.field_shapes import NamedFields
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan, Unpromised
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.descriptors import (
    format_spatial,
    parse_fields,
    require,
    spatial_axes,
    spatial_keys,
)
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.older_options import for_both_ends
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, Choice
from benchpy.ref.resampling import nearest_ties, resample

_ALGORITHMS = ("nearest", "linear")
_ALGORITHM = Choice("algorithm", _ALGORITHMS, {f"resampling_{alg}": alg for alg in _ALGORITHMS})


class ResamplingShape(NamedTuple):
    mb: int
    ic: int
    sources: Dims
    results: Dims


_SDT = Option("sdt", DTYPE, "f32", "Source type.")
_DDT = Option("ddt", DTYPE, "f32", "Destination type.")
_TAG = tag_option("tag", "abx", "the source, or backward of the destination's gradient")
_ALG = Option("alg", _ALGORITHM, "nearest", "Interpolation.")


class _Shapes(NamedFields[ResamplingShape]):
    spatial_prefixes = "io"

    def parse(self, text: str) -> ResamplingShape:
        fields = parse_fields(text, ("mb", "ic", *spatial_keys("io")))
        if not (axes := spatial_axes(fields, "io")):
            raise InputError("no spatial size; give at least iw and ow, or ih and oh")
        sources, results = (tuple(require(fields, *(end + a for a in axes))) for end in "io")
        return ResamplingShape(fields.get("mb", 2), require(fields, "ic")[0], sources, results)

    def format(self, shape: ResamplingShape) -> str:
        regular = len(set(shape.sources)) == len(set(shape.results)) == 1
        return (
            format_map(shape.mb, shape.ic)
            + format_spatial("i", shape.sources, regular)
            + format_spatial("o", shape.results, regular)
        )


class Resampling(Driver):
    memory_bound = True
    descriptor_form = f"[mbN]icN[idN][ihN]iwN[odN][ohN]owN[nNAME]. {SPATIAL_FORM}"
    example = "--tag=axb --alg=nearest,linear mb2ic64ih20oh40"
    shapes = _Shapes()
    log_names = ("resampling",)
    csv_columns = ("dir", "sdt", "ddt", "tag", "alg")
    own_older_options = (for_both_ends("dt", _SDT, _DDT),)
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), _SDT, _DDT, _TAG, _ALG, MB)

    def plan(self, problem: Problem) -> Plan:
        (mb, ic, sources, results), alg = problem.shape, problem[_ALG]
        fill = values_for(problem[_SDT], problem[_DDT])
        src = Tensor("src", (mb, ic, *sources), problem[_SDT], problem[_TAG], fill)
        terms = prod(-(-result // source) for source, result in zip(sources, results, strict=True))
        gradients = summed_values((problem[_DDT], problem[_SDT]), 2 + len(sources), terms)
        ties = None
        if alg == "nearest":
            back = not is_forward(problem[DIR])
            what = "which of two sources that are equally near is taken"
            ties = Unpromised(what, lambda _: nearest_ties(sources, results, back))
        return plan_map(
            problem,
            signatures.RESAMPLING,
            {"alg": f"resampling_{alg}"},
            (src, Tensor("dst", (mb, ic, *results), problem[_DDT])),
            lambda inputs: resample(alg, inputs["src"], sources, results),
            lambda inputs: resample(alg, inputs["diff_dst"], sources, results, back=True),
            gradient_tag=problem[_TAG],
            gradient_fill=gradients,
            unpromised=ties,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        return {
            _SDT: call.data.dtype,
            _DDT: call.one("dst", "diff_dst").dtype,
            _TAG: call.data_tag,
            _ALG: call["alg"].removeprefix("resampling_"),
        }
