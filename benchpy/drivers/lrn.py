"""Local response normalization."""

from typing import NamedTuple

from benchpy.drivers.common.base import (
    MB,
    Driver,
    LoggedOptions,
    direction_option,
    tag_option,
)
from benchpy.drivers.common.feature_map import SPATIAL_FORM, FeatureMaps, parse_map, plan_map
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError
from benchpy.model.fills import Reals
from benchpy.model.operation import Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.descriptors import parse_fields, require, spatial_keys
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, Choice
from benchpy.ref.bounded import Bounded
from benchpy.ref.lrn import Lrn

_LIBRARY_ALGORITHMS = {"ACROSS": "lrn_across_channels", "WITHIN": "lrn_within_channel"}
_LARGEST_VALUE = 128  # its square fits f16


class LrnShape(NamedTuple):
    mb: int
    ic: int
    spatial: Dims
    ls: int = 5
    alpha: float = 2.0**-13
    beta: float = 0.75
    k: float = 1.0


_DT = Option("dt", DTYPE, "f32", "Data type.")
_TAG = tag_option("tag", "abx", "the source")
_ALG = Option(
    "alg",
    Choice("algorithm", _LIBRARY_ALGORITHMS),
    "ACROSS",
    "Normalize across channels, or within each.",
)


class _Shapes(FeatureMaps[LrnShape]):
    parameters = LrnShape._field_defaults

    def parse(self, text: str) -> LrnShape:
        fields = parse_fields(text, ("mb", "ic", "ls", *spatial_keys("i")), ("alpha", "beta", "k"))
        given = {key: fields[key] for key in LrnShape._field_defaults if key in fields}
        shape = LrnShape(*parse_map(fields), **given)
        require(shape._asdict(), "ls")
        if min(shape.alpha, shape.beta, shape.k) < 0:
            raise InputError("alpha, beta and k cannot be negative")
        return shape


class LocalResponseNormalization(Driver):
    memory_bound = True
    descriptor_form = (
        "[mbN]icN[idN][ihN][iwN][lsN][alphaX][betaX][kX][nNAME]. The local size is 5, alpha "
        f"1/8192, beta 0.75 and k 1 unless given. {SPATIAL_FORM}"
    )
    example = "--dir=FWD_D,BWD_D --tag=axb mb2ic96ih27"
    shapes = _Shapes()
    log_names = ("lrn",)
    csv_columns = ("dir", "dt", "tag", "alg")
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), _DT, _TAG, _ALG, MB)

    def plan(self, problem: Problem) -> Plan:
        mb, ic, spatial, size, alpha, beta, k = problem.shape
        dims, dtype = (mb, ic, *spatial), problem[_DT]
        axes = (1,) if problem[_ALG] == "ACROSS" else tuple(range(2, len(dims)))
        lrn = Lrn(axes, size, alpha, beta, k)
        # Only where alpha * src^2 rivals k does the neighbourhood show in the result.
        reach = min(2 * (k / alpha) ** 0.5, _LARGEST_VALUE) if alpha and k else 1
        src = Tensor("src", dims, dtype, problem[_TAG], Reals(-reach, reach))
        arguments = {"local_size": size, "alpha": alpha, "beta": beta, "k": k}

        def backward(inputs: Inputs) -> Bounded:
            ulp = 2.0 ** (1 - DTYPES[dtype].digits) if "workspace" in inputs.layouts else 0
            return lrn.backward(inputs["src"], inputs["diff_dst"], ulp)

        return plan_map(
            problem,
            signatures.LRN,
            arguments | {"alg": _LIBRARY_ALGORITHMS[problem[_ALG]]},
            (src, Tensor("dst", dims, dtype)),
            lambda inputs: lrn.forward(inputs["src"]),
            backward,
            independent_axes=tuple(axis for axis in range(1, len(dims)) if axis not in axes),
            backward_reads_src=True,
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        call.assumed.add("an LRN has the default alpha and k")
        alg = call["alg"].split("_")[1].upper()
        return {_DT: call.data.dtype, _TAG: call.data_tag, _ALG: alg}
