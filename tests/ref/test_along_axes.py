"""The references of softmax, reduction, prelu and shuffle."""

import math

import numpy as np
import pytest

from benchpy.ref.prelu import prelu_backward
from benchpy.ref.reduction import reduction
from benchpy.ref.shuffle import shuffle, shuffle_backward
from benchpy.ref.softmax import softmax, softmax_backward

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
P, EPS = 2.5, 9.0
NAIVE_REDUCTIONS = {
    "max": max,
    "min": min,
    "sum": sum,
    "mul": math.prod,
    "mean": lambda row: sum(row) / len(row),
    "norm_lp_max": lambda row: max(sum(abs(x) ** P for x in row), EPS) ** (1 / P),
    "norm_lp_sum": lambda row: (sum(abs(x) ** P for x in row) + EPS) ** (1 / P),
    "norm_lp_power_p_max": lambda row: max(sum(abs(x) ** P for x in row), EPS),
    "norm_lp_power_p_sum": lambda row: sum(abs(x) ** P for x in row) + EPS,
}


def random(*dims, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, dims)


def finite_differences(loss, x, step=1e-6):
    nudges = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(loss(x + d) - loss(x - d)) / (2 * step) for d in nudges], x.shape)


@pytest.mark.parametrize("alg", NAIVE_REDUCTIONS)
def test_reduction_matches_loops(alg):
    src = random(2, 9, 3)
    naive = [NAIVE_REDUCTIONS[alg](src[:, c].ravel().tolist()) for c in range(9)]
    result = reduction(alg, src, (0, 2), P, EPS)
    np.testing.assert_allclose(result.value, np.reshape(naive, (1, 9, 1)))
    assert np.all(result.error < 1e-4)


def test_softmax_matches_loops_where_exp_would_overflow():
    src = random(5, 3)
    naive = [[math.exp(x) / sum(map(math.exp, column)) for x in column] for column in src.T]
    np.testing.assert_allclose(softmax("SOFTMAX", src + 1000, 0).value.T, naive)
    np.testing.assert_allclose(softmax("LOGSOFTMAX", src + 1000, 0).value.T, np.log(naive))


def test_only_inf_as_zero_defines_a_masked_row():
    src = np.float32([[-np.inf, -np.inf], [-np.inf, 3]])
    np.testing.assert_equal(softmax("SOFTMAX_INF_AS_ZERO", src, 1).value, [[0, 0], [0, 1]])
    assert softmax("SOFTMAX", src, 1).value[1].tolist() == [0, 1]
    assert np.isnan(softmax("SOFTMAX", src, 1).value[0]).all()


def test_only_relaxed_softmax_may_round_twice():
    src = random(4, 20).astype(np.float32)
    strict, relaxed = softmax("SOFTMAX", src, 1), softmax("SOFTMAX", src, 1, "bf16")
    assert (strict.error / strict.value).max() < 2**-16
    assert 2**-9 < (relaxed.error / relaxed.value).max() < 2**-7


@pytest.mark.parametrize("alg", ["SOFTMAX", "LOGSOFTMAX"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_gradient_matches_finite_differences(alg, axis):
    src, diff_dst = random(2, 4, 3), random(2, 4, 3, seed=1)
    slopes = finite_differences(lambda x: (softmax(alg, x, axis).value * diff_dst).sum(), src)
    gradient = softmax_backward(alg, softmax(alg, src, axis).value, diff_dst, axis)
    np.testing.assert_allclose(gradient.value, slopes, atol=1e-7)


@pytest.mark.parametrize("wei_dims", [(2, 4, 3), (1, 4, 1), (2, 1, 3), (1, 1, 1)])
def test_prelu_gradients_match_finite_differences(wei_dims):
    src, wei, diff_dst = random(2, 4, 3), random(*wei_dims, seed=1), random(2, 4, 3, seed=2)

    def loss(x, w):
        return (np.where(x > 0, x, x * w) * diff_dst).sum()

    gradients = prelu_backward(src, wei, diff_dst)
    by_src = finite_differences(lambda x: loss(x, wei), src)
    by_wei = finite_differences(lambda w: loss(src, w), wei)
    np.testing.assert_allclose(gradients["diff_src"].value, by_src, atol=1e-7)
    np.testing.assert_allclose(gradients["diff_wei"].value, by_wei, atol=1e-7)


def test_shuffle_interleaves_groups_and_backward_undoes_it():
    assert shuffle(np.arange(6), 0, 3).tolist() == [0, 3, 1, 4, 2, 5]
    src = random(2, 12, 3)
    np.testing.assert_equal(shuffle_backward(shuffle(src, 1, 4), 1, 4), src)
