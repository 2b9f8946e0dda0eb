"""Layers with weights and a bias, in all their directions: conv, deconv and ip."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

from benchpy.drivers.common.attribute_tensors import split_along, with_attributes
from benchpy.drivers.common.base import (
    DIR,
    STRIDES,
    Driver,
    LoggedOptions,
    check_layout,
    direction_option,
    forward_kind,
    is_forward,
)
from benchpy.drivers.common.operands import (
    BIA_DT,
    DT,
    DTAG,
    OPERAND_TAGS,
    STAG,
    WTAG,
    logged_operands,
    weights_take_output_scale,
)
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.model.attributes import Attributes, Quantization
from benchpy.model.dtypes import is_integer
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims
from benchpy.native.signatures import LayerPasses
from benchpy.parsers.logged_call import LoggedCall
from benchpy.parsers.older import Config
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE_OR_UNDEF
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish, post_ops, quantized
from benchpy.ref.product import Bilinear, product

LAYER_OPTIONS = (
    direction_option("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB"),
    DT,
    Option(BIA_DT.name, DTYPE_OR_UNDEF, "undef", "Bias type. FWD_B and BWD_WB have an f32 bias."),
    STAG,
    WTAG,
    DTAG,
)
_NO_STRIDES = ((), (), ())
_WITHOUT_BIAS = {"FWD_B": "FWD_D", "BWD_WB": "BWD_W"}


class Layer(NamedTuple):
    """A problem's geometry, and its three products."""

    src: Dims
    wei: Dims  # ([groups,] out, in, *kernel)
    dst: Dims
    multiply_adds: int
    arguments: dict[str, Any]
    forward: Bilinear  # of src and wei
    backward_data: Bilinear  # of diff_dst and wei
    backward_weights: Bilinear  # of src and diff_dst

    @property
    def grouped(self) -> bool:
        return len(self.wei) > len(self.src)

    def mask(self, policy: str, arg: str, _rank: int) -> int | None:
        if policy == "per_oc" and arg.endswith("wei"):
            return 3 if self.grouped or arg == "dw.wei" else 1
        return None


class WeightedDriver(Driver):
    passes: LayerPasses

    @abstractmethod
    def layer(self, problem: Problem) -> Layer: ...

    @abstractmethod
    def ranks(self, shape: Any) -> tuple[int, int, int]:
        """Of the source, the weights and the destination."""

    def modernize(self, values: OptionValues) -> None:
        """--cfg also gave the type of the bias."""
        if isinstance(values[DT], Config):
            values[DT] = _, wei, dst = tuple(values[DT])
            is_narrow = wei == dst == "bf16" or (wei == "f16" and dst != "f32")
            if is_narrow and values[DIR] in _WITHOUT_BIAS and values[BIA_DT] == "undef":
                values[BIA_DT] = wei
        super().modernize(values)

    def argument_for_output_scale(self, values: OptionValues, scale: Quantization) -> str | None:
        has_implied_bias = values[DIR] in _WITHOUT_BIAS
        return "wei" if not has_implied_bias and weights_take_output_scale(values, scale) else None

    def canonicalize(self, values: OptionValues) -> None:
        if values[DIR] in _WITHOUT_BIAS:
            if values[BIA_DT] in ("undef", _implied_bias(values[DT])):
                values[BIA_DT] = "undef"
            else:  # the same primitive, with the bias that was asked for
                values[DIR] = _WITHOUT_BIAS[values[DIR]]

    def check(self, options: Options, shape: Any) -> None:
        tags = options[STAG], options[WTAG], options[DTAG]
        _check_layouts(tags, options.get(STRIDES, _NO_STRIDES), self.ranks(shape))

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        values = logged_operands(call, any(option.name == STRIDES.name for option in self.options))
        with_bias = {bare: implied for implied, bare in _WITHOUT_BIAS.items()}
        values[DIR] = call.direction
        if values[BIA_DT]:
            values[DIR] = with_bias.get(call.direction, call.direction)
        return values

    def plan(self, problem: Problem) -> Plan:
        layer, direction = self.layer(problem), problem[DIR]
        tags = problem[STAG], problem[WTAG], problem[DTAG]
        strides = problem.options.get(STRIDES, _NO_STRIDES)
        src, wei, dst = (
            Tensor(name, layer[i], problem[DT][i], tags[i], strides=strides[i])  # type: ignore[arg-type]
            for i, name in enumerate(("src", "wei", "dst"))
        )
        bias = _implied_bias(problem[DT]) if direction in _WITHOUT_BIAS else problem[BIA_DT]
        bia = [] if bias == "undef" else [Tensor("bia", (layer.dst[1],), bias)]
        if is_forward(direction):
            return self.plan_forward(problem, layer, src, wei, dst, bia)
        if direction == "BWD_D":
            return self._plan_backward_data(problem, layer, src, wei, _gradient(dst))
        return self._plan_backward_weights(problem, layer, src, wei, _gradient(dst), bia)

    def plan_forward(
        self,
        problem: Problem,
        layer: Layer,
        src: Tensor,
        wei: Tensor,
        dst: Tensor,
        bia: list[Tensor],
    ) -> Plan:
        inputs, exact, core = forward_product(problem.attributes, layer, src, wei, bia, dst.dtype)
        tensors, attributes = with_attributes(
            problem.attributes, [*inputs, dst._replace(role=Role.OUT)], layer.mask
        )
        arguments = layer.arguments | {"prop": forward_kind(problem[DIR])}
        return Plan(
            Operation(self.passes.forward, arguments, tensors, attributes),
            reference=lambda inputs: finish(core(inputs), attributes, inputs),
            operations=2 * layer.multiply_adds,
            exact=exact,
            split=split_along(0, tensors, "src", "dst"),
        )

    def _plan_backward_data(
        self, problem: Problem, layer: Layer, src: Tensor, wei: Tensor, diff_dst: Tensor
    ) -> Plan:
        terms = prod(wei.dims) // src.dims[1]
        fills = product_fills(
            Operand("dst", diff_dst.dtype, diff_dst.dims, (1,)),
            Operand("wei", wei.dtype, wei.dims, (0, 1) if layer.grouped else (0,)),
            src.dtype,
            terms,
            problem.attributes,
            even=diff_dst.dtype == "s8",
        )
        tensors, attributes = with_attributes(
            problem.attributes,
            [diff_dst._replace(fill=fills.a), wei._replace(fill=fills.b), _gradient(src, Role.OUT)],
            layer.mask,
        )

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            x = product(layer.backward_data, inputs, ("diff_dst", "wei"), terms, attributes)
            # The library names the scales of this direction as a forward pass would.
            x = x * inputs["scales.src"] if "scales.src" in inputs else x
            return {"diff_src": quantized(post_ops(x, attributes, inputs), inputs)}

        return Plan(
            Operation(self.passes.backward_data, layer.arguments, tensors, attributes),
            reference=reference,
            operations=2 * layer.multiply_adds,
            exact=fills.exact,
            split=split_along(0, tensors, "diff_src", "diff_dst"),
        )

    def _plan_backward_weights(
        self,
        problem: Problem,
        layer: Layer,
        src: Tensor,
        wei: Tensor,
        diff_dst: Tensor,
        bia: list[Tensor],
    ) -> Plan:
        terms = max(prod(src.dims) // src.dims[1], prod(diff_dst.dims) // diff_dst.dims[1])
        fills = product_fills(
            Operand("src", src.dtype, src.dims, (0,)),
            Operand("dst", diff_dst.dtype, diff_dst.dims, (0,)),
            wei.dtype,
            terms,
            problem.attributes,
        )
        outputs = [_gradient(tensor, Role.OUT) for tensor in (wei, *bia)]
        tensors, attributes = with_attributes(
            problem.attributes,
            [src._replace(fill=fills.a), diff_dst._replace(fill=fills.b), *outputs],
            layer.mask,
        )

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            names, others = ("src", "diff_dst"), (0, *range(2, len(diff_dst.dims)))
            gradients = {
                "diff_wei": product(layer.backward_weights, inputs, names, terms, attributes)
            }
            if bia:
                gradient = inputs["diff_dst"]
                total = (
                    Bounded(gradient.sum(others)) if inputs.exact else Bounded(gradient).sum(others)
                )
                gradients["diff_bia"] = total.moved(lambda x: x.reshape(-1))
            return gradients

        operation = Operation(self.passes.backward_weights, layer.arguments, tensors, attributes)
        return Plan(
            operation, reference=reference, operations=2 * layer.multiply_adds, exact=fills.exact
        )


def forward_product(
    attributes: Attributes,
    layer: Layer,
    src: Tensor,
    wei: Tensor,
    bia: list[Tensor],
    result_dtype: str,
) -> tuple[list[Tensor], bool, Callable[[Inputs], Bounded]]:
    """The inputs with their fills, whether those are exact, and the result before post-ops."""
    terms = prod(wei.dims) // layer.dst[1]
    fills = product_fills(
        Operand("src", src.dtype, src.dims, (1,)),
        Operand("wei", wei.dtype, wei.dims, (0, 2) if layer.grouped else (1,)),
        result_dtype,
        terms,
        attributes,
        # Without VNNI the library halves the weights of an s8 source, and rounds them.
        even=src.dtype == "s8" and is_integer(wei.dtype),
    )
    tensors = [src._replace(fill=fills.a), wei._replace(fill=fills.b)]
    tensors += [tensor._replace(fill=fills.bias) for tensor in bia]
    return tensors, fills.exact, partial(_with_bias, layer, terms, attributes)


def _with_bias(layer: Layer, terms: int, attributes: Attributes, inputs: Inputs) -> Bounded:
    bias = inputs["bia"].reshape(-1, *[1] * (len(layer.dst) - 2)) if "bia" in inputs else None
    return product(layer.forward, inputs, ("src", "wei"), terms, attributes, bias)


def _gradient(tensor: Tensor, role: Role = Role.IN) -> Tensor:
    return tensor._replace(name=f"diff_{tensor.name}", role=role)


def _implied_bias(dtypes: tuple[str, ...]) -> str:
    return "f64" if dtypes[1] == "f64" else "f32"


@lru_cache(maxsize=256)  # a sweep asks the same for each of its many problems
def _check_layouts(tags: tuple[str, ...], strides: tuple[Dims, ...], ranks: Dims) -> None:
    for name, rank, tag, own_strides in zip(OPERAND_TAGS, ranks, tags, strides, strict=True):
        check_layout(name, rank, tag, own_strides)
