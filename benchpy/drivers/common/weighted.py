"""Layers with weights and a bias, in all their directions: conv, deconv and ip."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from benchpy.drivers.common.attribute_tensors import with_attributes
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
from benchpy.drivers.common.feature_map import gradient_of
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
from benchpy.drivers.common.product_data import Operand, ProductFills, product_fills
from benchpy.drivers.common.splits import Splits, split_along, split_window, window_of_slice
from benchpy.model.attributes import Attributes, Quantization
from benchpy.model.dtypes import is_integer
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, OptionValues, Problem
from benchpy.model.shapes import Dims, Window
from benchpy.native.signatures import LayerPasses
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.older import Config
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE_OR_UNDEF
from benchpy.ref.bounded import TINY, Bounded, rounding_of_sum
from benchpy.ref.epilogue import finish, post_ops, quantized
from benchpy.ref.product import Bilinear, product
from benchpy.ref.storage import Array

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


class Products(NamedTuple):
    forward: Bilinear  # of src and wei
    backward_data: Bilinear  # of diff_dst and wei
    backward_weights: Bilinear  # of src and diff_dst


class Layer(NamedTuple):
    """A problem's geometry, and its three products."""

    src: Dims
    wei: Dims  # ([groups,] out, in, *kernel)
    dst: Dims
    multiply_adds: int
    arguments: dict[str, Any]
    products: Callable[[Window], Products]  # for the window of a slice
    window: Window = ()
    is_transposed: bool = False  # the window slides over dst, and gives src

    @property
    def grouped(self) -> bool:
        return len(self.wei) > len(self.src)

    @property
    def is_winograd(self) -> bool:
        return str(self.arguments.get("alg")).endswith("winograd")

    def splits(self, tensors: tuple[Tensor, ...], src: str, dst: str, cut: str) -> Splits:
        """Cuts along the minibatch, and then along the window. `cut` is `src` or `dst`."""
        read = src if cut == dst else dst
        reads_results = (cut == dst) == self.is_transposed
        along_window = split_window(self.window, tensors, cut, read, reads_results)
        return split_along(0, tensors, src, dst) + along_window

    def products_in(self, inputs: Inputs, src: str, dst: str) -> Products:
        if not self.window:
            return self.products(())
        source, result = (dst, src) if self.is_transposed else (src, dst)
        return self.products(window_of_slice(self.window, inputs, source, result))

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
        """The ranks of the source, the weights and the destination."""

    def modernize(self, values: OptionValues) -> None:
        """Sets the type of the bias where the older --cfg implied it."""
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
        if values[BIA_DT]:
            values[DIR] = with_bias.get(call.direction, call.direction)
        return values

    def plan(self, problem: Problem) -> Plan:
        layer, direction = self.layer(problem), problem[DIR]
        tags = problem[STAG], problem[WTAG], problem[DTAG]
        strides = problem.options.get(STRIDES, _NO_STRIDES)
        dims = layer.src, layer.wei, layer.dst
        src, wei, dst = (
            Tensor(name, dims[i], problem[DT][i], tags[i], strides=strides[i])
            for i, name in enumerate(("src", "wei", "dst"))
        )
        bias = _implied_bias(problem[DT]) if direction in _WITHOUT_BIAS else problem[BIA_DT]
        bia = [] if bias == "undef" else [Tensor("bia", (layer.dst[1],), bias)]
        if is_forward(direction):
            return self.plan_forward(problem, layer, src, wei, dst, bia)
        if direction == "BWD_D":
            return self._plan_backward_data(problem, layer, src, wei, gradient_of(dst))
        return self._plan_backward_weights(problem, layer, src, wei, gradient_of(dst), bia)

    def plan_forward(
        self,
        problem: Problem,
        layer: Layer,
        src: Tensor,
        wei: Tensor,
        dst: Tensor,
        bia: list[Tensor],
    ) -> Plan:
        inputs, fills, core = forward_product(problem.attributes, layer, src, wei, bia, dst.dtype)
        tensors, attributes = with_attributes(
            problem.attributes,
            [*inputs, dst._replace(role=Role.OUT)],
            layer.mask,
            scales_terms=fills.scales_terms,
        )
        arguments = layer.arguments | {"prop": forward_kind(problem[DIR])}
        return Plan(
            Operation(self.passes.forward, arguments, tensors, attributes),
            reference=lambda x: finish(core(layer.products_in(x, "src", "dst"), x), attributes, x),
            operations=2 * layer.multiply_adds,
            exact=fills.exact,
            splits=layer.splits(tensors, "src", "dst", cut="dst"),
        )

    def _plan_backward_data(
        self, problem: Problem, layer: Layer, src: Tensor, wei: Tensor, diff_dst: Tensor
    ) -> Plan:
        terms = prod(wei.dims) // src.dims[1]
        kernel = range(len(wei.dims) - len(layer.window), len(wei.dims))
        paired, summed = ((0, 1), (1, *kernel)) if layer.grouped else ((0,), (0, *kernel))
        fills = product_fills(
            Operand("dst", diff_dst.dtype, diff_dst.dims, (1,), (1,)),
            Operand("wei", wei.dtype, wei.dims, paired, summed),
            src.dtype,
            terms,
            problem.attributes,
            even=diff_dst.dtype == "s8",
            mask_rule=layer.mask,
            is_winograd=layer.is_winograd,
        )
        tensors, attributes = with_attributes(
            problem.attributes,
            [
                diff_dst._replace(fill=fills.a),
                wei._replace(fill=fills.b),
                gradient_of(src, role=Role.OUT),
            ],
            layer.mask,
            scales_terms=fills.scales_terms,
        )

        def finished(inputs: Inputs, x: Bounded) -> Bounded:
            # The library names the scales of this direction as a forward pass would.
            x = x * inputs["scales.src"] if "scales.src" in inputs else x
            return quantized(post_ops(x, attributes, inputs), inputs)

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            formula = layer.products_in(inputs, "diff_src", "diff_dst").backward_data
            x = product(formula, inputs, ("diff_dst", "wei"), terms, attributes)
            return {"diff_src": x.then(partial(finished, inputs))}

        # The attributes' tensors have the shapes of a forward pass, which no window would fit.
        splits = layer.splits(tensors, "diff_src", "diff_dst", cut="diff_src")
        has_vectors = any("." in tensor.name and prod(tensor.dims[2:]) > 1 for tensor in tensors)

        return Plan(
            Operation(self.passes.backward_data, layer.arguments, tensors, attributes),
            reference=reference,
            operations=2 * layer.multiply_adds,
            exact=fills.exact,
            splits=splits[:1] if has_vectors else splits,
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
        others = (0, *range(2, len(diff_dst.dims)))
        fills = product_fills(
            Operand("src", src.dtype, src.dims, (0,), others),
            Operand("dst", diff_dst.dtype, diff_dst.dims, (0,), others),
            wei.dtype,
            terms,
            problem.attributes,
            is_winograd=layer.is_winograd,
        )
        outputs = [gradient_of(tensor, role=Role.OUT) for tensor in (wei, *bia)]
        tensors, attributes = with_attributes(
            problem.attributes,
            [src._replace(fill=fills.a), diff_dst._replace(fill=fills.b), *outputs],
            layer.mask,
        )

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            formula = layer.products_in(inputs, "src", "diff_dst").backward_weights
            gradients = {
                "diff_wei": product(formula, inputs, ("src", "diff_dst"), terms, attributes)
            }
            if bia:
                gradients["diff_bia"] = _sum_over(inputs["diff_dst"], others, terms, inputs.exact)
            return gradients

        # The gradients are the sums of what the slices give, so each diff_dst may be in only one.
        splits = layer.splits(tensors, "src", "diff_dst", cut="diff_dst")
        return Plan(
            Operation(self.passes.backward_weights, layer.arguments, tensors, attributes),
            reference=reference,
            operations=2 * layer.multiply_adds,
            exact=fills.exact,
            splits=splits,
        )


def forward_product(
    attributes: Attributes,
    layer: Layer,
    src: Tensor,
    wei: Tensor,
    bia: list[Tensor],
    result_dtype: str,
) -> tuple[list[Tensor], ProductFills, Callable[[Products, Inputs], Bounded]]:
    """The inputs with their fills, those fills, and the result before post-ops."""
    terms, first_summed = prod(wei.dims) // layer.dst[1], 2 if layer.grouped else 1
    summed = tuple(range(first_summed, len(wei.dims)))
    fills = product_fills(
        Operand("src", src.dtype, src.dims, (1,), (1,) if layer.window else summed),
        Operand(
            "wei",
            wei.dtype,
            wei.dims,
            (0, 2) if layer.grouped else (1,),
            summed,
            is_scaled_after=True,
        ),
        result_dtype,
        terms,
        attributes,
        # Without VNNI the library halves the weights of an s8 source, and rounds them.
        even=src.dtype == "s8" and is_integer(wei.dtype),
        mask_rule=layer.mask,
        is_winograd=layer.is_winograd,
    )
    tensors = [src._replace(fill=fills.a), wei._replace(fill=fills.b)]
    tensors += [tensor._replace(fill=fills.bias(tensor.dtype)) for tensor in bia]
    by_channel = (-1, *[1] * (len(layer.dst) - 2))

    def core(products: Products, inputs: Inputs) -> Bounded:
        bias = inputs["bia"].reshape(by_channel) if "bia" in inputs else None
        after = {}
        if not fills.scales_terms and (scales := inputs.get("scales.wei")) is not None:
            each = (*wei.dims[:first_summed], *[1] * len(summed))
            after["wei"] = np.broadcast_to(scales, each).reshape(by_channel)
        return product(products.forward, inputs, ("src", "wei"), terms, attributes, bias, after)

    return tensors, fills, core


def _sum_over(x: Array, axes: tuple[int, ...], terms: int, is_exact: bool) -> Bounded:
    """A share of sums that have so many terms in all."""
    if is_exact:
        return Bounded(x.sum(axes))
    value, mass = x.sum(axes, np.float64), np.abs(x).sum(axes, np.float64)
    return Bounded(value, rounding_of_sum(terms, mass, value) + TINY)


def _implied_bias(dtypes: tuple[str, ...]) -> str:
    return "f64" if dtypes[1] == "f64" else "f32"


@lru_cache(maxsize=256)  # a sweep asks the same for each of its many problems
def _check_layouts(tags: tuple[str, ...], strides: tuple[Dims, ...], ranks: Dims) -> None:
    for name, rank, tag, own_strides in zip(OPERAND_TAGS, ranks, tags, strides, strict=True):
        check_layout(name, rank, tag, own_strides)
