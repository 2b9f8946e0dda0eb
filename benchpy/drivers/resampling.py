"""Resampling: nearest-neighbour and linear interpolation."""

from typing import NamedTuple

from benchpy.drivers.common.base import MB, Driver, direction_option, tag_option
from benchpy.drivers.common.feature_map import SPATIAL_FORM, format_map, plan_map, values_for
from benchpy.drivers.common.streaming import check_tags
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import (
    format_spatial,
    parse_fields,
    require,
    spatial_axes,
    spatial_keys,
)
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, Choice
from benchpy.ref.resampling import resample

_ALGORITHMS = ("nearest", "linear")
_ALGORITHM = Choice("algorithm", _ALGORITHMS, {f"resampling_{alg}": alg for alg in _ALGORITHMS})


class ResamplingShape(NamedTuple):
    mb: int
    ic: int
    sources: Dims
    results: Dims


class Resampling(Driver):
    name = "resampling"
    memory_bound = True
    descriptor_form = f"[mbN]icN[idN][ihN]iwN[odN][ohN]owN[nNAME]. {SPATIAL_FORM}"
    example = "--tag=axb --alg=nearest,linear mb2ic64ih20oh40"
    own_options = (
        direction_option("FWD_D", "FWD_I", "BWD_D"),
        Option("sdt", DTYPE, "f32", "Source type."),
        Option("ddt", DTYPE, "f32", "Destination type."),
        tag_option("tag", "abx", "the source, or backward of the destination's gradient"),
        Option("alg", _ALGORITHM, "nearest", "Interpolation."),
        MB,
    )

    def parse_shape(self, text: str) -> ResamplingShape:
        fields = parse_fields(text, ("mb", "ic", *spatial_keys("io")))
        if not (axes := spatial_axes(fields, "io")):
            raise InputError("no spatial size; give at least iw and ow, or ih and oh")
        sources, results = (tuple(require(fields, *(end + a for a in axes))) for end in "io")
        return ResamplingShape(fields.get("mb", 2), require(fields, "ic")[0], sources, results)

    def format_shape(self, shape: ResamplingShape) -> str:
        regular = len(set(shape.sources)) == len(set(shape.results)) == 1
        return (
            format_map(shape.mb, shape.ic)
            + format_spatial("i", shape.sources, regular)
            + format_spatial("o", shape.results, regular)
        )

    def check(self, options: Options, shape: ResamplingShape) -> None:
        check_tags(2 + len(shape.sources), options.values["tag"])

    def plan(self, problem: Problem) -> Plan:
        (mb, ic, sources, results), alg = problem.shape, problem["alg"]
        fill = values_for(problem["sdt"], problem["ddt"])
        src = Tensor("src", (mb, ic, *sources), problem["sdt"], problem["tag"], fill)
        return plan_map(
            problem,
            "resampling",
            {"alg": f"resampling_{alg}"},
            (src, Tensor("dst", (mb, ic, *results), problem["ddt"])),
            lambda inputs: resample(alg, inputs["src"], sources, results),
            lambda inputs: resample(alg, inputs["diff_dst"], sources, results, back=True),
            gradient_tag=problem["tag"],
        )


DRIVER = Resampling()
