import numpy as np

from benchpy.ref.bounded import Bounded
from benchpy.ref.reorder import compensation


def test_compensation_sums_the_weights_as_stored():
    weights = Bounded(np.array([[0.5, 1.5, 300], [-2.5, -200, 3]]))
    assert compensation("zp_comp", weights, 1, (3, 1)).value.tolist() == [[-129], [127], [0]]
    sums = compensation("s8s8_comp", weights, 2, (1, 3))
    assert sums.value.tolist() == [[2 * 128, 126 * 128, -130 * 128]]
    assert not sums.error.any()
