"""Channel shuffle."""

import numpy as np

from benchpy.ref.storage import Array


def shuffle(x: Array, axis: int, group_size: int) -> Array:
    """Reads the axis as a matrix whose rows are groups, and transposes it."""
    return x.take(np.arange(x.shape[axis]).reshape(-1, group_size).T.ravel(), axis)


def shuffle_backward(x: Array, axis: int, group_size: int) -> Array:
    return shuffle(x, axis, x.shape[axis] // group_size)
