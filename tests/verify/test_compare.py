import numpy as np
import pytest

from benchpy.ref.bounded import Bounded
from benchpy.verify.compare import OutputCheck


def accepted(dtype, value, error, candidates):
    def is_right(got):
        comparison = OutputCheck("dst", dtype)
        with np.errstate(all="ignore"):
            comparison.add(Bounded(np.array([value]), error), np.array([got], np.float32))
        return not comparison.wrong

    return [str(got) for got in candidates if is_right(got)]


@pytest.mark.parametrize(
    ("value", "right"),
    [(1.125, ["1"]), (1.125 + 2**-13, ["1", "1.25"]), (1.128, ["1", "1.25"]), (1.13, ["1.25"])],
)
def test_fp8_may_round_twice_only_beside_a_tie(value, right):
    assert accepted("f8_e5m2", value, 0.0, [0.875, 1, 1.25, 1.5, np.nan]) == right


def test_wider_types_round_once():
    assert accepted("bf16", 257 + 2**-10, 0.0, [256, 258]) == ["258"]


@pytest.mark.parametrize(
    ("value", "error", "right"),
    [(450, 1.0, ["448"]), (460, 30.0, ["416", "448", "nan"]), (470, 10.0, ["448", "nan"])],
)
def test_a_bound_may_reach_past_the_largest_e4m3(value, error, right):
    assert accepted("f8_e4m3", value, error, [-448, 384, 416, 448, np.nan]) == right
