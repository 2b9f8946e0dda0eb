"""Layer and RMS normalization."""

from typing import Any

from benchpy.drivers.common.base import check_layout, tag_option
from benchpy.drivers.common.normalization import DEFAULT_EPS, DIRECTION, Norm, flags_option
from benchpy.drivers.common.streaming import ATTRIBUTES_THEN_INPLACE, OneShapeDriver, check_tags
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each


class _Tags(Each):
    """A lone tag is the source's, and leaves the destination's to the library."""

    def parse(self, text: str) -> tuple[Any, ...]:
        return super().parse(text if ":" in text else f"{text}:any")

    def format(self, value: tuple[Any, ...]) -> str:
        return super().format(value).removesuffix(":any")


def _mask(policy: str, arg: str, rank: int) -> int | None:
    return 1 << (rank - 1) if (policy, arg) == ("per_oc", "post_op") else None


class LayerNormalization(OneShapeDriver):
    name = "lnorm"
    descriptor_form = "NxN...[_nNAME], with 2 to 5 dimensions. The last is normalized."
    example = "--flags=CH,CM 2x128x768"
    own_options = (
        DIRECTION,
        Option("dt", Each(DTYPE, ("SRC", "DST")), "f32", "Data types; one serves both."),
        Option("tag", _Tags(TAG, ("SRC", "DST")), "abx", "Layouts; DST is any unless given."),
        tag_option("stat_tag", "any", "the mean and the variance"),
        Option("ss_dt", DTYPE, "f32", "Type of the scale and the shift."),
        flags_option("GCHM"),
    )
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def parse_shape(self, text: str) -> Dims:
        dims = super().parse_shape(text)
        if not 2 <= len(dims) <= 5:
            raise InputError(f"layer normalization takes 2 to 5 dimensions, not {len(dims)}")
        return dims

    def check(self, options: Options, shape: Dims) -> None:
        check_tags(len(shape), *options.values["tag"])
        check_layout("the statistics", len(shape) - 1, options.values["stat_tag"])

    def plan(self, problem: Problem) -> Plan:
        dims, dtypes, tags, ss_dtype = (
            problem.shape,
            problem["dt"],
            problem["tag"],
            problem["ss_dt"],
        )
        statistic = Tensor("mean", dims[:-1], "f32", problem["stat_tag"])
        return Norm(
            problem,
            "layer_normalization",
            Tensor("src", dims, dtypes[0], tags[0]),
            Tensor("dst", dims, dtypes[1], tags[1]),
            statistic,
            channel_axis=len(dims) - 1,
            groups=1,
            eps=DEFAULT_EPS,
            arguments={"mean": statistic, "ss_dtype": ss_dtype, "diff_ss_dtype": ss_dtype},
            parameter_dtype=ss_dtype,
            gradient_tag=tags[0],
            suffix="" if ss_dtype == "f32" else "_v2",
            mask_rule=_mask,
            backward_takes_shift=True,
        ).plan()


DRIVER = LayerNormalization()
