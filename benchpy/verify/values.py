"""A tensor's logical values: an array, or for a large tensor a way to make any part of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from benchpy.model.shapes import Dims, Region, whole_region
from benchpy.ref.storage import Array

LARGEST_HELD = 1 << 20  # elements


@dataclass(frozen=True, eq=False)
class Unheld:
    """Values that take no memory. As with an array, `[()]` gives all of them."""

    shape: Dims
    make: Callable[[Region], Array]

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __getitem__(self, region: Region) -> Array:
        return self.make(region or whole_region(self.shape))


Values = Array | Unheld


def values_from(dims: Dims, make: Callable[[Region], Array]) -> Values:
    if prod(dims) > LARGEST_HELD:
        return Unheld(dims, make)
    return make(whole_region(dims))


def parts_of(values: Values) -> Iterator[Array]:
    """All values, in arrays of a size that can be held."""
    if not isinstance(values, Unheld):
        yield from [values] if values.size else []
        return
    runs = []
    for axis, size in enumerate(values.shape):
        step = max(1, LARGEST_HELD // prod(values.shape[axis + 1 :]))
        runs.append([slice(first, min(first + step, size)) for first in range(0, size, step)])
    yield from (values[region] for region in product(*runs))


def transformed(values: Values, change: Callable[[Array], Array]) -> Values:
    """`values`, each changed by itself."""
    return values_from(values.shape, lambda region: change(values[region]))


def with_spots(values: Values, places: Array, replacements: Array) -> Values:
    """`values`, with others in a few places. `places` has a row of indices for each axis."""

    def make(region: Region) -> Array:
        starts, stops = np.array([(part.start, part.stop) for part in region]).T[:, :, None]
        inside = ((starts <= places) & (places < stops)).all(0)
        result = values[region]
        if inside.any():
            result = result.copy()
            result[tuple(places[:, inside] - starts)] = replacements[inside]
        return result

    return values_from(values.shape, make)
