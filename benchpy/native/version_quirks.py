"""Which versions have which quirks, so that drivers and references need not know versions."""

from functools import cache

from benchpy.model.quirks import Quirk, Quirks

_ALWAYS, _NEVER = (0,), (99,)
# The first version with each quirk, and the first without it.
_VERSIONS: dict[Quirk, tuple[tuple[int, ...], tuple[int, ...]]] = {
    Quirk.SCALES_THE_BIAS: (_ALWAYS, (3, 0)),
    Quirk.SOFTMAX_ROUNDS_TWICE: (_ALWAYS, (3, 5)),
    Quirk.UNMODELLED_ROUNDING_NOISE: (_ALWAYS, (3, 7)),
    Quirk.POOLING_IGNORES_ACC_MODE: (_ALWAYS, (3, 8)),
    Quirk.PORTABLE_INT8_SCALES_TERMS: ((3, 6), (3, 10)),
    Quirk.SHARED_RANDOM_WORDS: ((3, 11), _NEVER),
}


@cache
def quirks_of(version: tuple[int, ...]) -> Quirks:
    return frozenset(quirk for quirk, (first, last) in _VERSIONS.items() if first <= version < last)
