"""Chooses the data of a sum of products.

Small integers make every sum exact in any order, so that comparison needs no tolerance. Their
range and density keep results where the destination type still shows one wrong term.
"""

from math import ceil, log2, prod
from typing import NamedTuple

from benchpy.model.attributes import Attributes, Eltwise
from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS
from benchpy.model.fills import Integers, Wide
from benchpy.model.shapes import Dims

_EXACT_LIMIT = 2**23  # half of f32's range of integers, which leaves room for the bias
_RANGES = ((8, 8), (8, 4), (4, 4), (4, 2), (2, 2))
# 4-bit weights take all their values, since kernels unpack them bit by bit.
_NIBBLE_RANGES = {
    dtype: tuple((size, reach) for size in (8, 4, 2, 1)) for dtype, reach in (("s4", 8), ("u4", 15))
}
_MAX_WIDE = 64
_WIDE_DIGITS = 12  # one more than tf32 and f16 have
# The standard deviation of results that suits each type; others take any.
_SPREADS = {"f16": 256, "bf16": 64, "s8": 40, "u8": 60, "f8_e4m3": 8, "f8_e5m2": 6}
_SPREADS |= dict.fromkeys(("s4", "u4", "f4_e2m1", "f4_e3m0"), 3)
# These are flat or infinite except near zero.
_NARROW_FUNCTIONS = ("tanh", "logistic", "exp", "hardsigmoid")
_NARROW_SPREAD = 3


class Operand(NamedTuple):
    name: str  # as attributes name it
    dtype: str
    dims: Dims
    paired_axes: tuple[int, ...]  # their flat index is equal in the two factors of each product


class ProductFills(NamedTuple):
    a: Integers
    b: Integers
    bias: Integers
    exact: bool


class _Range(NamedTuple):
    center: int  # the zero point, where the data can be centred on it
    offset: int  # how far a zero point may lie from the centre
    step: int

    def reach(self, size: int) -> int:
        return size * self.step + self.offset

    def power(self, size: int) -> float:
        return size * (size + 1) / 3 * self.step**2 + self.offset**2


def product_fills(
    a: Operand,
    b: Operand,
    result_dtype: str,
    terms: int,
    attributes: Attributes,
    even: bool = False,
) -> ProductFills:
    """`terms` products make a result. With `even`, so is all of `b`."""
    terms = max(terms, 1)
    first, second = _range(a, attributes, 1), _range(b, attributes, 2 if even else 1)
    # Scales that vary within a sum spread its terms over more binary places.
    room = _EXACT_LIMIT / prod(
        8 for scale in attributes.scales if scale.groups and scale.arg != "dst"
    )
    spread, narrow_spread = _spreads(result_dtype, attributes)
    scalable = not DTYPES[b.dtype].is_integer and DTYPES[b.dtype].bits >= 16
    if not scalable:
        spread = min(spread, narrow_spread)
    for size_a, size_b in _NIBBLE_RANGES.get(b.dtype, _RANGES):
        variance = terms * first.power(size_a) * second.power(size_b)
        worst = terms * first.reach(size_a) * second.reach(size_b)
        if variance <= spread**2 and worst <= room / 2:
            break
    density = min(1, max(spread**2 / variance, 8 / terms))
    step: float = second.step
    if scalable and (variance * density) ** 0.5 > narrow_spread:
        step /= 2 ** min(10, ceil(log2((variance * density) ** 0.5 / narrow_spread)))
    wide_a = _wide(a, b, first, terms, result_dtype, attributes, parity=0)
    wide_b = _wide(b, a, second, terms, result_dtype, attributes, parity=1)
    extra = wide_a.spots * wide_a.magnitude * second.reach(size_b)
    extra += wide_b.spots * wide_b.magnitude * second.step * first.reach(size_a)
    fits = worst + extra <= room
    # Zeros are only zero terms in an operand that is centred on its zero point.
    density_a, density_b = (1, density) if first.offset else (density, 1)
    bias = 8 if min(spread, narrow_spread) > 8 else 2
    return ProductFills(
        Integers(-size_a, size_a, 1, density_a, first.center, wide_a if fits else None),
        Integers(-size_b, size_b, step, density_b, second.center, wide_b if fits else None),
        Integers(-bias, bias),
        exact=worst <= room and attributes.acc_mode not in ("f16", "relaxed", "any"),
    )


def _range(operand: Operand, attributes: Attributes, step: int) -> _Range:
    zero_point, info = attributes.zero_point(operand.name), DTYPES[operand.dtype]
    if zero_point is None:
        return _Range(0, 0, step)
    if zero_point.value is None:
        return _Range(0, 2, step)
    center = int(min(max(zero_point.value, info.lowest), info.highest - 8)) // step * step
    return _Range(center, abs(int(zero_point.value) - center), step)


def _spreads(result_dtype: str, attributes: Attributes) -> tuple[float, float]:
    """The spread of sums that suits the result's type, and the one that suits its post-ops."""
    gain, narrow = 1.0, float("inf")
    for scale in attributes.scales:
        if scale.arg in ("src", "wei"):
            gain *= abs(scale.value or 1)
    for op in attributes.post_ops:
        if isinstance(op, Eltwise) and op.alg == "linear":
            gain *= abs(op.alpha or 1)
        elif isinstance(op, Eltwise) and op.alg.removesuffix("_dst") in _NARROW_FUNCTIONS:
            narrow = min(narrow, _NARROW_SPREAD / gain)
    dst_scale = attributes.scale("dst")
    gain /= abs(dst_scale.value or 1) if dst_scale else 1
    spread = _SPREADS.get(result_dtype, float("inf"))
    if attributes.rounding_mode:  # it shows only in sums with more digits than the type has
        return float("inf"), min(narrow, spread / gain)
    # A scale moves a float's exponent only: it changes nothing that a wide float can show.
    return (spread if result_dtype in ("f16", "bf16") and gain < 1 else spread / gain), narrow


def _wide(
    operand: Operand,
    other: Operand,
    around: _Range,
    terms: int,
    result_dtype: str,
    attributes: Attributes,
    parity: int,
) -> Wide:
    info = DTYPES[operand.dtype]
    if info.is_integer:
        # Without VNNI two int8 products are summed in 16 bits; weights below 64 cannot overflow.
        highest = min(info.highest, 63 if parity and DTYPES[other.dtype].is_integer else 255)
        magnitude = max(0, int(highest - abs(around.center) - around.offset)) // around.step
    else:
        digits = min(info.digits, FPMATH_DIGITS[attributes.fpmath.mode], _WIDE_DIGITS)
        magnitude = 2 ** (digits - 1) + 1
    # A wide term hides the others in a narrow result, so there only one sum in eight has one.
    least = 0 if result_dtype in _SPREADS else 4
    size = prod(operand.dims)
    count = min(max(size // (8 * terms), least), _MAX_WIDE, -(-size // 4))
    return Wide(count, magnitude, operand.paired_axes, parity)
