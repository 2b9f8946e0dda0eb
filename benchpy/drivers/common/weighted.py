"""Layers with weights and a bias, in all their directions: conv, deconv and ip."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

from benchpy.drivers.common.attributes import split_along, with_attributes
from benchpy.drivers.common.base import (
    Driver,
    check_layout,
    direction_option,
    forward_kind,
    is_forward,
    tag_option,
)
from benchpy.drivers.common.product_data import Operand, product_fills
from benchpy.model.attributes import Attributes
from benchpy.model.dtypes import is_integer
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE, DTYPE_OR_UNDEF, Each
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish, post_ops, quantized
from benchpy.ref.product import Bilinear, product

LAYER_OPTIONS = (
    direction_option("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB"),
    Option("dt", Each(DTYPE, ("SRC", "WEI", "DST")), "f32", "Data types; one serves all three."),
    Option("bia-dt", DTYPE_OR_UNDEF, "undef", "Bias type. FWD_B and BWD_WB have an f32 bias."),
    tag_option("stag", "any", "the source"),
    tag_option("wtag", "any", "the weights"),
    tag_option("dtag", "any", "the destination"),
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
    primitive: str

    @abstractmethod
    def layer(self, problem: Problem) -> Layer: ...

    @abstractmethod
    def ranks(self, shape: Any) -> tuple[int, int, int]:
        """Of the source, the weights and the destination."""

    def settle(self, values: dict[str, Any]) -> None:
        if values["dir"] in _WITHOUT_BIAS:
            if values["bia-dt"] in ("undef", _implied_bias(values["dt"])):
                values["bia-dt"] = "undef"
            else:  # the same primitive, with the bias that was asked for
                values["dir"] = _WITHOUT_BIAS[values["dir"]]

    def check(self, options: Options, shape: Any) -> None:
        values = options.values
        strides = values.get("strides", _NO_STRIDES)
        for i, (option, what) in enumerate((("stag", "src"), ("wtag", "wei"), ("dtag", "dst"))):
            if values[option] != "any" or strides[i]:
                check_layout(what, self.ranks(shape)[i], values[option], strides[i])

    def plan(self, problem: Problem) -> Plan:
        layer, direction = self.layer(problem), problem["dir"]
        tags = problem["stag"], problem["wtag"], problem["dtag"]
        strides = problem.options.values.get("strides", _NO_STRIDES)
        src, wei, dst = (
            Tensor(name, layer[i], problem["dt"][i], tags[i], strides=strides[i])  # type: ignore[arg-type]
            for i, name in enumerate(("src", "wei", "dst"))
        )
        bias = _implied_bias(problem["dt"]) if direction in _WITHOUT_BIAS else problem["bia-dt"]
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
        arguments = layer.arguments | {"prop": forward_kind(problem["dir"])}
        return Plan(
            Operation(f"{self.primitive}_forward", arguments, tensors, attributes),
            lambda inputs: finish(core(inputs), attributes, inputs),
            2 * layer.multiply_adds,
            exact,
            split_along(0, tensors, "src", "dst"),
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
            Operation(f"{self.primitive}_backward_data", layer.arguments, tensors, attributes),
            reference,
            2 * layer.multiply_adds,
            fills.exact,
            split_along(0, tensors, "diff_src", "diff_dst"),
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

        operation = Operation(
            f"{self.primitive}_backward_weights", layer.arguments, tensors, attributes
        )
        return Plan(operation, reference, 2 * layer.multiply_adds, fills.exact)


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
