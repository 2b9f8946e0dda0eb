"""Verifies one case from end to end."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np

from benchpy.model.errors import FaultFound, ProblemEnded, RunError
from benchpy.model.fault import Fault, FaultKind, combined
from benchpy.model.outcome import Outcome
from benchpy.model.plan import Plan
from benchpy.model.records import replace
from benchpy.model.settings import Mode
from benchpy.model.status import Status
from benchpy.model.tensor_names import is_private
from benchpy.native.kernel import Kernel
from benchpy.verify import real_data
from benchpy.verify.buffers import Allocator
from benchpy.verify.case import Case
from benchpy.verify.compare import OutputCheck
from benchpy.verify.diagnosis import diagnose, undiagnosed
from benchpy.verify.execution import ExecutionCheck
from benchpy.verify.expectation import expected_parts, judged_outputs
from benchpy.verify.loading import Loaded, load
from benchpy.verify.memory import LARGEST_DUMP

_LEAST_INFORMATIVE_SHARE = 0.02
_LOOSEST_TRUSTED = 0.1


def verify(case: Case, allocator: Allocator, outcome: Outcome) -> Outcome:
    """Runs and judges a case, and adds what that finds to `outcome`."""
    with np.errstate(all="ignore"):
        loaded = load(case, allocator)
        execution = ExecutionCheck(loaded)
        if faults := execution.faults():
            return _failed_in_execution(outcome, loaded, faults)
        if case.settings.mode is Mode.BITWISE:
            return replace(outcome, reason="a second execution was bitwise equal")
        checks = compare_outputs(loaded)
        if measured := {check.name: check.accuracy.figures() for check in checks if check.accuracy}:
            outcome = replace(outcome, error=measured)
        if wrong := [check for check in checks if check.fails]:
            # These come first, since the diagnosis changes the inputs.
            dump, others = _dump(loaded), [undiagnosed(loaded, check) for check in wrong[1:]]
            first = diagnose(loaded, wrong[0], lambda: _is_right_again(loaded))
            return _failed(outcome, [first, *others], dump)
        if case.with_own_scratchpad and (
            faults := _faults_of_twin(execution, case.with_own_scratchpad())
        ):
            marked = [replace(fault, own_scratchpad=True) for fault in faults]
            return _failed(outcome, marked, _dump(loaded))
    return _as_far_as_trusted(outcome, checks, case.plan)


def _faults_of_twin(execution: ExecutionCheck, twin: Kernel) -> list[Fault]:
    """Runs a kernel that differs only in its scratchpad. The same bits need no second judging."""
    loaded = execution.loaded
    for name, layout in twin.layouts.items():
        if layout != loaded.kernel.layouts.get(name):
            return [Fault(FaultKind.WRONG_DESCRIPTOR, name, detail="another layout")]
    faults, is_same = execution.run_instead(twin)
    if is_same:
        return faults
    return faults + [undiagnosed(loaded, check) for check in compare_outputs(loaded) if check.fails]


def _failed_in_execution(outcome: Outcome, loaded: Loaded, faults: list[Fault]) -> Outcome:
    """Judges the values too, or a known bug among `faults` would excuse wrong ones."""
    if loaded.case.settings.mode is Mode.BITWISE:
        return _failed(outcome, faults, _dump(loaded))
    try:
        wrong = [undiagnosed(loaded, check) for check in compare_outputs(loaded) if check.fails]
    except FaultFound as found:  # the reference objects to a layout that the library gave
        return _failed(outcome, [*faults, found.fault], dump=None)
    except (ProblemEnded, MemoryError):  # the failure stands, even without a reference
        return _failed(outcome, faults, dump=None)
    return _failed(outcome, faults + wrong, _dump(loaded))


def compare_outputs(loaded: Loaded) -> list[OutputCheck]:
    """Judges what the buffers hold."""
    case, plan, checks = loaded.case, loaded.case.plan, {}
    for name in judged_outputs(case):
        dtype = loaded.kernel.layouts[name].dtype
        checks[name] = OutputCheck(
            name,
            dtype,
            zeros_are_informative=plan.zeros_are_informative,
            measures_accuracy=not loaded.data.is_own,
            attainable_share=plan.attainable_share,
        )
    for name, region, expected, _ in expected_parts(case, loaded.data, loaded.read):
        checks[name].add(expected, loaded.read(name, region), region)
    return [check for check in checks.values() if check.count]


def _as_far_as_trusted(outcome: Outcome, checks: Sequence[OutputCheck], plan: Plan) -> Outcome:
    """The outcome of a right result: `passed`, or `mistrusted` if the check could show little."""
    groups = {"the output": checks}
    if plan.needs_each_output:
        groups |= {check.name: [check] for check in checks}
    for name, group in groups.items():
        sampled = sum(check.sample.sampled for check in group) * plan.attainable_share
        if sum(check.sample.informative for check in group) < _LEAST_INFORMATIVE_SHARE * sampled:
            reason = f"nearly all of {name} is zero, saturated or too uncertain to judge"
            return replace(outcome, status=Status.MISTRUSTED, reason=reason, tightness=1)
    loosest, name = max(((check.tightness, check.name) for check in checks), default=(0, ""))
    tightness = float(f"{min(loosest, 1):.2g}")
    if tightness >= _LOOSEST_TRUSTED:
        reason = f"the bounds of {name} are too wide to show an error of {tightness:.0%}"
        return replace(outcome, status=Status.MISTRUSTED, reason=reason, tightness=tightness)
    return replace(outcome, status=Status.PASSED, tightness=tightness)


def _failed(outcome: Outcome, faults: Sequence[Fault], dump: str | None) -> Outcome:
    fault = combined(faults)
    outcome = outcome.failed_with(fault)
    return replace(outcome, reason=f"{fault}; dump: {dump}", dump=dump) if dump else outcome


def _is_right_again(loaded: Loaded) -> bool:
    loaded.store_inputs()
    with suppress(FaultFound):
        if not ExecutionCheck(loaded).faults():
            return not any(check.fails for check in compare_outputs(loaded))
    return False


def _dump(loaded: Loaded) -> str | None:
    """Saves the tensors, if --dump asks for that. Returns the file, or why there is none."""
    case, tensors = loaded.case, loaded.case.plan.tensors
    if not case.settings.dump:
        return None
    if sum(prod(tensor.dims) for tensor in tensors.values()) > LARGEST_DUMP:
        return f"none, since the tensors have over {LARGEST_DUMP:,} elements"
    arrays = {
        name: values[()]
        for name, values in loaded.data.values.items()
        if not is_private(name) and real_data.is_replaceable(tensors[name])
    }
    for name in judged_outputs(case):
        arrays[f"expected.{name}"] = np.zeros(tensors[name].dims)
        arrays[f"actual.{name}"] = loaded.read(name, ())
    for name, region, expected, _ in expected_parts(case, loaded.data, loaded.read):
        arrays[f"expected.{name}"][region] = expected.value
    try:
        return str(real_data.dump(case.settings.dump, case.problem, arrays))
    except RunError as error:
        return str(error)
