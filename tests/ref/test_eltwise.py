import math

import numpy as np
import pytest

from benchpy.model.attributes import ELTWISE_ALGORITHMS
from benchpy.ref.binary import binary
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise
from benchpy.ref.eltwise_backward import eltwise_backward
from benchpy.ref.storage import round_to
from benchpy.verify.compare import OutputCheck

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
A, B = 0.375, 0.75
NAIVE = {
    "abs": abs,
    "clip": lambda s: min(max(s, A), B),
    "clip_v2": lambda s: min(max(s, A), B),
    "elu": lambda s: s if s > 0 else A * (math.exp(s) - 1),
    "exp": math.exp,
    "gelu_erf": lambda s: s * math.erfc(-s / math.sqrt(2)) / 2,
    "gelu_tanh": lambda s: s / (1 + math.exp(-math.sqrt(8 / math.pi) * (s + 0.044715 * s**3))),
    "hardsigmoid": lambda s: max(0, min(1, A * s + B)),
    "hardswish": lambda s: s * max(0, min(1, A * s + B)),
    "linear": lambda s: A * s + B,
    "log": math.log,
    "logistic": lambda s: (1 + math.tanh(s / 2)) / 2,
    "mish": lambda s: s * math.tanh(math.log(1 + math.exp(s))),
    "pow": lambda s: A * s**B,
    "relu": lambda s: s if s > 0 else A * s,
    "round": round,
    "soft_relu": lambda s: math.log(1 + math.exp(A * s)) / A,
    "sqrt": math.sqrt,
    "square": lambda s: s * s,
    "swish": lambda s: s / (1 + math.exp(-A * s)),
    "tanh": math.tanh,
}


def arguments(alg):
    low = 0.1 if alg.removesuffix("_dst") in ("log", "sqrt", "pow") else -4
    return np.random.default_rng(1).uniform(low, 4, 300).astype(np.float32)


def accepts(expected, got):
    comparison = OutputCheck("dst", "f32")
    comparison.add(expected, np.asarray(got, np.float32))
    return not comparison.wrong


@pytest.mark.parametrize("alg", ELTWISE_ALGORITHMS)
def test_values_match_scalar_formulas(alg):
    x = arguments(alg)
    naive = [NAIVE[alg.removesuffix("_dst")](float(s)) for s in x]
    np.testing.assert_allclose(eltwise(alg, Bounded(x), A, B).value, naive, 1e-9, 1e-12)


@pytest.mark.parametrize("alg", [alg for alg in ELTWISE_ALGORITHMS if alg != "round"])
def test_gradients_match_finite_differences(alg):
    x, function, step = arguments(alg).tolist(), NAIVE[alg.removesuffix("_dst")], 1e-6
    slopes = np.array([(function(s + step) - function(s - step)) / (2 * step) for s in x])
    data = np.array([function(s) for s in x] if alg.endswith("_dst") else x)
    diff_dst = np.linspace(-2, 3, len(x))
    gradient = eltwise_backward(alg, data, diff_dst, A, B)
    np.testing.assert_allclose(gradient.value, slopes * diff_dst, 1e-6, 1e-7)


@pytest.mark.parametrize("alg", [alg for alg in NAIVE if alg != "round"])
def test_bounds_admit_f32_but_not_a_source_rounded_to_f16(alg):
    x = arguments(alg)
    expected = eltwise(alg, Bounded(x), A, B)
    assert accepts(expected, expected.value)
    assert not accepts(expected, eltwise(alg, Bounded(round_to(x, "f16")), A, B).value)


@pytest.mark.parametrize("alg", NAIVE)
def test_bounds_cover_an_uncertain_argument(alg):
    x, error = arguments(alg), 2.0**-12
    expected = eltwise(alg, Bounded(x, np.full(x.shape, error)), A, B)
    for shift in (-error, error / 3, error):
        assert accepts(expected, eltwise(alg, Bounded(x.astype(float) + shift), A, B).value)


@pytest.mark.parametrize(
    ("alg", "x", "right", "wrong"),
    [
        ("exp", 89, np.inf, 3e38),
        ("exp", -np.inf, 0, np.nan),
        ("tanh", -np.inf, -1, np.nan),
        ("tanh", 1e-30, 1e-30, 0),
        ("tanh", np.nan, np.nan, 1),
        ("log", -0.0, -np.inf, np.nan),
        ("log", -1, np.nan, 0),
        ("logistic", 1e30, 1, np.nan),
        ("relu", np.inf, np.inf, 3e38),
        ("gelu_erf", 1e30, 1e30, np.nan),
        ("soft_relu", 1000, 1000, np.inf),
    ],
)
def test_extreme_arguments_are_judged(alg, x, right, wrong):
    expected = eltwise(alg, Bounded(np.float32([x])), 1)
    assert accepts(expected, [right])
    assert not accepts(expected, [wrong])


def test_the_sign_of_zero_reaches_a_pole():
    expected = eltwise("pow", Bounded(np.float32([0.0, -0.0])), 1, -1)
    assert accepts(expected, [np.inf, -np.inf])
    assert not accepts(expected, [np.inf, np.inf])


def test_nan_in_a_clamp_is_open_through_later_post_ops_but_its_neighbour_is_not():
    clamped = eltwise("relu", Bounded(np.float32([np.nan, 2])))
    expected = binary("ge", eltwise("square", clamped), Bounded(np.float32([3])))
    assert accepts(expected, [0, 1])
    assert accepts(expected, [1, 1])
    assert not accepts(expected, [1, 0])
