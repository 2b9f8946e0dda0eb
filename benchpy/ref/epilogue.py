"""What attributes do around any primitive: scales, zero points, dropout, post-ops, rounding."""

from functools import partial

import numpy as np

from benchpy.model.attributes import Attributes, Binary, Eltwise, Prelu, Quantization, Sum
from benchpy.model.dtypes import DTYPES
from benchpy.model.plan import Inputs
from benchpy.model.shapes import masked
from benchpy.ref.binary import binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise, leaky
from benchpy.ref.randomized import dropped_out, rounded_at_random
from benchpy.ref.storage import Array, spacing

DYNAMIC_POLICIES = ("mx", "dynamic_fp")  # for a destination, the library computes such scales


def spread(factors: Array, shape: tuple[int, ...]) -> Array:
    """Repeats each group's factor, so that the result broadcasts against `shape`."""
    for axis, (count, size) in enumerate(zip(factors.shape, shape, strict=True)):
        if count not in (1, size):
            factors = factors.repeat(size // count, axis)
    return factors


def in_groups(x: Array, counts: tuple[int, ...]) -> Array:
    """Splits each axis of `x` in two: so many groups, and the elements of a group."""
    pairs = zip(counts, x.shape, strict=True)
    return x.reshape([part for count, n in pairs for part in (count, n // max(count, 1))])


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


def dynamic_scales(
    x: Bounded, scale: Quantization, dtype: str, chosen: Array | None = None
) -> Bounded:
    """The scales that fit each group of `x` to `dtype`: the library's `chosen`, where they do."""
    groups = (1,) * (len(x.shape) - len(scale.groups)) + scale.groups
    counts = masked(tuple(n // size for n, size in zip(x.shape, groups, strict=True)), scale.mask)

    def peak(values: Array) -> Array:
        grouped = in_groups(np.broadcast_to(values, x.shape), counts)
        return np.asarray(grouped.max(tuple(range(1, grouped.ndim, 2))))

    largest = Bounded(peak(abs(x.wide)), 0.0 if x.exact else peak(np.asarray(x.error)))
    highest = DTYPES[dtype].highest
    if scale.policy == "mx":
        unit = 2.0 ** np.floor(np.log2(highest))
        return largest.through(lambda v: 2 ** np.floor(np.log2(np.maximum(v / unit, 2.0**-127))))
    # The guide's formula gives no usable scale for a group that is all zero, or too small or too
    # large for the scales' type. A library must raise or lower it, and it is open by how much.
    exact, form = largest / highest, DTYPES[scale.dtype]
    kept = exact.through(lambda v: np.minimum(v, form.highest)).stored_as(scale.dtype)
    least = spacing(np.zeros(()), scale.dtype)
    low = np.maximum(kept.value - kept.error, least)
    high = np.maximum(kept.value + kept.error, np.where(largest.value, 2.0 ** (1 - form.digits), 1))
    value = np.maximum(kept.value, least)
    if chosen is not None:
        return Bounded(np.where((low <= chosen) & (chosen <= high), chosen, value))
    return Bounded(value, kept.error)


def finish(x: Bounded, attributes: Attributes, inputs: Inputs) -> dict[str, Bounded]:
    """Applies the attributes to a forward primitive's own result, and gives all its outputs."""
    outputs = _finish(x, attributes, inputs)
    if x.typical is not None:
        typical = _finish(Bounded(x.value, x.typical), attributes, inputs)["dst"].error
        outputs["dst"] = Bounded(outputs["dst"].value, outputs["dst"].error, typical)
    return outputs


def _finish(x: Bounded, attributes: Attributes, inputs: Inputs) -> dict[str, Bounded]:
    outputs = {}
    if attributes.dropout:
        x, kept = dropped_out(x, attributes.dropout, inputs.layouts["dst"], inputs.quirks)
        outputs["dropout_mask"] = Bounded(kept.astype(np.float32))
    x = post_ops(x, attributes, inputs)
    if (scale := attributes.scale("dst")) and scale.policy in DYNAMIC_POLICIES:
        dtype, chosen = inputs.layouts["dst"].dtype, inputs.chosen.get("scales.dst")
        scales = outputs["scales.dst"] = dynamic_scales(x, scale, dtype, chosen)
        x = x / scales.moved(partial(spread, shape=x.shape))
        # A scale that was rounded down leaves the largest values beyond the type. They saturate.
        x = x.through(lambda v: np.clip(v, DTYPES[dtype].lowest, DTYPES[dtype].highest))
    x = quantized(x, inputs)
    if (rounding := attributes.rounding_mode) and "dst" in rounding.args:
        x = rounded_at_random(x, rounding.seed, inputs.layouts["dst"], inputs.quirks)
    return outputs | {"dst": x}
