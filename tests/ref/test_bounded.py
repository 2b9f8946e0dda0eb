import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchpy.ref.bounded import Bounded
from benchpy.ref.storage import round_to


def formula(a, b, c, total):
    return total((a * b + c) / (b * b + 1) - a * 0.3125)


@given(st.integers(0, 1000), st.integers(1, 300))
def test_f32_stays_within_the_bound_and_tf32_does_not(seed, terms):
    a, b, c = np.random.default_rng(seed).standard_normal((3, 50, terms), np.float32)
    expected = formula(Bounded(a), Bounded(b), Bounded(c), lambda x: x.sum(1))

    def is_within(a):
        got = formula(a, b, c, lambda x: np.cumsum(x, 1)[:, -1:])
        return (abs(got - expected.value) <= expected.error).all()

    assert is_within(a)
    assert terms > 100 or not is_within(round_to(a, "f16"))


def test_exact_arithmetic_has_no_tolerance():
    x = Bounded(np.arange(-50, 50, dtype=np.float32))
    assert ((x * 0.25 + 3) / 2).sum(0).exact
    assert not (x / 3).exact
    assert not Bounded(np.array([2.0**24, 1, -(2.0**24)])).sum(0).exact


def test_rounding_is_to_even_and_integers_saturate():
    values = np.array([-300, -2.5, 0.5, 1.5, 257, 3e9])
    assert round_to(values, "s8").tolist() == [-128, -2, 0, 2, 127, 127]
    assert round_to(values, "u4").tolist() == [0, 0, 0, 2, 15, 15]
    assert round_to(values, "s32")[-1] == 2**31 - 1
    assert round_to(values, "bf16")[-2] == 256
    assert round_to(values, "f4_e2m1").tolist() == [-6, -2, 0.5, 1.5, 6, 6]


@given(st.integers(0, 2**32), st.sampled_from([100, 3000, 50_000]), st.sampled_from([1, 8, 64]))
def test_a_sum_in_f32_stays_within_its_bound(seed, terms, lanes):
    """Few distinct terms of one sign, tiny ones, and whole numbers with a few that are not."""
    rng = np.random.default_rng(seed)
    levels = rng.uniform(0, 1, rng.integers(1, 4)) * 10.0 ** rng.integers(-9, 1)
    x = rng.choice([*levels, *rng.integers(0, 3, rng.integers(0, 3))], terms // lanes * lanes)
    x[rng.integers(0, len(x), 3)] = rng.uniform(-1, 3, 3)
    x = x.astype(np.float32)
    in_f32 = x.reshape(-1, lanes).cumsum(0, np.float32)[-1].cumsum(dtype=np.float32)[-1]
    total = Bounded(x).sum(0)
    assert abs(in_f32 - total.value) <= total.error
