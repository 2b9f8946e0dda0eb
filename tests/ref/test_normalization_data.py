import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchpy.drivers.common.normalization_data import Groups, source_data
from benchpy.model.operation import Tensor
from benchpy.ref.normalization import Normalization
from benchpy.verify.fills import generate


@given(
    st.sampled_from([2, 129, 130, 777, 4096, 70_001, 400_000]),
    st.sampled_from(["f32", "bf16", "f16", "s8", "u8", "f8_e4m3"]),
    st.booleans(),
    st.integers(0, 100),
)
def test_plain_loops_in_f32_stay_within_tight_bounds(length, dtype, centred, seed):
    dims = (6 if length < 10_000 else 1, length)
    data = source_data(Groups(dims, 1, 1), dtype, centred, has_sums=True)
    src = generate(Tensor("src", dims, dtype), data.fill, seed)[()]
    formula = Normalization((1,), 0, centred, inexact_terms=data.inexact_terms)
    mean, variance = formula.statistics(src)

    def average(x):
        return x.cumsum(1, np.float32)[:, -1:] * np.float32(1 / length)

    found = average(src) if centred else np.float32(0)
    assert (abs(found - mean.value) <= mean.error).all()
    assert (abs(average((src - found) ** 2) - variance.value) <= variance.error).all()
    if dtype == "f32":
        assert (variance.error < 1e-4 * variance.value)[0]
