"""Layer and RMS normalization."""

from benchpy.drivers.common.base import (
    END_TYPES,
    LoggedOptions,
    check_layout,
    check_tags,
    tag_option,
)
from benchpy.drivers.common.normalization import (
    DEFAULT_EPS,
    DIRECTION,
    FLAGS,
    Norm,
    flags_option,
    logged_ends,
    logged_flags,
)
from benchpy.drivers.common.streaming import ATTRIBUTES_THEN_INPLACE, OneShapeDriver
from benchpy.drivers.common.tensor_shapes import OneTensor
from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, TAG, Each


class _Tags(Each[str]):
    """A lone tag is the source's, and leaves the destination's to the library."""

    def parse(self, text: str) -> tuple[str, ...]:
        return super().parse(text if ":" in text else f"{text}:any")

    def format(self, value: tuple[str, ...]) -> str:
        return super().format(value).removesuffix(":any")


def _mask(policy: str, arg: str, rank: int) -> int | None:
    return 1 << (rank - 1) if (policy, arg) == ("per_oc", "post_op") else None


_TAG = Option("tag", _Tags(TAG, ("SRC", "DST")), "abx", "Layouts; DST is any unless given.")
_STAT_TAG = tag_option("stat_tag", "any", "the mean and the variance")
_SS_DT = Option("ss_dt", DTYPE, "f32", "Type of the scale and the shift.")


class _Shapes(OneTensor):
    def parse(self, text: str) -> Dims:
        dims = super().parse(text)
        if not 2 <= len(dims) <= 5:
            raise InputError(f"layer normalization takes 2 to 5 dimensions, not {len(dims)}")
        return dims


class LayerNormalization(OneShapeDriver):
    descriptor_form = "NxN...[_nNAME], with 2 to 5 dimensions. The last is normalized."
    example = "--flags=CH,CM 2x128x768"
    shapes = _Shapes()
    log_names = ("layer_normalization",)
    csv_columns = ("dir", "dt", "tag", "stat_tag", "flags", "eps")
    own_options = (DIRECTION, END_TYPES, _TAG, _STAT_TAG, _SS_DT, flags_option("GCHM"))
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def check(self, options: Options, shape: Dims) -> None:
        check_tags(len(shape), *options[_TAG])
        check_layout("the statistics", len(shape) - 1, options[_STAT_TAG])

    def plan(self, problem: Problem) -> Plan:
        dims, dtypes, tags = problem.shape, problem[END_TYPES], problem[_TAG]
        ss_dtype = problem[_SS_DT]
        statistic = Tensor("mean", dims[:-1], "f32", problem[_STAT_TAG])
        passes = signatures.LAYER_NORMALIZATION
        if ss_dtype != "f32":
            passes = signatures.LAYER_NORMALIZATION_V2
        return Norm(
            problem,
            passes,
            Tensor("src", dims, dtypes[0], tags[0]),
            Tensor("dst", dims, dtypes[1], tags[1]),
            statistic,
            channel_axis=len(dims) - 1,
            groups=1,
            eps=DEFAULT_EPS,
            arguments={"mean": statistic, "ss_dtype": ss_dtype, "diff_ss_dtype": ss_dtype},
            parameter_dtype=ss_dtype,
            gradient_tag=tags[0],
            mask_rule=_mask,
            backward_takes_shift=True,
        ).plan()

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        dtypes, tags = logged_ends(call)
        statistics, scale = call.find("stats"), call.find("scale", "shift")
        return {
            END_TYPES: dtypes,
            _TAG: tags,
            _STAT_TAG: call.tag(statistics) if statistics else "",
            _SS_DT: scale.dtype if scale else "",
            FLAGS: logged_flags(call),
        }
