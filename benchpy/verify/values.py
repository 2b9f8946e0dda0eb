"""A tensor's logical values: an array, or for a large tensor a way to make any part of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from benchpy.model.shapes import Dims, Region, extents, whole_region
from benchpy.ref.array_cache import RECENT
from benchpy.ref.storage import Array

LARGEST_HELD = 1 << 20  # elements


@dataclass(frozen=True, eq=False)
class Unheld:
    """Values that are made on demand. As with an array, `[()]` gives all of them."""

    shape: Dims
    make: Callable[[Region], Array]
    nbytes: int = 0  # what `make` holds on to

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __getitem__(self, region: Region) -> Array:
        return self.make(region or whole_region(self.shape))


Values = Array | Unheld


def values_from(dims: Dims, make: Callable[[Region], Array], nbytes: int = 0) -> Values:
    if prod(dims) > LARGEST_HELD:
        return Unheld(dims, make, nbytes)
    return make(whole_region(dims))


def is_constant(values: Values) -> bool:
    """Whether what is made from them may be remembered."""
    return isinstance(values, Unheld) or not values.flags.writeable


def part_of(values: Values, region: Region) -> Array:
    """The values of a region. All of them are the same array each time, while that is kept."""
    if extents(region) != values.shape:
        return values[region]
    if not isinstance(values, Unheld):
        return values
    if known := RECENT.get(key := ("whole", id(values))):
        whole: Array = known[0]
        return whole
    whole = values[region]
    if RECENT.is_worth_keeping(key, size := whole.nbytes + values.nbytes):
        whole.flags.writeable = False
        RECENT.keep(key, (whole, values), size)
    return whole


def parts_of(values: Values) -> Iterator[Array]:
    """All values, in arrays of a size that can be held."""
    if not isinstance(values, Unheld):
        if values.size:
            yield values
        return
    runs = []
    for axis, size in enumerate(values.shape):
        step = max(1, LARGEST_HELD // prod(values.shape[axis + 1 :]))
        runs.append([slice(first, min(first + step, size)) for first in range(0, size, step)])
    yield from (values[region] for region in product(*runs))


def transformed(values: Values, change: Callable[[Array], Array]) -> Values:
    """Applies a `change` that treats each element by itself."""
    return values_from(values.shape, lambda region: change(values[region]))


class Spots(NamedTuple):
    """Other values for a few places of a tensor."""

    places: Array  # a row of indices for each axis
    replacements: Array

    def put_into(self, part: Array, region: Region) -> Array:
        """Changes the array of a region in place, and returns it."""
        starts, stops = np.array([(each.start, each.stop) for each in region]).T[:, :, None]
        inside = ((starts <= self.places) & (self.places < stops)).all(0)
        part[tuple(self.places[:, inside] - starts)] = self.replacements[inside]
        return part


def with_spots(values: Values, places: Array, replacements: Array) -> Values:
    """Replaces the values in a few places."""
    spots = Spots(places, replacements)
    return values_from(values.shape, lambda region: spots.put_into(values[region].copy(), region))
