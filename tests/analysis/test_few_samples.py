from math import exp

import pytest
from scipy import stats

from benchpy.analysis.ratios import estimate


@pytest.mark.parametrize("tail", [0.05, 0.001])
@pytest.mark.parametrize("values", [[0.01, 0.02], [0.01, 0.02, 0.05], [0.01, 0.02, 0.05, 0.03]])
def test_few_samples_get_students_interval(values, tail):
    expected = stats.ttest_1samp(values, 0).confidence_interval(1 - 2 * tail)
    assert estimate(values, tail)[1:3] == pytest.approx([exp(expected.low), exp(expected.high)])
