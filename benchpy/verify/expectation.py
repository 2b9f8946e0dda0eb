"""Runs a plan's reference, slice by slice."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_intdigest

from benchpy.model.operation import Role
from benchpy.model.plan import Expected, Inputs, Split
from benchpy.model.shapes import Region, extents
from benchpy.model.tensor_names import is_private
from benchpy.native.version_quirks import quirks_of
from benchpy.ref.array_cache import RECENT
from benchpy.ref.bounded import Bounded, bounded
from benchpy.ref.eltwise import unspecified
from benchpy.ref.storage import Array, working_type
from benchpy.verify.case import Case
from benchpy.verify.parallel import map_on_cores
from benchpy.verify.slices import Slice, slices
from benchpy.verify.values import Values, part_of

# Instructions for bf16 take a subnormal operand as 0. This allows for one times a large factor.
_FLUSHED_TERM = 2.0**-100
_LARGEST_REMEMBERED = 1 << 21  # elements of a tensor
_BOUNDED_BYTES = 16  # for each element: its value and its error
Reader = Callable[[str, Region], Array]  # of a part of an output


@dataclass
class InputData:
    values: dict[str, Values]
    is_own: bool  # all are the driver's fills, as those of a dump may be
    # Under --fill=special, the inputs with NaN in place of each infinity that it added.
    tainted: dict[str, Values] = field(default_factory=dict)


class Part(NamedTuple):
    """What a region of an output should hold."""

    name: str
    region: Region
    expected: Bounded
    inputs: Inputs  # of the slice, or of the last one that was added to it


def judged_outputs(case: Case) -> list[str]:
    tensors = case.kernel.tensors.values()
    return [t.name for t in tensors if t.role is not Role.IN and not is_private(t.name)]


def sliced_inputs(case: Case, data: InputData, splits: Sequence[Split]) -> Iterator[Inputs]:
    """The data as references take it."""
    return (_inputs_in(case, data, regions) for regions in slices(splits, case.plan.shapes))


def _inputs_in(case: Case, data: InputData, regions: Slice) -> Inputs:
    plan, kernel, inputs = case.plan, case.kernel, Inputs()
    inputs.is_slice = any(extents(regions[name]) != dims for name, dims in plan.shapes.items())
    for name, values in (data.values | data.tainted).items():
        if not is_private(name):
            dtype = plan.tensors[name].fill_dtype or plan.tensors[name].dtype
            part = part_of(values, regions[name])
            inputs[name] = part if dtype == "s64" else part.astype(working_type(dtype), copy=False)
    inputs.is_own, inputs.exact = data.is_own, plan.exact and data.is_own
    inputs.impl, inputs.layouts, inputs.regions = kernel.impl, kernel.layouts, regions
    inputs.quirks = quirks_of(kernel.version)
    return inputs


def _remembered_reference(case: Case, inputs: Inputs) -> Mapping[str, Expected]:
    """The reference's results, which problems share if they differ only in their layouts."""
    plan = case.plan
    is_large = max(map(prod, plan.shapes.values())) > _LARGEST_REMEMBERED
    if case.reference_key is None or inputs.chosen or is_large:
        return plan.reference(inputs)
    key = (
        case.reference_key,
        (inputs.is_own, inputs.exact, inputs.quirks, repr(inputs.regions)),
        *((name, xxh3_128_intdigest(np.ascontiguousarray(x).data)) for name, x in inputs.items()),
    )
    results: Mapping[str, Expected] | None = RECENT.get(key)
    if results is None:
        results = plan.reference(inputs)
        if not inputs.depends_on_kernel:
            elements = sum(prod(result.shape) for result in results.values())
            RECENT.keep(key, results, elements * _BOUNDED_BYTES)
    return results


def expected_parts(case: Case, data: InputData, read: Reader | None = None) -> Iterator[Part]:
    """Parts that cover each output once. With `read`, they follow the library's free choices."""
    plan = case.plan
    names = [name for name in judged_outputs(case) if 0 not in plan.tensors[name].dims]
    summed = {name for name in names for split in plan.splits if name not in split.axes}
    followed = [name for name in ("scales.dst", *plan.follows) if name in names]
    sums: dict[tuple[object, ...], Part] = {}

    def worked_out(regions: Slice) -> tuple[Inputs, Mapping[str, Expected]]:
        inputs = _inputs_in(case, data, regions)
        if read and followed:
            inputs.chosen = {name: read(name, regions[name]) for name in followed}
        return inputs, _remembered_reference(case, inputs)

    all_slices = slices(plan.splits, plan.shapes) if names else ()
    for inputs, results in map_on_cores(worked_out, all_slices, case.cores):
        for name in names:
            part = Part(name, inputs.regions[name], bounded(results[name]), inputs)
            if name not in summed:
                yield _finished(part, data.tainted)
                continue
            place = (name, *(each.start for each in part.region))
            if place in sums:
                part = part._replace(expected=_added(sums[place].expected, part.expected))
            sums[place] = part
    yield from (_finished(part, data.tainted) for part in sums.values())


def _added(a: Bounded, b: Bounded) -> Bounded:
    """Adds two shares of one sum. Their bounds already allow for all of its additions."""
    total = Bounded(a.wide + b.value, a.error + b.error)
    if a.typical is not None and b.typical is not None:
        total.typical = np.hypot(a.typical, b.typical)
    return total


def _finished(part: Part, tainted: Mapping[str, Values]) -> Part:
    """Under --fill=special, lets any result pass that depends on a NaN or an infinity."""
    if not tainted:
        return part
    expected = Bounded(part.expected.value, part.expected.error + _FLUSHED_TERM)
    return part._replace(expected=unspecified(expected, np.isnan(expected.value)))
