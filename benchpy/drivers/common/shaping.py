"""Parts of the functions that shape drawn data by its places, for `Shaped` fills."""

from dataclasses import dataclass
from math import prod

import numpy as np

from benchpy.model.fills import Integers, Patch, Shaped
from benchpy.ref.storage import Array

APART = 7919  # a prime, so that neighbouring rows draw unrelated values
NEAR_A_TIE = range(33, 2**17)  # the lengths that `means_near_a_tie` is for; its sums are exact


def rows_and_places(patch: Patch, axes: tuple[int, ...]) -> tuple[Array, Array, int]:
    """The number of each element's row along `axes`, its place in that row, and the length."""
    others = [axis for axis in range(len(patch.dims)) if axis not in axes]
    return patch.flat(others), patch.flat(axes), prod(patch.dims[axis] for axis in axes)


def scattered(numbers: Array) -> Array:
    """For each whole number one in 0..1, which looks random and is far from its neighbours'."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(40)).astype(np.float32) / np.float32(2**24)


def scattered_signs(numbers: Array) -> Array:
    return np.where(scattered(numbers) < 0.5, np.float32(1), np.float32(-1))


def opposite_signs(places: Array) -> Array:
    """1 or -1 for each place, and opposite ones for places 2k and 2k + 1."""
    return scattered_signs(places >> 1) * (1 - 2 * (places & 1)).astype(np.float32)


def means_near_a_tie(axes: tuple[int, ...]) -> Shaped:
    """Integers whose mean over `axes` lies just above a half, and without any one of them below.

    Otherwise a mean that is rounded to an integer would not show a lost term.
    """
    return Shaped(Integers(1, 10), _NearATie(axes))


@dataclass(frozen=True)
class _NearATie:
    axes: tuple[int, ...]

    def __call__(self, patch: Patch) -> Array:
        rows, places, length = rows_and_places(patch, self.axes)
        signs = opposite_signs(places) * (places < length // 2 * 2)
        deviations = signs * patch.drawn(places >> 1, rows * APART)
        return deviations + (places & 1) + 4 * (places == 1) + 18 + 4 * patch.drawn(rows * APART)
