"""Convolution."""

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import DIR, MB, forward_kind, strides_option
from benchpy.drivers.common.convolution import ALG, ConvolutionDriver, ConvShapes
from benchpy.drivers.common.splits import split_along
from benchpy.drivers.common.weighted import LAYER_OPTIONS, Layer, forward_product
from benchpy.model.attributes import Depthwise
from benchpy.model.dtypes import is_integer
from benchpy.model.fills import Integers
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Problem
from benchpy.model.shapes import Slide, real_taps
from benchpy.native import signatures
from benchpy.parsers.options import Option
from benchpy.parsers.values import Choice
from benchpy.ref.bounded import Bounded
from benchpy.ref.conv import convolve
from benchpy.ref.epilogue import dequantized, post_ops, quantized
from benchpy.ref.product import of_bounded

_ALGORITHMS = ("direct", "wino", "auto")
_ALGORITHM = Choice("algorithm", _ALGORITHMS, {f"convolution_{a}": a for a in _ALGORITHMS})


class Conv(ConvolutionDriver):
    primitive = "convolution"
    passes = signatures.CONVOLUTION
    shapes = ConvShapes(transposed=False)
    log_names = ("convolution",)
    fuses_depthwise = True
    example = "--dt=f32,u8:s8:u8 --attr-post-ops=relu mb1ic64ih56oc64kh3ph1"
    own_options = (
        *LAYER_OPTIONS,
        strides_option("SRC", "WEI", "DST"),
        Option(ALG.name, _ALGORITHM, "direct", "Algorithm."),
        MB,
    )

    def plan_forward(
        self,
        problem: Problem,
        layer: Layer,
        src: Tensor,
        wei: Tensor,
        dst: Tensor,
        bia: list[Tensor],
    ) -> Plan:
        """The forward plan. With a fused depthwise convolution, `dst` is only an intermediate."""
        chain = problem.attributes.post_ops
        fused = [(i, op) for i, op in enumerate(chain) if isinstance(op, Depthwise)]
        if not fused:
            return super().plan_forward(problem, layer, src, wei, dst, bia)
        (position, op), (mb, channels, *sizes) = fused[0], dst.dims
        window = tuple(
            Slide(n, -(-n // op.stride), op.kernel, op.stride, op.padding) for n in sizes
        )
        final = Tensor("dst", (mb, channels, *(s.result for s in window)), op.dtype, role=Role.OUT)
        dw_fill = Integers(-1, 1, step=2 if is_integer(wei.dtype) else 1)
        dw = [
            Tensor("dw.wei", (channels, 1, 1, *[op.kernel] * len(sizes)), wei.dtype, fill=dw_fill)
        ]
        dw += [tensor._replace(name="dw.bia", fill=Integers(-8, 8)) for tensor in bia]
        given, fills, core = forward_product(problem.attributes, layer, src, wei, bia, dst.dtype)
        aliases = {"dw.src": dst.dims, "dw.dst": final.dims}
        tensors, attributes = with_attributes(
            problem.attributes, [*given, *dw, final], layer.mask, aliases, fills.scales_terms
        )

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            x = post_ops(
                core(layer.products(layer.window), inputs), attributes, inputs, slice(position)
            )
            x = quantized(x, inputs).stored_as(dst.dtype)
            weights = dequantized(inputs, "dw.wei")
            x = of_bounded(lambda a, b: convolve(a, b, window), x, weights, op.kernel ** len(sizes))
            x = x * inputs.get("scales.dst", 1)
            if bia:
                x = x + inputs["dw.bia"].reshape(-1, *[1] * len(sizes))
            x = post_ops(x, attributes, inputs, slice(position + 1, None))
            return {"dst": quantized(x, inputs, "dw.dst")}

        arguments = layer.arguments | {"prop": forward_kind(problem[DIR]), "dst": dst}
        return Plan(
            Operation(self.passes.forward, arguments, tensors, attributes),
            reference=reference,
            operations=2 * (layer.multiply_adds + mb * channels * real_taps(window)),
            exact=fills.exact,
            splits=split_along(0, tensors, "src", "dst"),
        )
