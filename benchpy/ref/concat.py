"""Concatenation."""

from collections.abc import Sequence

import numpy as np

from benchpy.ref.bounded import Bounded


def concatenated(parts: Sequence[Bounded], axis: int) -> Bounded:
    """Joins the parts along an axis. Each element keeps its own error."""
    values = np.concatenate([part.value for part in parts], axis)
    if all(part.exact for part in parts):
        return Bounded(values)
    errors = [np.broadcast_to(part.error, part.shape) for part in parts]
    return Bounded(values, np.concatenate(errors, axis))
