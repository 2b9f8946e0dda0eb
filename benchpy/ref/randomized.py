"""Dropout and stochastic rounding."""

import numpy as np

from benchpy.model.attributes import Dropout
from benchpy.model.dtypes import DTYPES
from benchpy.model.layout import Layout
from benchpy.model.quirks import Quirk, Quirks
from benchpy.model.shapes import Region
from benchpy.ref.bounded import Bounded, where
from benchpy.ref.eltwise import unspecified
from benchpy.ref.philox import positions, random_words
from benchpy.ref.storage import LEAST_EXPONENTS, Array


def dropped_out(
    x: Bounded, dropout: Dropout, layout: Layout, habits: Quirks, region: Region = ()
) -> tuple[Bounded, Array]:
    """The result, and the mask of the elements that were kept. `x` may be a `region` only."""
    places = positions(layout, region)
    start = int(places.min()) // 4 * 4
    words = random_words(places.max() + 1, dropout.seed, dropout.offset, habits, start)
    kept = words[places - start] > dropout.probability * (2**32 - 1)
    result = where(kept, x / (1 - Bounded(dropout.probability)), 0.0)
    # The guide multiplies by the mask, and kernels select by it.
    return unspecified(result, ~kept & ~np.isfinite(x.value)), kept


def rounded_at_random(x: Bounded, seed: int, layout: Layout, habits: Quirks) -> Bounded:
    """Rounds stochastically: adds noise to the digits that the type lacks, and cuts them off."""
    info = DTYPES[layout.dtype]
    lost = np.uint32(2 ** max(0, 24 - info.digits) - 1)
    least = 2.0 ** LEAST_EXPONENTS.get(layout.dtype, -126)  # smaller results become zero

    def cut(values: Array, noise: Array | np.uint32) -> Array:
        bits = (values.astype(np.float32).view(np.uint32) + (noise & lost)) & ~lost
        result = bits.view(np.float32).astype(np.float64).clip(info.lowest, info.highest)
        return np.where(np.isnan(values), values, np.where(abs(result) < least, 0, result))

    if Quirk.UNMODELLED_ROUNDING_NOISE in habits:  # so either neighbour passes
        ends = x.wide - x.error, x.wide + x.error
        results = [cut(end, noise) for end in ends for noise in (np.uint32(0), lost)]
        low, high = np.min(results, 0), np.max(results, 0)
        return Bounded((low + high) / 2, (high - low) / 2)
    places, piece = positions(layout), np.dtype("<u1" if info.bits == 16 else "<u2")
    words = random_words(places.max() * piece.itemsize // 4 + 1, seed, 0, habits)
    return x.through(lambda values: cut(values, words.view(piece)[places]))
