"""Tells whether a wrong result breaks no promise of oneDNN's guide, but only what is usual."""

from collections.abc import Iterator

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.storage import Array, round_to, spacing
from benchpy.verify.compare import wrong_elements
from benchpy.verify.expectation import InputData, Part, expected_parts
from benchpy.verify.loading import Loaded
from benchpy.verify.values import parts_of

NAN_INPUTS = "what NaN inputs give"


def has_nan(data: InputData) -> bool:
    return any(np.isnan(part).any() for x in data.values.values() for part in parts_of(x))


def unpromised(loaded: Loaded, output: str) -> str:
    """What the guide leaves open, if one such thing explains all wrong elements of an output."""
    dtype, data = loaded.kernel.layouts[output].dtype, loaded.data
    meets_nan = has_nan(data)
    possible: list[str] | None = None
    for part in expected_parts(loaded.case, data, loaded.read):
        if part.name != output:
            continue
        got, nearest = loaded.read(output, part.region), round_to(part.expected.value, dtype)
        if (wrong := wrong_elements(part.expected, nearest, got, dtype)) is None:
            continue
        cases = _open_cases(loaded, part, got, meets_nan)
        explaining = [what for what, is_open in cases if (is_open | ~wrong).all()]
        possible = explaining if possible is None else [w for w in possible if w in explaining]
        if not possible:
            break
    return possible[0] if possible else ""


def _open_cases(
    loaded: Loaded, part: Part, got: Array, meets_nan: bool
) -> Iterator[tuple[str, Array]]:
    """Each thing that the guide leaves open, with a mask of the elements that it could explain."""
    plan, value = loaded.case.plan, part.expected.value
    dtype = loaded.kernel.layouts[part.name].dtype
    if meets_nan:
        is_nan = np.isnan(value) if loaded.data.is_own else np.isnan(value) | np.isnan(got)
        yield NAN_INPUTS, is_nan
    if plan.unpromised:
        yield plan.unpromised.what, plan.unpromised.elements(part.inputs)
    if plan.operation.attributes.dropout:
        yield "which elements dropout drops", (got == 0) != (value == 0)
    if DTYPES[dtype].digits < 24:
        step = np.minimum(spacing(got, dtype), spacing(value, dtype))
        is_neighbour = np.abs(got - value) < step
        if plan.operation.attributes.rounding_mode:  # the reference has already chosen one
            is_neighbour = np.abs(got - value) <= step
        yield "to which of its two neighbours a result is rounded", is_neighbour
