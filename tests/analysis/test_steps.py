"""Lasting steps in simulated nights."""

from random import Random

import pytest

from benchpy.analysis.steps import lasting_steps, usual_noise


def nights(rng, levels, noise=0.02, outliers=0.03):
    spike = [rng.uniform(1.3, 3) if rng.random() < outliers else 1 for _ in levels]
    return [level * rng.gauss(1, noise) * odd for level, odd in zip(levels, spike, strict=True)]


def found_in(histories):
    noise = usual_noise(histories)
    return [[step.position for step in lasting_steps(times, noise)] for times in histories]


@pytest.mark.parametrize("count", [4, 6, 10, 30, 200])
@pytest.mark.parametrize("noise", [0.005, 0.02, 0.06])
def test_noise_and_odd_nights_make_next_to_no_steps(count, noise):
    rng = Random(count)
    found = found_in([nights(rng, [1] * count, noise, outliers=0.02) for _ in range(300)])
    assert sum(map(bool, found)) <= 6


@pytest.mark.parametrize(("before", "after"), [(3, 3), (7, 3), (4, 26), (50, 50)])
@pytest.mark.parametrize("level", [0.8, 1.2])
def test_a_step_is_found_at_its_night(before, after, level):
    rng = Random(before)
    found = found_in([nights(rng, [1] * before + [level] * after, outliers=0) for _ in range(200)])
    assert found.count([before]) >= 196


@pytest.mark.parametrize(
    ("times", "positions"),
    [
        ([1] * 10 + [1.3] * 4 + [1] * 10, [10, 14]),
        ([1] * 4 + [2] * 4 + [4] * 4, [4, 8]),
        ([1] * 10 + [1.3] * 2 + [1] * 10, []),
        ([1] * 10 + [2], []),
        ([2] + [1] * 10, []),
        ([1, 1, 1, 3], []),
        ([1, 1, 2, 2], [2]),
        ([1] * 5 + [1.04] * 5, []),
        ([1], []),
        ([1, 2], []),
    ],
)
def test_only_what_is_high_and_lasts_is_a_step(times, positions):
    assert found_in([times]) == [positions]
