"""The random numbers of dropout and stochastic rounding.

The generator is Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). What goes into its counter
and key is oneDNN's choice, and depends on the version.
"""

from collections.abc import Sequence

import numpy as np

from benchpy.model.layout import Layout
from benchpy.model.quirks import Quirk, Quirks
from benchpy.model.shapes import Region, extents, whole_region
from benchpy.ref.storage import Array

_LOW = 2**32 - 1
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def philox(counter: Sequence[Array | int], key: Sequence[int]) -> Array:
    """Four 32-bit words, along a new last axis, from four words of counter and two of key."""
    a, b, c, d = np.broadcast_arrays(*(np.asarray(word, np.uint64) & _LOW for word in counter))
    for done in range(10):
        k0, k1 = ((word + done * step) & _LOW for word, step in zip(key, _KEY_STEPS, strict=True))
        p, q = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = q >> 32 ^ b ^ k0, q & _LOW, p >> 32 ^ d ^ k1, p & _LOW
    return np.stack((a, b, c, d), -1).astype(np.uint32)


# `habits` is the released name of the parameter, here and in `randomized`.
def random_words(count: int, seed: int, offset: int, habits: Quirks, start: int = 0) -> Array:
    """The library's stream up to word `count` or further, from `start`, a multiple of 4."""
    first = np.arange(start, count, 4, dtype=np.uint64)
    if offset:
        return philox((offset, offset >> 32, first, first >> 32), (seed, seed >> 32)).reshape(-1)
    if Quirk.SHARED_RANDOM_WORDS not in habits:
        return philox((first, first + 1, first + 2, first + 3), (seed, seed)).reshape(-1)
    return philox((first, first + 1, first, first + 3), (seed, seed))[:, 2].repeat(4)


def positions(layout: Layout, region: Region = ()) -> Array:
    """Each element's place in its buffer, which is also its place in the random stream."""
    region = region or whole_region(layout.dims)
    indices = list(np.ix_(*(np.arange(part.start, part.stop) for part in region)))
    total, stride = np.zeros(extents(region), np.int64), 1
    for axis, size in reversed(layout.blocks):
        indices[axis], within = np.divmod(indices[axis], size)
        total += within * stride
        stride *= size
    for index, stride in zip(indices, layout.strides, strict=True):
        total += index * stride
    return total
