"""What some oneDNN versions do differently, where the API leaves it open."""

from enum import Enum, auto


class Quirk(Enum):
    SOFTMAX_ROUNDS_TWICE = auto()  # it keeps the exponentials in a floating-point destination
    POOLING_IGNORES_ACC_MODE = auto()
    SCALES_THE_BIAS = auto()  # so benchpy divides the bias by the scales first
    PORTABLE_INT8_SCALES_TERMS = auto()  # and not their sum, in matmul
    UNMODELLED_ROUNDING_NOISE = auto()
    SHARED_RANDOM_WORDS = auto()  # without an offset, one word serves four neighbours


Quirks = frozenset[Quirk]
