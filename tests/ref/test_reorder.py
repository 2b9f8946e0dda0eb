import numpy as np

from benchpy.ref.bounded import Bounded
from benchpy.ref.reorder import by_way_of_f16, compensation
from benchpy.ref.storage import round_to


def test_compensation_sums_the_weights_as_stored():
    weights = Bounded(np.array([[0.5, 1.5, 300], [-2.5, -200, 3]]))
    assert compensation("zp_comp", weights, 1, (3, 1)).value.tolist() == [[-129], [127], [0]]
    sums = compensation("s8s8_comp", weights, 2, (1, 3))
    assert sums.value.tolist() == [[2 * 128, 126 * 128, -130 * 128]]
    assert not sums.error.any()


def test_rounding_twice_is_admitted_only_beside_a_tie():
    x = by_way_of_f16(Bounded(np.array([1.125 + 2**-13, 1.125, 1.13])))
    assert round_to(x.value - x.error, "f8_e5m2").tolist() == [1, 1, 1.25]
    assert round_to(x.value + x.error, "f8_e5m2").tolist() == [1.25, 1, 1.25]
