"""What attributes do around any primitive: scales, zero points, post-ops and rounding."""

from benchpy.model.attributes import Attributes, Binary, Eltwise, Prelu, Sum
from benchpy.model.plan import Inputs
from benchpy.ref.binary import binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise, leaky
from benchpy.ref.storage import Array


def spread(factors: Array, shape: tuple[int, ...]) -> Array:
    """Repeats each group's factor, so that the result broadcasts against `shape`."""
    for axis, (count, size) in enumerate(zip(factors.shape, shape, strict=True)):
        if count not in (1, size):
            factors = factors.repeat(size // count, axis)
    return factors


def dequantized(inputs: Inputs, name: str) -> Bounded:
    """An input, less its zero points and times its scales."""
    x = Bounded(inputs[name])
    if (zero_points := inputs.get(f"zero_points.{name}")) is not None:
        x = x - spread(zero_points, x.shape)
    if (scales := inputs.get(f"scales.{name}")) is not None:
        x = x * spread(scales, x.shape)
    return x


def post_ops(
    x: Bounded, attributes: Attributes, inputs: Inputs, part: slice = slice(None)
) -> Bounded:
    for position, op in list(enumerate(attributes.post_ops))[part]:
        match op:
            case Sum():
                x = x + Bounded(inputs["dst"] - op.zero_point) * op.scale
            case Eltwise():
                x = eltwise(op.alg, x, op.alpha, op.beta)
            case Binary():
                operand = Bounded(inputs[f"post_op{position}.src1"])
                x = binary(op.alg, x, operand, inputs.get(f"post_op{position}.src2"))
            case Prelu():
                x = leaky(x, inputs[f"post_op{position}.wei"])
    return x


def quantized(x: Bounded, inputs: Inputs, name: str = "dst") -> Bounded:
    if (scales := inputs.get(f"scales.{name}")) is not None:
        x = x / spread(scales, x.shape)
    if (zero_points := inputs.get(f"zero_points.{name}")) is not None:
        x = x + spread(zero_points, x.shape)
    return x


def finish(x: Bounded, attributes: Attributes, inputs: Inputs) -> dict[str, Bounded]:
    """From a forward primitive's own result to all its outputs."""
    return {"dst": quantized(post_ops(x, attributes, inputs), inputs)}
