"""The values of scales, zero points and post-ops' operands, where a problem does not state them."""

from math import prod

from benchpy.model.attributes import Quantization
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Fill, Integers, OneOf, Wide
from benchpy.model.shapes import Dims
from benchpy.ref.binary import COMPARISONS

# Multiples of a quarter with three digits, which keep the terms of a sum exact.
SHORT_SCALE_DIGITS, SHORT_SCALE_RANGE = 3, 8
_SHORT_SCALES = OneOf((0.25, 0.5, 1, 1.25, -1.5, 2), first=(1.75, -0.75))
_SCALES = OneOf((0.25, 0.3, 0.5, 1, 3**-0.5, -(2**0.5), 2), first=(0.7, -1.1))
_DST_SCALES = OneOf((0.5, 0.7, 1, 1.3, 2), first=(0.9,))
_POWERS_OF_TWO = OneOf((0.25, 0.5, 1, 2))
_FINE = 1 + 2**-11  # one digit more than tf32 and f16 have
SLOPES = OneOf((-0.5, 0.25, 0.5, 2), first=(0.75 * _FINE,))


def scale_fill(entry: Quantization, is_short: bool) -> Fill:
    """The values of scales. Short ones, of few digits, are for the terms of a sum of products."""
    if entry.dtype == "e8m0":
        return _POWERS_OF_TWO
    if entry.arg.endswith("dst"):
        return _DST_SCALES
    return _SHORT_SCALES if is_short else _SCALES


def zero_point_fill(entry: Quantization, dtype: str) -> Integers:
    """Zero points for a tensor of `dtype`: all the values of 4 bits, or else five close ones."""
    own, tensor = DTYPES[entry.dtype], DTYPES[dtype]
    if min(own.bits, tensor.bits) == 4:
        return Integers(int(max(own.lowest, tensor.lowest)), int(min(own.highest, tensor.highest)))
    center = -20 if own.lowest < 0 and tensor.lowest < 0 else 20
    if entry.arg != "wei" and dtype == "u8":  # weights stay below 64, for CPUs without VNNI
        center = int(min(130, own.highest - 2))
    return Integers(-2, 2, center=center if tensor.is_integer else 0)


def old_result_fill(dims: Dims, dtype: str) -> Integers:
    """Data for a result that is added to: small integers, and a few that need the type's digits."""
    info = DTYPES[dtype]
    magnitude = int(min(2 ** (min(info.digits, 12) - 1) + 1, info.highest))
    return Integers(-8, 8, wide=Wide(min(4, prod(dims) // 8), magnitude))


def operand_fill(alg: str, dtype: str, signed: bool = True) -> Fill:
    """Data for the operand of a binary post-op. It is never zero, which would say nothing."""
    info = DTYPES[dtype]
    signs = (1, -1) if signed and info.lowest < 0 else (1,)
    sizes: tuple[float, ...] = (1, 2, 3, 4)
    if alg in ("mul", "div"):
        sizes = (1, 2, 3) if info.is_integer else (0.5, 1, 1.5, 2)
    values = tuple(sign * size for sign in signs for size in sizes)
    if info.is_integer or alg in COMPARISONS:  # a comparison needs equal operands
        return OneOf(values)
    return OneOf((*values, signs[-1] * _FINE), first=(2 * _FINE,))
