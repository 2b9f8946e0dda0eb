"""The gradients of prelu."""

import numpy as np

from benchpy.ref.bounded import Bounded
from benchpy.ref.reduction import reduced_axes
from benchpy.ref.storage import Array


def prelu_backward(src: Array, wei: Array, diff_dst: Array) -> dict[str, Bounded]:
    diff_wei = Bounded(diff_dst) * np.minimum(src, 0)
    if axes := reduced_axes(src.shape, wei.shape):
        diff_wei = diff_wei.sum(axes)
    slope = np.where(np.isnan(src + wei), np.nan, np.where(src > 0, 1, wei))
    return {"diff_src": Bounded(diff_dst) * slope, "diff_wei": diff_wei}
