"""Chooses the data of a sum of products.

Small integers make every sum exact in any order, so that comparison needs no tolerance. None of
them is 0, so every term counts, unless the sums would outgrow what the destination's type can
show. Then one operand is thinned out, but never at the first or the last term.
"""

from functools import lru_cache
from math import ceil, floor, inf, log2, prod
from typing import NamedTuple

from benchpy.drivers.common.attribute_tensors import MaskRule, mask_of
from benchpy.drivers.common.quantization_data import (
    SHORT_SCALE_DIGITS,
    SHORT_SCALE_RANGE,
    zero_point_fill,
)
from benchpy.model.attributes import Attributes, Eltwise
from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS, accumulator_digits
from benchpy.model.fills import Ends, Integers, Wide
from benchpy.model.shapes import Dims
from benchpy.ref.epilogue import DYNAMIC_POLICIES

_EXACT_LIMIT = 2**23  # half of f32's range of integers, which leaves room for the bias
_RANGES = ((8, 8), (8, 4), (4, 4), (4, 2), (2, 2))
# 4-bit weights take all their values, since kernels unpack them bit by bit.
_NIBBLE_RANGES = {
    dtype: tuple((size, reach) for size in (8, 4, 2, 1)) for dtype, reach in (("s4", 8), ("u4", 15))
}
_MAX_WIDE = 64
_WIDE_DIGITS = 12  # one more than tf32 and f16 have
# The standard deviation of results that suits each type, and the most before data is thinned.
# Other types take any.
_SPREADS = {
    "f16": (1024, 2048),
    "bf16": (128, 512),
    "s8": (40, 60),
    "u8": (60, 120),
    "f8_e4m3": (8, 32),
    "f8_e5m2": (6, 24),
    **dict.fromkeys(("s4", "u4", "f4_e2m1", "f4_e3m0"), (3, 3)),
}
# These are flat or infinite except near zero.
_NARROW_FUNCTIONS = ("tanh", "logistic", "exp", "hardsigmoid")
_NARROW_SPREAD = 3


class Operand(NamedTuple):
    name: str  # as attributes name it
    dtype: str
    dims: Dims
    paired_axes: tuple[int, ...]  # their flat index is equal in the two factors of each product
    summed_axes: tuple[int, ...]
    is_scaled_after: bool = False  # its reference can apply scales to the sums, not the terms


class ProductFills(NamedTuple):
    a: Integers
    b: Integers
    float_bias: Integers
    whole_bias: Integers
    exact: bool
    scales_terms: bool  # a vector of scales is applied to the terms, and not to their sums

    def bias(self, dtype: str) -> Integers:
        return self.whole_bias if DTYPES[dtype].is_integer else self.float_bias


class _Range(NamedTuple):
    center: int  # the zero point, where the data can be centred on it
    offset: int  # how far a zero point may lie from the centre
    step: int

    def reach(self, size: int) -> int:
        return size * self.step + self.offset

    def power(self, size: int) -> float:
        return (size + 1) * (2 * size + 1) / 6 * self.step**2 + self.offset**2 / 2


class _Spreads(NamedTuple):
    """Standard deviations of the results."""

    usual: float
    most: float  # before the data is thinned
    narrow: float  # what suits the post-ops


class _Sizes(NamedTuple):
    """The largest number of steps in each operand, and what their sums come to."""

    a: int
    b: int
    variance: float
    worst: int  # the largest sum


def product_fills(
    a: Operand,
    b: Operand,
    result_dtype: str,
    terms: int,
    attributes: Attributes,
    *,
    even: bool = False,
    mask_rule: MaskRule | None = None,
    is_winograd: bool = False,
) -> ProductFills:
    """The fills of two operands, of which `terms` products make a result. `b` may be `even`."""
    scales_of_terms = _scales_of_terms(a, b, attributes, mask_rule) if attributes.scales else 0
    return _fills(a, b, result_dtype, max(terms, 1), attributes, even, scales_of_terms, is_winograd)


@lru_cache(maxsize=4096)  # a sweep over layouts asks the same again and again
def _fills(
    a: Operand,
    b: Operand,
    result_dtype: str,
    terms: int,
    attributes: Attributes,
    even: bool,
    scales_of_terms: int,
    is_winograd: bool,
) -> ProductFills:
    first, second = _range(a, attributes, step=1), _range(b, attributes, step=2 if even else 1)
    is_scaled = scales_of_terms > 0
    # Such scales spread the terms of a sum over more binary places.
    room = _EXACT_LIMIT / SHORT_SCALE_RANGE**scales_of_terms
    digits = accumulator_digits(attributes.acc_mode, a.dtype, result_dtype)
    sums_in_f32 = digits == 24
    spread, most, narrow = _spreads(result_dtype, attributes)
    # A wide float makes the results narrow by a finer step, and any other type by smaller sums.
    has_fine_steps = not DTYPES[b.dtype].is_integer and DTYPES[b.dtype].bits >= 16
    if not has_fine_steps:
        spread, most = min(spread, narrow), min(most, narrow)

    sizes = _sizes(first, second, b.dtype, terms, spread, room / 2 if sums_in_f32 else 2**digits)
    density = _density(sizes.variance, terms, most, digits)
    step: float = second.step
    if has_fine_steps and (deviation := (sizes.variance * density) ** 0.5) > narrow:
        step /= 2 ** min(10, ceil(log2(deviation / narrow)))
    least_at_ends = 2 if most >= 16 else 1
    fill_a = _fill(a, first, sizes.a, least_at_ends)
    fill_b = _fill(b, second, sizes.b, least_at_ends)._replace(step=step)
    if _thins_second(a, b, first, second):
        fill_b = fill_b._replace(density=density)
    else:
        fill_a = fill_a._replace(density=density)

    wide_a = _wide(a, b, first, terms, result_dtype, attributes, parity=0, is_scaled=is_scaled)
    wide_b = _wide(b, a, second, terms, result_dtype, attributes, parity=1, is_scaled=is_scaled)
    extra = wide_a.spots * wide_a.magnitude * second.reach(sizes.b)
    extra += wide_b.spots * wide_b.magnitude * second.step * first.reach(sizes.a)
    # Winograd spreads the error of a large term over its tile, and a dynamic scale over its group.
    shares_errors = is_winograd or _has_dynamic_scale(attributes)
    largest_sum = sizes.worst
    if sums_in_f32 and not shares_errors and largest_sum + extra <= room:
        fill_a, fill_b = fill_a._replace(wide=wide_a), fill_b._replace(wide=wide_b)
        largest_sum += extra

    spare = room / largest_sum if sums_in_f32 else 1
    bias_size = 8 if min(spread, narrow) > 8 else 2
    may_be_large = sums_in_f32 and spread == narrow == inf
    is_rounded = is_scaled and _is_rounded_when_scaled(a, second.reach(sizes.b))
    return ProductFills(
        fill_a,
        fill_b,
        float_bias=_bias(bias_size, spare / min(step, 1), may_be_large),
        whole_bias=_bias(bias_size, 1, may_be_large),
        exact=sizes.worst <= room and sums_in_f32 and not is_rounded,
        scales_terms=is_scaled,
    )


def _density(variance: float, terms: int, most_spread: float, digits: int) -> float:
    """The share of terms that are not 0, so that sums of that `variance` keep to their limits."""
    density = most_spread**2 / variance
    if digits < 24:  # so that the terms of one sign still add up exactly
        density = min(density, 2**digits / (variance * terms) ** 0.5)
    return min(1, max(density, 8 / terms))


def _thins_second(a: Operand, b: Operand, first: _Range, second: _Range) -> bool:
    """Whether the zeros go into `b`, and not into `a`.

    Zeros are only zero terms in an operand that is centred on its zero point. Otherwise, more
    terms keep a product in the operand that serves more sums.
    """
    if first.offset:
        return True
    return not second.offset and _sums(b) > _sums(a)


def _is_rounded_when_scaled(source: Operand, largest_weight: int) -> bool:
    """Whether scaled weights lose digits. Compressed ones are rounded to bf16 at the least."""
    if DTYPES[source.dtype].is_integer:
        return False
    return largest_weight > 2 ** (DTYPES["bf16"].digits - SHORT_SCALE_DIGITS)


def _sizes(
    first: _Range, second: _Range, second_dtype: str, terms: int, spread: float, limit: float
) -> _Sizes:
    """The largest sizes whose sums keep to `spread` and `limit`, or else the smallest."""
    for size_a, size_b in _NIBBLE_RANGES.get(second_dtype, _RANGES):
        variance = terms * first.power(size_a) * second.power(size_b)
        worst = terms * first.reach(size_a) * second.reach(size_b)
        if variance <= spread**2 and worst <= limit:
            break
    return _Sizes(size_a, size_b, variance, worst)


def _fill(operand: Operand, around: _Range, size: int, least_at_ends: int) -> Integers:
    return Integers(
        -size,
        size,
        center=around.center,
        ends=Ends(operand.summed_axes, min(least_at_ends, size)),
        avoids_zero=operand.dtype not in _NIBBLE_RANGES,
    )


def _sums(operand: Operand) -> int:
    return prod(size for axis, size in enumerate(operand.dims) if axis not in operand.summed_axes)


def _scales_of_terms(a: Operand, b: Operand, attributes: Attributes, rule: MaskRule | None) -> int:
    """How many vectors of scales a kernel may apply before it sums. If one, then all."""
    entries = *attributes.scales, *attributes.zero_points
    sums_in_integers = DTYPES[a.dtype].is_integer and not any(entry.groups for entry in entries)
    vectors, is_early = 0, not sums_in_integers
    for operand in (a, b):
        if operand.name != "dst" and (scale := attributes.scale(operand.name)):
            mask = mask_of(scale.policy, operand.name, len(operand.dims), rule)
            varies = any(mask >> axis & 1 for axis in operand.summed_axes)
            if scale.value is None:
                vectors += 1
                is_early = is_early or varies or not operand.is_scaled_after
    return vectors if is_early else 0


def _range(operand: Operand, attributes: Attributes, step: int) -> _Range:
    zero_point, info = attributes.zero_point(operand.name), DTYPES[operand.dtype]
    if zero_point is None:
        return _Range(0, 0, step)
    if zero_point.value is None:
        fill = zero_point_fill(zero_point, operand.dtype)
        return _Range(fill.center, max(-fill.low, fill.high), step)
    center = int(min(max(zero_point.value, info.lowest), info.highest - 8)) // step * step
    center = 0 if info.bits == 4 else center
    return _Range(center, abs(int(zero_point.value) - center), step)


def _has_dynamic_scale(attributes: Attributes) -> bool:
    scale = attributes.scale("dst")
    return scale is not None and scale.policy in DYNAMIC_POLICIES


def _spreads(result_dtype: str, attributes: Attributes) -> _Spreads:
    gain, narrow = 1.0, inf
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
    usual, most = _SPREADS.get(result_dtype, (inf, inf))
    if _has_dynamic_scale(attributes):  # the scale fits the sums to the type
        usual, most = _SPREADS["s8"]
    if attributes.rounding_mode:  # it shows only in sums with more digits than the type has
        return _Spreads(inf, inf, min(narrow, usual / gain))
    # A scale moves a float's exponent only: it changes nothing that a wide float can show.
    if result_dtype in ("f16", "bf16") and gain < 1:
        return _Spreads(usual, most, narrow)
    return _Spreads(usual / gain, most / gain, narrow)


def _bias(size: int, finest: float, may_be_large: bool) -> Integers:
    """A bias with more digits than tf32: in up to `finest` parts of 1, or else a large value."""
    parts = 2 ** min(floor(log2(max(finest, 1))), 10)
    is_short = size * parts < 2**_WIDE_DIGITS
    wide = Wide(1, 2 ** (_WIDE_DIGITS - 1) + 1) if is_short and may_be_large else None
    return Integers(-size * parts, size * parts, 1 / parts, wide=wide, avoids_zero=True)


def _wide(
    operand: Operand,
    other: Operand,
    around: _Range,
    terms: int,
    result_dtype: str,
    attributes: Attributes,
    parity: int,
    is_scaled: bool,
) -> Wide:
    """A few values of `operand` with as many digits as its products can keep exact."""
    info, other_info = DTYPES[operand.dtype], DTYPES[other.dtype]
    digits = min(FPMATH_DIGITS[attributes.fpmath.mode], _WIDE_DIGITS)
    if not info.is_integer:
        digits = min(digits, info.digits)
        if is_scaled and parity and digits >= 8:  # scaled weights may be rounded to their type
            digits -= SHORT_SCALE_DIGITS
        magnitude = 2 ** (digits - 1) + 1
    elif other_info.is_integer:
        # Without VNNI two int8 products are summed in 16 bits; weights below 64 cannot overflow.
        highest = min(info.highest, 63 if parity else 255)
        magnitude = max(0, int(highest - abs(around.center) - around.offset)) // around.step
    else:
        magnitude = max(0, int(min(info.highest, 255) - abs(around.center) - around.offset))
        if is_scaled:  # times its scale, it must fit the type that it is decompressed to
            free = max(0, min(digits, other_info.digits) - SHORT_SCALE_DIGITS)
            cut = max(0, magnitude.bit_length() - free)
            if around.offset:
                magnitude = min(magnitude, 2**free - around.offset)
            else:
                magnitude = magnitude >> cut << cut
    # A wide term hides the others in a narrow result, so there only one sum in eight has one.
    least = 4
    if result_dtype in _SPREADS:
        least = 1 if DTYPES[result_dtype].bits == 16 and _sums(operand) >= 3 else 0
    size = prod(operand.dims)
    count = min(max(size // (8 * terms), least), _MAX_WIDE, -(-size // 4))
    return Wide(count if magnitude > 0 else 0, magnitude, operand.paired_axes, parity)
