"""Sums of products: the core of convolution, inner product and matmul."""

from collections.abc import Callable
from math import frexp

import numpy as np

from benchpy.model.attributes import Attributes
from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS, is_integer
from benchpy.model.plan import Inputs
from benchpy.ref.bounded import TINY, ULP, Bounded, sum_error, sums_exactly
from benchpy.ref.epilogue import spread
from benchpy.ref.storage import Array

Bilinear = Callable[[Array, Array], Array]

# Winograd's F(4x4, 3x3) transforms have row sums up to 10, 1 and 19 on each of two axes. Its
# error follows the largest product in a tile, not the sum that it stands for.
_WINOGRAD_GROWTH = (10 * 19) ** 2 / 36


def product(
    formula: Bilinear,
    inputs: Inputs,
    names: tuple[str, str],
    terms: int,
    attributes: Attributes,
    bias: Array | None = None,
) -> Bounded:
    """`formula` of two inputs after their zero points and scales, plus `bias`.

    Each result sums up to `terms` products. `formula` must return a new array.
    """
    a, b = (_operand(inputs, name) for name in names)
    scalars = [
        s.item() for n in names if (s := inputs.get(f"scales.{n}")) is not None and s.size == 1
    ]
    # A scale may be applied to each term, or each group of terms, unless one integer sums them.
    entries = *attributes.scales, *attributes.zero_points
    in_parts = any(entry.groups for entry in entries) or not is_integer(
        inputs.layouts[names[0]].dtype
    )
    rounds_terms = in_parts and any(abs(frexp(scale)[0]) not in (0, 0.5) for scale in scalars)
    if inputs.exact and not rounds_terms and "wino" not in inputs.impl:
        total = Bounded(formula(a, b))
        if bias is not None and not scalars:
            total.value += bias
            return total
    else:
        total = _inexact(formula, a, b, inputs, names, terms, attributes)
    for scale in scalars:
        total = total * scale
    return total if bias is None else total + bias


def of_bounded(formula: Bilinear, a: Bounded, b: Bounded, terms: int) -> Bounded:
    """`formula` of two intermediate results, summed in f32."""
    size_a, size_b = np.abs(a.wide), np.abs(b.wide)
    value, mass = formula(a.wide, b.wide), formula(size_a, size_b)
    if a.exact and b.exact and sums_exactly(mass, a.wide, b.wide):
        return Bounded(value)
    carried = 0 if a.exact and b.exact else formula(size_a + a.error, size_b + b.error) - mass
    return Bounded(value, carried + sum_error(terms + 1) * mass + TINY)


def _operand(inputs: Inputs, name: str) -> Array:
    """Zero points are integers and generated scales are powers of two: nothing is rounded."""
    x: Array = inputs[name]
    if (zero_points := inputs.get(f"zero_points.{name}")) is not None:
        x = x - spread(zero_points, x.shape).astype(x.dtype)
    if (scales := inputs.get(f"scales.{name}")) is not None and scales.size > 1:
        x = x * spread(scales, x.shape)
    return x


def _inexact(
    formula: Bilinear,
    a: Array,
    b: Array,
    inputs: Inputs,
    names: tuple[str, str],
    terms: int,
    attributes: Attributes,
) -> Bounded:
    a, b = a.astype(np.float64), b.astype(np.float64)
    value, mass = formula(a, b), formula(np.abs(a), np.abs(b))
    types = [DTYPES[inputs.layouts[name].dtype] for name in names]
    ulp = ULP
    if attributes.acc_mode in ("f16", "relaxed", "any"):
        ulp = 2.0 ** (1 - DTYPES["f16" if attributes.acc_mode == "f16" else "bf16"].digits)
    share = sum_error(terms + 2, ulp)  # a term is rounded as a product, and again if it is scaled
    # The fpmath mode lets a kernel round each operand, at half a ulp of that type.
    digits = FPMATH_DIGITS[attributes.fpmath.mode]
    share += sum(2.0**-digits for dtype in types if dtype.digits > digits)
    # Compressed weights are scaled first, and then rounded to the type of the computation.
    scales = inputs.get(f"scales.{names[1]}")
    if not types[0].is_integer and types[1].bits <= 8 < types[0].bits:
        digits = min(digits, types[0].digits)
        weights = b * scales.item() if scales is not None and scales.size == 1 else b
        share += 2.0**-digits if (np.ldexp(np.frexp(weights)[0], digits) % 1).any() else 0
    if "wino" in inputs.impl:
        mass = np.maximum(mass.max(initial=0), np.abs(a).max(initial=0) * np.abs(b).max(initial=0))
        share += _WINOGRAD_GROWTH * ULP
    return Bounded(value, share * mass + TINY)
