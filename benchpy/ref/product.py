"""Sums of products: the core of convolution, inner product and matmul."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np

from benchpy.model.attributes import Attributes
from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS, accumulator_digits, is_integer
from benchpy.model.plan import Inputs
from benchpy.model.quirks import Quirk
from benchpy.ref.allowances import WINOGRAD_TYPICAL, WINOGRAD_WORST, WINOGRAD_WORST_OF_RANDOM
from benchpy.ref.array_cache import RECENT
from benchpy.ref.bounded import TINY, ULP, Bounded, drift, lowest_bit, rounding_of_sum, sum_error
from benchpy.ref.epilogue import spread
from benchpy.ref.storage import Array

Bilinear = Callable[[Array, Array], Array]
_RESULTS = ("dst", "diff_src", "diff_wei")


def product(
    formula: Bilinear,
    inputs: Inputs,
    names: tuple[str, str],
    terms: int,
    attributes: Attributes,
    bias: Array | None = None,
    scales_of_sums: Mapping[str, Array] | None = None,
) -> Bounded:
    """`formula` of two inputs after their zero points and scales, plus `bias`.

    Each result sums up to `terms` products. `formula` must return a new array. The scales of the
    operands in `scales_of_sums` are constant within each sum, and stand there as the result sees
    them.
    """
    given = {name: inputs[f"scales.{name}"] for name in names if f"scales.{name}" in inputs}
    scalars = {name: scale.reshape(()) for name, scale in given.items() if scale.size == 1}
    after = {**(scales_of_sums or {}), **scalars}
    a, b = (_operand(inputs, name, is_scaled=name in given and name not in after) for name in names)
    # A scale may be applied to each term, or each group of terms, unless one integer sums them.
    entries = *attributes.scales, *attributes.zero_points
    has_groups = any(entry.groups for entry in entries)
    in_parts = has_groups or not is_integer(inputs.layouts[names[0]].dtype)
    in_parts |= Quirk.PORTABLE_INT8_SCALES_TERMS in inputs.quirks and "ref" in inputs.impl
    rounds_terms = in_parts and not all(map(_are_powers_of_two, after.values()))
    if inputs.exact and not rounds_terms and "wino" not in inputs.impl:
        value = _remembered(formula, a, b)
        if bias is not None and not after:
            return Bounded(np.add(value, bias, out=value if value.flags.writeable else None))
        total = Bounded(value)
    else:
        sums = _Sums(formula, a, b, terms, inputs.is_own)
        # A kernel may start from the bias, or keep a scaled sum in its narrow accumulator.
        start: Array | float = 0.0 if bias is None else bias
        if rounds_terms:
            start = np.nan
        total = _inexact(sums, inputs, names, attributes, start)

    def finished(x: Bounded) -> Bounded:
        for scale in after.values():
            x = x * scale
        return x if bias is None else x + _as_added(bias, inputs, list(given.values()))

    return total.then(finished)


def of_bounded(
    formula: Bilinear, a: Bounded, b: Bounded, terms: int, digits: int = 24, shares: float = 1
) -> Bounded:
    """`formula` of two intermediate results, whose partial sums are kept to so many digits.

    It may be one of several like `shares` of sums that have `terms` in all. Their number is
    infinite where the others may be unlike it.
    """
    size_a, size_b, ulp = np.abs(a.value), np.abs(b.value), 2.0 ** (1 - digits)
    exact_up_to = 0.0
    if a.exact and b.exact and shares < np.inf:
        exact_up_to = 2.0**digits * lowest_bit(a.value) * lowest_bit(b.value)
        if float(size_a.max(initial=0)) * float(size_b.max(initial=0)) * terms < exact_up_to:
            return Bounded(formula(*(x.value.astype(np.float32, copy=False) for x in (a, b))))
    size_a, size_b = size_a.astype(float, copy=False), size_b.astype(float, copy=False)
    value, share = formula(a.wide, b.wide), sum_error(terms + 1, ulp)
    if a.exact and b.exact:
        mass = formula(size_a, size_b)
        if float(mass.max(initial=0)) * shares < exact_up_to:
            return Bounded(value)
        error = share * mass
    elif a.exact:
        error = formula(size_a, size_b * share + b.error)
    else:
        error = formula(size_a * share + a.error, size_b if b.exact else size_b + b.error)
        if not b.exact:
            error = error + formula(size_a, np.broadcast_to(b.error, b.shape))
    return Bounded(value, error + drift(terms + 1, ulp) * np.abs(value) + TINY)


def _remembered(formula: Bilinear, a: Array, b: Array) -> Array:
    """`formula` of two operands, which is kept if they cannot change. It may be read-only."""
    if a.flags.writeable or b.flags.writeable:
        return formula(a, b)
    key = formula, id(a), id(b)
    if known := RECENT.get(key):
        result: Array = known[0]
        return result
    result = formula(a, b)
    if RECENT.is_worth_keeping(key, size := result.nbytes + a.nbytes + b.nbytes):
        result.flags.writeable = False
        RECENT.keep(key, (result, a, b), size)
    return result


def _operand(inputs: Inputs, name: str, is_scaled: bool) -> Array:
    """An input less its zero points, and with `is_scaled` times its scales.

    That is exact, since zero points are integers and the scales drawn for terms have few digits.
    """
    x: Array = inputs[name]
    if (zero_points := inputs.get(f"zero_points.{name}")) is not None:
        x = x - spread(zero_points, x.shape).astype(x.dtype)
    return x * spread(inputs[f"scales.{name}"], x.shape) if is_scaled else x


def _are_powers_of_two(scales: Array) -> bool:
    return bool((np.frexp(scales)[0] % 0.5 == 0).all())


def _as_added(bias: Array, inputs: Inputs, scales: list[Array]) -> Bounded:
    """The bias as a kernel adds it. oneDNN 2 gets it divided by the scales, and rounded again."""
    if Quirk.SCALES_THE_BIAS not in inputs.quirks:
        return Bounded(bias)
    if all(map(_are_powers_of_two, scales)):
        return Bounded(bias)
    step = 2.0 ** (1 - DTYPES[inputs.layouts["bia"].dtype].digits)
    return Bounded(bias, np.abs(bias) * (step + 2 * ULP))


class _Sums:
    """Each sum in f64, with the measures of its terms that rounding errors follow."""

    def __init__(self, formula: Bilinear, a: Array, b: Array, terms: int, are_random: bool):
        self.formula, self.terms, self.are_random = formula, terms, are_random
        self.a, self.b = a.astype(np.float64), b.astype(np.float64)
        self.value = formula(self.a, self.b)

    def mass(self) -> Array:
        return self.formula(np.abs(self.a), np.abs(self.b))

    def walk(self) -> Array:
        """How far partial sums reach if the terms come in random order."""
        return np.sqrt(self.formula(np.square(self.a), np.square(self.b))) + np.abs(self.value)


def _inexact(
    sums: _Sums,
    inputs: Inputs,
    names: tuple[str, str],
    attributes: Attributes,
    start: Array | float,
) -> Bounded:
    """Bounds sums that may round. `start` is what the accumulator holds first; NaN is anything."""
    types = [inputs.layouts[name].dtype for name in names]
    result = next((inputs.layouts[n].dtype for n in _RESULTS if n in inputs.layouts), "f32")
    digits = accumulator_digits(attributes.acc_mode, types[0], result)
    ulp, terms = 2.0 ** (1 - digits), sums.terms + 2  # a term is rounded twice if it is scaled
    lost = _lost_by_operands(sums.b, inputs, names, attributes)
    if "wino" in inputs.impl:
        return _by_winograd(sums, ulp, lost)
    if digits == 24 and not sums.are_random:
        mass = sums.mass()
        return Bounded(sums.value, rounding_of_sum(terms, mass, sums.value) + lost * mass + TINY)
    walk = sums.walk()
    # Each addition errs by 0.2 ulps of a partial sum, in the root mean square.
    typical = (terms**0.5 * ulp / 2 + lost) * walk + TINY
    if digits == 24 and not lost:  # the bound is then nine standard deviations or more
        return Bounded(sums.value, min(terms, 4 * terms**0.5 + 4) * ulp * walk + TINY, typical)
    mass = sums.mass()
    reach = mass + np.nan_to_num(np.abs(start))
    error = rounding_of_sum(terms, reach, sums.value, ulp) + lost * mass
    typical += ulp * np.nan_to_num(np.abs(start)) + terms * ulp / 4 * sums.value**2 / (mass + TINY)
    if not lost and np.isfinite(start).all():
        unit = min(prod(map(lowest_bit, (sums.a, sums.b))), lowest_bit(np.asarray(start)))
        # No partial sum exceeds the sum of the terms of one sign.
        is_exact = (mass + np.abs(sums.value)) / 2 + np.abs(start) <= 2.0**digits * unit
        error, typical = np.where(is_exact, 0, error), np.where(is_exact, 0, typical)
    return Bounded(sums.value, error + TINY, np.minimum(typical, error) + TINY)


def _lost_by_operands(
    weights: Array, inputs: Inputs, names: tuple[str, str], attributes: Attributes
) -> float:
    """The share of each term that rounding its operands may cost."""
    source, stored = (DTYPES[inputs.layouts[name].dtype] for name in names)
    # The fpmath mode lets a kernel round each operand, at half a ulp of that type.
    digits = FPMATH_DIGITS[attributes.fpmath.mode]
    share = sum(2.0**-digits for dtype in (source, stored) if dtype.digits > digits)
    # Compressed weights are scaled first, and then rounded to the type of the computation.
    if not source.is_integer and stored.bits <= 8 < source.bits:
        digits, scales = min(digits, source.digits), inputs.get(f"scales.{names[1]}")
        weights = weights * scales.item() if scales is not None and scales.size == 1 else weights
        share += 2.0**-digits if (np.ldexp(np.frexp(weights)[0], digits) % 1).any() else 0
    return share


def _by_winograd(sums: _Sums, ulp: float, lost: float) -> Bounded:
    """Bounds Winograd's sums. An error follows its tile, for which the whole tensor stands in."""
    if sums.are_random:
        sizes, worst = sums.walk(), WINOGRAD_WORST_OF_RANDOM
        largest = sizes.max(initial=0)
    else:  # it multiplies values that are near each other, and not only those of one term
        sizes, worst = sums.mass(), WINOGRAD_WORST
        largest = np.abs(sums.a).max(initial=0) * np.abs(sums.b).max(initial=0)
        largest = np.maximum(largest, sizes.max(initial=0))
    growth = ulp / ULP * (1 + sums.terms**0.5 / 128)  # the transformed terms are summed too
    usual = np.sqrt(np.square(sizes).mean() + largest**2 / sizes.size)
    error = (worst * growth + lost) * largest + TINY
    return Bounded(sums.value, error, (WINOGRAD_TYPICAL * growth + lost) * usual + TINY)
