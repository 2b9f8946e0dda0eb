"""Verifies one case from end to end."""

from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from benchpy.model.errors import Fault, OutputError
from benchpy.model.status import Status
from benchpy.ref.bounded import bounded
from benchpy.ref.storage import Array
from benchpy.verify import diagnosis, real_data
from benchpy.verify.buffers import Allocator
from benchpy.verify.compare import Comparison
from benchpy.verify.execution import Executions
from benchpy.verify.loading import Case, Loaded, as_inputs, load

_SLICE = 1 << 18  # elements of the largest tensor that a reference takes at a time
_LEAST_INFORMATIVE_SHARE = 0.02


def verify(case: Case, allocator: Allocator) -> dict[str, Any]:
    """The fields that verification adds to a result."""
    with np.errstate(all="ignore"):
        loaded = load(case, allocator)
        executions = Executions(loaded)
        try:
            executions.check()
        except Fault as fault:
            return _failed(str(fault), _saved(loaded, executions.outputs))
        if case.settings.mode == "B":
            return {"status": Status.UNCHECKED, "reason": "a second execution was bitwise equal"}
        comparisons = _compare(loaded, executions.outputs)
        measured = {c.name: c.accuracy.figures() for c in comparisons if c.accuracy}
        details = {"error": measured} if measured else {}
        if wrong := next((c for c in comparisons if c.wrong), None):
            details |= _saved(loaded, executions.outputs)
            reason = diagnosis.describe(loaded, wrong, lambda: _is_right_again(loaded))
            return _failed(reason, details)
    sampled = sum(comparison.sampled for comparison in comparisons) * case.plan.telling_share
    if sum(c.informative for c in comparisons) < _LEAST_INFORMATIVE_SHARE * sampled:
        reason = "nearly all of the output is zero, saturated or too uncertain to judge"
        return {"status": Status.MISTRUSTED, "reason": reason, "details": details}
    return {"status": Status.PASSED, "details": details}


def _failed(reason: str, details: dict[str, Any]) -> dict[str, Any]:
    reason += f"; dump: {details['dump']}" if "dump" in details else ""
    return {"status": Status.FAILED, "reason": reason, "details": details}


def _is_right_again(loaded: Loaded) -> bool:
    loaded.store_inputs()
    executions = Executions(loaded)
    with suppress(Fault):
        executions.check()
        return not any(comparison.wrong for comparison in _compare(loaded, executions.outputs))
    return False


def _saved(loaded: Loaded, outputs: list[str]) -> dict[str, Any]:
    case = loaded.case
    if not case.settings.dump:
        return {}
    inputs, tensors = as_inputs(case, loaded.data, loaded.has_own_data), case.plan.tensors
    expected = case.plan.reference(inputs)
    arrays = {name: x for name, x in inputs.items() if real_data.is_replaceable(tensors[name])}
    for name in outputs:
        arrays[f"expected.{name}"] = bounded(expected[name]).value
        arrays[f"actual.{name}"] = loaded.unpacker(name).values()
    try:
        return {"dump": str(real_data.dump(case.settings.dump, case.problem, arrays))}
    except OutputError as error:
        return {"dump": str(error)}


def _compare(loaded: Loaded, outputs: list[str]) -> list[Comparison]:
    plan, layouts = loaded.case.plan, loaded.kernel.layouts
    comparisons = [
        Comparison(name, layouts[name].dtype, plan.zeros_are_informative, not loaded.has_own_data)
        for name in outputs
        if 0 not in layouts[name].dims
    ]
    if not comparisons:
        return []
    unpackers = {c.name: loaded.unpacker(c.name) for c in comparisons}
    for data, first, last in _slices(loaded, comparisons[0].name):
        expected = plan.reference(as_inputs(loaded.case, data, loaded.has_own_data))
        for comparison in comparisons:
            name = comparison.name
            axis = plan.split.axes[name] if plan.split else 0
            got = unpackers[name].values(axis, first, last)
            comparison.add(bounded(expected[name]), got, axis, first)
    return comparisons


def _slices(loaded: Loaded, output: str) -> Iterator[tuple[dict[str, Array], int, int | None]]:
    """The inputs of each slice, and its bounds along the outputs' split axis."""
    split, layouts = loaded.case.plan.split, loaded.kernel.layouts
    largest = max(prod(layouts[n].dims) for n in split.axes if n in layouts) if split else 0
    if not split or largest <= _SLICE:
        yield loaded.data, 0, None
        return
    extent = layouts[output].dims[split.axes[output]]
    # Each slice reads the uncut inputs again, so it should not be smaller than they are.
    uncut = sum(values.size for name, values in loaded.data.items() if name not in split.axes)
    step = -(-extent * max(_SLICE, uncut) // largest // split.granule) * split.granule
    for first in range(0, extent, step):
        data = dict(loaded.data)
        for name, axis in split.axes.items():
            if name in data and (size := data[name].shape[axis]) > 1:
                cut = slice(first * size // extent, (first + step) * size // extent)
                data[name] = data[name][(*[slice(None)] * axis, cut)]
        yield data, first, first + step
