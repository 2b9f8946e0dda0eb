"""Numbers as oneDNN's data types hold them."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from benchpy.model.dtypes import DTYPES

Array = NDArray[Any]
# Of the least normal number. Other types have that of f32.
LEAST_EXPONENTS = {"f16": -14, "f8_e5m2": -14, "f8_e4m3": -6, "f4_e2m1": 0, "f4_e3m0": -2}
_E3M0 = np.array([0, *(2.0 ** np.arange(-2, 5))], np.float32)


@cache
def numpy_type(dtype: str) -> np.dtype[Any]:
    """The type of `encode`'s result. A 4-bit value takes the low half of a byte."""
    name = DTYPES[dtype].numpy_name
    return np.dtype(getattr(ml_dtypes, name, name))


def working_type(dtype: str) -> type[np.floating[Any]]:
    """The smallest numpy float that holds every value of `dtype`."""
    return np.float64 if DTYPES[dtype].digits > 24 else np.float32


def encode(values: Array, dtype: str) -> Array:
    """Rounds to nearest even. Integers and 4-bit floats saturate; other floats overflow."""
    info, target = DTYPES[dtype], numpy_type(dtype)
    if dtype == "f4_e3m0":
        nearest = np.abs(np.abs(values).clip(max=16)[..., None] - _E3M0)
        ties_to_even = nearest + (np.arange(8) % 2) * 2.0**-30
        return (ties_to_even.argmin(-1) + 8 * np.signbit(values)).astype(np.uint8)
    if values.dtype == target:
        return values
    if info.is_integer:
        if values.dtype.kind in "iu" and dtype == "s64":
            return values.astype(target)
        values = np.rint(values.astype(np.result_type(values, working_type(dtype)), copy=False))
    if info.is_integer or info.bits == 4:
        values = np.minimum(np.maximum(values, info.lowest), info.highest)
    if info.bits <= 16 and not info.is_integer:  # kernels round from f32
        values = values.astype(np.float32, copy=False)
    return np.asarray(values).astype(target)


def decode(stored: Array, dtype: str) -> Array:
    if dtype == "f4_e3m0":
        return np.where(stored & 8, -_E3M0[stored & 7], _E3M0[stored & 7])
    return stored.astype(working_type(dtype), copy=False)


def round_to(values: Array, dtype: str) -> Array:
    """What `values` become when they are stored as `dtype`."""
    return decode(encode(values, dtype), dtype)


def spacing(values: Array, dtype: str) -> Array:
    """The step from each value to the next larger one that the type holds."""
    info = DTYPES[dtype]
    if info.is_integer:
        return np.ones(())
    least_normal = 2.0 ** LEAST_EXPONENTS.get(dtype, -126)
    return np.ldexp(1.0, np.frexp(np.maximum(np.abs(values), least_normal))[1] - info.digits)


def stored_range(values: Array, error: Array | float, dtype: str) -> tuple[Array, Array]:
    """The least and the greatest that a kernel may store for numbers within `error` of `values`.

    An overflow counts as infinity, also in a type that makes it a NaN.
    """
    low, high = values - error, values + error
    if not may_round_twice(dtype):
        return round_to(low, dtype), round_to(high, dtype)

    def by_each_way(x: Array) -> list[Array]:
        ways = round_to(x, dtype), *(round_to(round_to(x, via), dtype) for via in ("f16", "bf16"))
        return [np.where(np.isnan(stored), x * np.inf, stored) for stored in ways]

    return np.min(by_each_way(low), 0), np.max(by_each_way(high), 0)


def may_round_twice(dtype: str) -> bool:
    """oneDNN's guide to data types lets fp8 and fp4 be made by way of f16 or bf16."""
    return dtype.startswith(("f8", "f4"))
