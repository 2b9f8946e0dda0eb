"""What pool, lrn, resampling and the normalizations share: descriptors, data and plans."""

from collections.abc import Callable, Mapping
from math import ceil, floor, log2
from typing import Any

from benchpy.drivers.common.attribute_tensors import with_attributes
from benchpy.drivers.common.base import DIR, forward_kind, is_forward
from benchpy.drivers.common.field_shapes import NamedFields
from benchpy.drivers.common.splits import Splits, split_along, split_window
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Ends, Fill, Integers, Reals, Wide
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan, Split, Unpromised
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims, Window
from benchpy.native.signatures import Passes
from benchpy.parsers.descriptors import format_minibatch, format_spatial, require, spatial_axes
from benchpy.parsers.shape_family import S
from benchpy.parsers.values import REAL
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish

SPATIAL_FORM = "Height alone means a square and depth alone a cube."


def parse_map(fields: Mapping[str, Any]) -> tuple[int, int, Dims]:
    """The minibatch, the channels and the spatial size."""
    spatial = tuple(fields[f"i{axis}"] for axis in spatial_axes(fields, "i"))
    return fields.get("mb", 2), require(fields, "ic")[0], spatial


def format_map(mb: int, ic: int, spatial: Dims = ()) -> str:
    return f"{format_minibatch(mb)}ic{ic}" + format_spatial("i", spatial, len(set(spatial)) == 1)


class FeatureMaps(NamedFields[S]):
    """Shapes with a minibatch, channels and a spatial size, and perhaps groups and parameters."""

    def format(self, shape: Any) -> str:
        text = f"g{shape.groups}" if self.has_groups else ""
        text += format_map(shape.mb, shape.ic, shape.spatial)
        for name, default in self.parameters.items():
            if (value := getattr(shape, name)) != default:
                text += name + (REAL.format(value) if isinstance(value, float) else str(value))
        return text


def values_for(*dtypes: str) -> Reals:
    """Values that use every digit, and that none of the types flattens or overflows.

    They are off centre, so that averages do not vanish.
    """
    types = [DTYPES[dtype] for dtype in dtypes]
    size = min(info.highest / 2.25 for info in types)
    size = min(size, 4096 if any(info.is_integer for info in types) else 1)
    return Reals(0 if types[0].lowest >= 0 else -size, 2 * size)


def summed_values(dtypes: tuple[str, str], rank: int, terms: int) -> Integers | None:
    """Like `values_for`, but f32 holds every sum of so many, and no corner of an image is near 0.

    None where the first type has no such values.
    """
    usual, (source, result) = values_for(*dtypes), (DTYPES[dtype] for dtype in dtypes)
    step = 2.0 ** (ceil(log2(usual.high * max(terms, 1))) - 23)
    if source.is_integer:
        step = max(step, 1)
    if step > usual.high / 2 or source.digits == 1:
        return None
    corner = 2 ** floor(log2(usual.high / 2))
    if not (source.is_integer or result.is_integer) and min(source.bits, result.bits) > 8:
        corner *= 2 ** min(max(terms.bit_length() - 6, 0), 12)  # to show in a large window
    ends = Ends(tuple(range(2, rank)), max(1, int(corner / step)))
    low, high = int(usual.low / step), int(usual.high / step)
    wide = Wide(4, 2**12 + 1) if high <= 2**12 and dtypes == ("f32", "f32") else None
    return Integers(low, high, step, wide=wide, ends=ends)


def gradient_of(tensor: Tensor, **changes: Any) -> Tensor:
    return tensor._replace(name=f"diff_{tensor.name}", **changes)


def plan_map(
    problem: Problem,
    passes: Passes,
    arguments: Mapping[str, Any],
    ends: tuple[Tensor, Tensor],
    forward: Callable[[Inputs], Bounded],
    backward: Callable[[Inputs], Bounded],
    *,
    independent_axes: tuple[int, ...] = (1,),
    window: Window = (),
    exact: bool = False,
    gradient_tag: str = "any",
    gradient_fill: Fill | None = None,
    backward_reads_src: bool = False,
    unpromised: Unpromised | None = None,
) -> Plan:
    """A primitive from `src` to `dst` that treats each sample of the minibatch by itself.

    So it does each index of `independent_axes`. Forward, it can also be cut along its `window`.
    """
    src, dst = ends[0], ends[1]._replace(role=Role.OUT)
    arguments = {**arguments, "prop": forward_kind(problem[DIR])}

    # Going axis by axis, some axes have their new size and others still the old one.
    intermediates = {} if window else {"between": tuple(map(max, src.dims, dst.dims))}

    def splits(tensors: tuple[Tensor, ...], along_window: Splits = ()) -> Splits:
        names = "src", "dst", "diff_src", "diff_dst"
        first, *others = (
            tuple(
                Split({**split.axes, "between": axis})
                for split in split_along(axis, tensors, *names)
            )
            for axis in (0, *independent_axes)
        )
        return sum(others, first + along_window)

    if is_forward(problem[DIR]):
        tensors, attributes = with_attributes(problem.attributes, [src, dst])
        return Plan(
            Operation(passes.forward, arguments, tensors, attributes),
            reference=lambda inputs: finish(forward(inputs), attributes, inputs),
            exact=exact,
            intermediates=intermediates,
            splits=splits(tensors, split_window(window, tensors, "dst", "src")),
            unpromised=unpromised,
        )
    fill = gradient_fill or values_for(dst.dtype, src.dtype)
    gradients = [
        gradient_of(dst, role=Role.IN, tag=gradient_tag, fill=fill),
        gradient_of(src, role=Role.OUT, tag="any", fill=None),
    ]
    inputs = [src] if backward_reads_src else []
    tensors, attributes = with_attributes(problem.attributes, [*inputs, *gradients])
    return Plan(
        Operation(passes.backward, arguments, tensors, attributes),
        reference=lambda inputs: {"diff_src": backward(inputs)},
        splits=splits((src, dst, *tensors)),
        intermediates=intermediates,
        unpromised=unpromised,
        forward=Operation(passes.forward, arguments, (src, dst)),
        zeros_are_informative=True,  # they show where no gradient may go
    )
