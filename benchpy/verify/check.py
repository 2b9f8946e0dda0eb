"""Verifies one case from end to end."""

from collections.abc import Iterator
from contextlib import suppress
from math import prod

import numpy as np

from benchpy.model.errors import FaultFound, Refused, RunError
from benchpy.model.fault import Fault
from benchpy.model.outcome import Outcome
from benchpy.model.records import replace
from benchpy.model.settings import Mode
from benchpy.model.status import Status
from benchpy.ref.bounded import bounded
from benchpy.ref.storage import Array
from benchpy.verify import real_data
from benchpy.verify.buffers import Allocator
from benchpy.verify.compare import OutputCheck
from benchpy.verify.diagnosis import diagnose
from benchpy.verify.execution import Executions
from benchpy.verify.loading import Case, Loaded, as_inputs, load

_SLICE = 1 << 18  # elements of the largest tensor that a reference takes at a time
_LEAST_INFORMATIVE_SHARE = 0.02


def verify(case: Case, allocator: Allocator, outcome: Outcome) -> Outcome:
    """`outcome`, with what verification finds."""
    with np.errstate(all="ignore"):
        loaded = load(case, allocator)
        executions = Executions(loaded)
        try:
            executions.check()
        except Refused:
            raise
        except FaultFound as found:
            return _failed(outcome, found.fault, _dump(loaded, executions.outputs))
        if case.settings.mode is Mode.BITWISE:
            return replace(outcome, reason="a second execution was bitwise equal")
        checks = _compare(loaded, executions.outputs)
        if measured := {check.name: check.accuracy.figures() for check in checks if check.accuracy}:
            outcome = replace(outcome, error=measured)
        if wrong := next((check for check in checks if check.wrong), None):
            dump = _dump(loaded, executions.outputs)  # the diagnosis changes the inputs
            return _failed(outcome, diagnose(loaded, wrong, lambda: _is_right_again(loaded)), dump)
    sampled = sum(check.sampled for check in checks) * case.plan.telling_share
    if sum(check.informative for check in checks) < _LEAST_INFORMATIVE_SHARE * sampled:
        reason = "nearly all of the output is zero, saturated or too uncertain to judge"
        return replace(outcome, status=Status.MISTRUSTED, reason=reason)
    return replace(outcome, status=Status.PASSED)


def _failed(outcome: Outcome, fault: Fault, dump: str | None) -> Outcome:
    outcome = outcome.failed_with(fault)
    return replace(outcome, reason=f"{fault}; dump: {dump}", dump=dump) if dump else outcome


def _is_right_again(loaded: Loaded) -> bool:
    loaded.store_inputs()
    executions = Executions(loaded)
    with suppress(FaultFound):
        executions.check()
        return not any(check.wrong for check in _compare(loaded, executions.outputs))
    return False


def _dump(loaded: Loaded, outputs: list[str]) -> str | None:
    """Saves the tensors, if --dump asks for that. Returns the file, or why there is none."""
    case = loaded.case
    if not case.settings.dump:
        return None
    inputs, tensors = as_inputs(case, loaded.data, loaded.has_own_data), case.plan.tensors
    expected = case.plan.reference(inputs)
    arrays = {name: x for name, x in inputs.items() if real_data.is_replaceable(tensors[name])}
    for name in outputs:
        arrays[f"expected.{name}"] = bounded(expected[name]).value
        arrays[f"actual.{name}"] = loaded.unpacker(name).values()
    try:
        return str(real_data.dump(case.settings.dump, case.problem, arrays))
    except RunError as error:
        return str(error)


def _compare(loaded: Loaded, outputs: list[str]) -> list[OutputCheck]:
    plan, layouts = loaded.case.plan, loaded.kernel.layouts
    checks = [
        OutputCheck(name, layouts[name].dtype, plan.zeros_are_informative, not loaded.has_own_data)
        for name in outputs
        if 0 not in layouts[name].dims
    ]
    if not checks:
        return []
    unpackers = {c.name: loaded.unpacker(c.name) for c in checks}
    for data, first, last in _slices(loaded, checks[0].name):
        expected = plan.reference(as_inputs(loaded.case, data, loaded.has_own_data))
        for check in checks:
            name = check.name
            axis = plan.split.axes[name] if plan.split else 0
            got = unpackers[name].values(axis, first, last)
            check.add(bounded(expected[name]), got, axis, first)
    return checks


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
