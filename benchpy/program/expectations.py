"""What each output must hold, as whole arrays."""

from dataclasses import dataclass

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.storage import Array
from benchpy.verify.case import Case
from benchpy.verify.compare import accepted_range
from benchpy.verify.expectation import InputData, Reader, expected_parts
from benchpy.verify.meters import NormMeter


@dataclass
class Expectation:
    nearest: Array
    low: Array
    high: Array
    exact: Array  # before the rounding, and NaN where the norm of the error leaves it out
    norm: NormMeter

    @property
    def is_exact(self) -> bool:
        is_nan = np.isnan(self.nearest) & (self.low > self.high)
        return bool((is_nan | ((self.low == self.nearest) & (self.high == self.nearest))).all())

    @property
    def largest_error_norm(self) -> float:
        return float(self.norm.allowed_share * self.norm.squared_size**0.5)


def expectations(case: Case, data: InputData, read: Reader | None) -> dict[str, Expectation]:
    """What each output must hold. With `read`, that follows the library's free choices."""
    found: dict[str, Expectation] = {}
    for name, region, expected, _ in expected_parts(case, data, read):
        dtype = case.kernel.layouts[name].dtype
        if name not in found:
            nearest, low, high, exact = np.full((4, *case.plan.tensors[name].dims), np.nan)
            found[name] = Expectation(nearest, low, high, exact, NormMeter(dtype))
        whole, info = found[name], DTYPES[dtype]
        nearest, whole.low[region], whole.high[region] = accepted_range(expected, dtype)
        whole.nearest[region] = nearest
        if expected.typical is not None:
            whole.norm.add(expected.value, expected.typical, nearest)
            is_inside = (info.lowest <= expected.value) & (expected.value <= info.highest)
            counts = is_inside & np.isfinite(expected.typical)
            whole.exact[region] = np.where(counts, expected.value, np.nan)
    return found
