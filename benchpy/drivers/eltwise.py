"""Element-wise functions, such as relu, gelu and exp."""

import re
from collections.abc import Iterator, Mapping
from math import inf, nan
from typing import Any

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import (
    DIR,
    INPLACE,
    MB,
    LoggedOptions,
    direction_option,
    forward_kind,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.splits import split_across
from benchpy.drivers.common.streaming import (
    ATTRIBUTES_THEN_INPLACE,
    OneShapeDriver,
    dtype_option,
    hint,
    nonzero_values,
    output,
    overwriting,
    spread_values,
)
from benchpy.model.attributes import Eltwise, eltwise_library_name
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import Skipped
from benchpy.model.fills import Reals
from benchpy.model.operation import Operation, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import OptionValues, Problem
from benchpy.native import signatures
from benchpy.parsers.attribute_options import ELTWISE
from benchpy.parsers.changed_meanings import HARDSWISH_OF_ZEROS
from benchpy.parsers.log.attributes import logged_eltwise
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.older import OLDER_ELTWISE, modern_eltwise
from benchpy.parsers.options import Option
from benchpy.parsers.values import REAL_OR_INFINITE, Choice
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise
from benchpy.ref.eltwise_backward import eltwise_backward
from benchpy.ref.epilogue import finish

_NEAR = (0.0, 2**-10, 0.03, 0.5, 1, 1.5, 2.5)
_FAR = (1e-5, *(6 * 1.3**n for n in range(1, 11)), 87, 89, 104, 1000)  # exp overflows at 88.7
_EXTREME = (1e-40, 2.0**-126, 1e-30, 1e-12, 2**23 + 1, 1e12, 1e30, 3e38, inf)
# The values of the functions whose gradient can be computed from their result.
_RESULTS = {"tanh_dst": (-1, 1), "logistic_dst": (0, 1), "exp_dst": (0, 20), "sqrt_dst": (0, 4)}


class _Algorithms(Choice):
    """The functions' names, with the older ones that `modernize` replaces."""

    def parse(self, text: str) -> str:
        return text.lower() if text.lower() in OLDER_ELTWISE else ELTWISE.parse(text)


_DT = dtype_option("dt", "all tensors")
_TAG = tag_option("tag", "abx", "the source")
_ALG = Option(
    "alg", _Algorithms(ELTWISE.what, ELTWISE.names), "relu", "The function.", always_printed=True
)
_ALPHA = Option("alpha", REAL_OR_INFINITE, "0", "The function's first parameter.")
_BETA = Option("beta", REAL_OR_INFINITE, "0", "The function's second parameter.")


class EltwiseDriver(OneShapeDriver):
    example = "--dir=FWD_D,BWD_D --alg=relu,gelu_erf 8x64x28x28"
    log_names = ("eltwise",)
    csv_columns = ("dir", "dt", "tag", "alg")
    own_options = (direction_option("FWD_D", "FWD_I", "BWD_D"), _DT, _TAG, _ALG, _ALPHA, _BETA, MB)
    attribute_options = ATTRIBUTES_THEN_INPLACE

    def modernize(self, values: OptionValues) -> None:
        function = modern_eltwise(Eltwise(values[_ALG], values[_ALPHA], values[_BETA]))
        values[_ALG], values[_ALPHA], values[_BETA] = function.alg, function.alpha, function.beta
        super().modernize(values)

    def changed_meanings(self, lists: Mapping[Option[Any], tuple[Any, ...]]) -> Iterator[str]:
        if "hardswish" in lists[_ALG] and lists[_ALPHA] == lists[_BETA] == (0,):
            yield HARDSWISH_OF_ZEROS

    def values_that_benchdnn_prints(self, problem: Problem) -> dict[Option[Any], Any]:
        return {_ALPHA: problem[_ALPHA], _BETA: problem[_BETA]}

    def plan(self, problem: Problem) -> Plan:
        _skip_meaningless(problem)
        dims, dtype, alg = problem.shape, problem[_DT], problem[_ALG]
        alpha, beta = problem[_ALPHA], problem[_BETA]
        arguments = {"alg": eltwise_library_name(alg), "alpha": alpha, "beta": beta}
        src = Tensor("src", dims, dtype, problem[_TAG], _source_values(problem))
        dst = output("dst", dims, dtype)
        if is_forward(problem[DIR]):
            dst = overwriting(dst, src, problem[INPLACE])
            tensors, attributes = with_attributes(problem.attributes, [src, dst])
            arguments["prop"] = forward_kind(problem[DIR])
            needs = ("3.6", "clip of integers") if alg == "clip" and is_integer(dtype) else None
            return Plan(
                Operation(signatures.ELTWISE.forward, arguments, tensors, attributes, needs),
                reference=lambda x: finish(
                    eltwise(alg, Bounded(x["src"]), alpha, beta), attributes, x
                ),
                splits=split_across(dims, tensors),
            )
        data = src._replace(name="dst") if alg.endswith("_dst") else src
        if alg in _RESULTS:
            data = data._replace(fill=Reals(*_RESULTS[alg], _RESULTS[alg]), is_data=False)
        diff_dst = Tensor("diff_dst", dims, dtype, fill=nonzero_values(dtype))
        diff_src = overwriting(output("diff_src", dims, dtype), diff_dst, problem[INPLACE])
        tensors, attributes = with_attributes(problem.attributes, [data, diff_dst, diff_src])

        def reference(x: Inputs) -> dict[str, Bounded]:
            return {"diff_src": eltwise_backward(alg, x[data.name], x["diff_dst"], alpha, beta)}

        return Plan(
            Operation(signatures.ELTWISE.backward, arguments | {"data": data}, tensors, attributes),
            reference=reference,
            splits=split_across(dims, tensors),
            forward=hint(signatures.ELTWISE.forward, arguments, src, dst),
        )

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        if "alpha" not in call.auxiliary:
            call.assumed.add("alpha and beta are 0")
            call.descriptor = "x".join(re.findall(r"\d+", call.descriptor))
        alg, alpha, beta = logged_eltwise(
            call, call["alg"], call.auxiliary.get("alpha", "0"), call.auxiliary.get("beta", "0")
        )
        return {
            _DT: call.data.dtype,
            _TAG: call.data_tag,
            _ALG: alg,
            _ALPHA: alpha,
            _BETA: beta,
        }


def _skip_meaningless(problem: Problem) -> None:
    alg, alpha = problem[_ALG], problem[_ALPHA]
    if alg.startswith("clip") and problem[_BETA] < alpha:
        raise Skipped(f"{alg} needs alpha <= beta")
    if alg in ("relu_dst", "elu_dst") and alpha < 0:
        raise Skipped(f"{alg} needs alpha >= 0, or the result would not tell the source's sign")
    if alg == "round" and (problem[_DT] != "f32" or not is_forward(problem[DIR])):
        raise Skipped("round is defined only forward and for f32")
    if is_integer(problem[_DT]) and alg not in ("relu", "linear", "clip"):
        raise Skipped("integers have only relu, linear and clip")


def _source_values(problem: Problem) -> Reals:
    alg, alpha, beta = problem[_ALG], problem[_ALPHA], problem[_BETA]
    info = DTYPES[problem[_DT]]
    if info.is_integer:
        return spread_values(problem[_DT], 40)
    sizes: tuple[float, ...] = _NEAR
    if info.bits > 8:
        sizes += _FAR if problem.attributes.post_ops else _FAR + _EXTREME
    rare = [sign * size for size in sizes for sign in (1.0, -1.0)]
    if inf in sizes:
        rare.append(nan)
    low, high = -6.0, 6.0
    if alg.startswith("clip"):
        rare += [alpha, beta]
        low, high = alpha - 1, beta + 1
    elif alg.startswith("hard") and 0 < abs(alpha) < inf:
        rare += [-beta / alpha, (1 - beta) / alpha]
        low, high = (-0.5 - beta) / alpha, (1.5 - beta) / alpha
    elif alg in ("sqrt", "sqrt_dst", "log") or (alg == "pow" and beta % 1):
        low = 0
    low, high = sorted(min(max(end, -1000), 1000) for end in (low, high))
    return Reals(low, high, tuple(rare))
