"""Gathers a case's inputs: the driver's fills, the user's files, and what derives from them."""

import numpy as np

from benchpy.model.fills import Computed, Fill, Reals
from benchpy.model.operation import Role, Tensor
from benchpy.ref.bounded import TINY
from benchpy.ref.storage import Array, round_to
from benchpy.verify.case import Case
from benchpy.verify.expectation import InputData, sliced_inputs
from benchpy.verify.fills import generate
from benchpy.verify.real_data import given_values, refilled
from benchpy.verify.special_values import with_special_values
from benchpy.verify.values import Values


def input_data(case: Case, is_timed: bool = False) -> InputData:
    plan, settings = case.plan, case.settings
    data = InputData({}, is_own=settings.fill in ("default", "special"))

    def add(tensor: Tensor, values: Values) -> None:
        given = given_values(settings.data, tensor) if settings.data else None
        data.is_own &= given is None or np.array_equal(given, values[()], equal_nan=True)
        data.values[tensor.name] = values if given is None else given

    def derive() -> None:
        for name, values in _derived(case, data).items():
            tensor = plan.tensors[name]
            add(tensor, round_to(values, tensor.fill_dtype or tensor.dtype))

    for tensor in plan.tensors.values():
        if tensor.role is not Role.OUT and not isinstance(tensor.fill, Computed):
            fill = refilled(tensor, settings.fill)
            add(tensor, generate(tensor, _for_timing(fill) if is_timed else fill, settings.seed))
    derive()
    if settings.fill == "special":
        data = with_special_values(case, data)
        if plan.derives_by_slice:  # statistics, which must stay those of the source
            derive()
    return data


def _for_timing(fill: Fill | None) -> Fill | None:
    """The recipe without its subnormal numbers, each of which would stall the CPU."""
    if not isinstance(fill, Reals):
        return fill
    return fill._replace(specials=tuple(x for x in fill.specials if not 0 < abs(x) < TINY))


def _derived(case: Case, data: InputData) -> dict[str, Array]:
    plan = case.plan
    derived: dict[str, Array] = {}
    if not plan.derive:
        return derived
    for inputs in sliced_inputs(case, data, plan.splits if plan.derives_by_slice else ()):
        for name, values in plan.derive(inputs).items():
            if not plan.derives_by_slice:
                derived[name] = np.asarray(values)
                continue
            if name not in derived:
                derived[name] = np.empty(plan.tensors[name].dims, np.float32)
            derived[name][inputs.regions[name]] = values
    return derived
