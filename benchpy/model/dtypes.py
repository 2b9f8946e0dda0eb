"""oneDNN's data types, by benchdnn's names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataType:
    bits: int
    digits: int  # significant binary digits: integers up to 2**digits are exact
    lowest: float
    highest: float
    is_integer: bool
    numpy_name: str


def _integer(bits: int, signed: bool) -> DataType:
    digits = bits - 1 if signed else bits
    name = f"int{bits}" if signed else f"uint{bits}"
    lowest = -(2**digits) if signed else 0
    return DataType(bits, digits, lowest, 2**digits - 1, is_integer=True, numpy_name=name)


def _real(bits: int, digits: int, highest: float, name: str) -> DataType:
    return DataType(bits, digits, -highest, highest, is_integer=False, numpy_name=name)


DTYPES = {
    "f32": _real(32, 24, (2 - 2**-23) * 2.0**127, "float32"),
    "bf16": _real(16, 8, (2 - 2**-7) * 2.0**127, "bfloat16"),
    "f16": _real(16, 11, 65504, "float16"),
    "f64": _real(64, 53, (2 - 2**-52) * 2.0**1023, "float64"),
    "f8_e5m2": _real(8, 3, 57344, "float8_e5m2"),
    "f8_e4m3": _real(8, 4, 448, "float8_e4m3fn"),
    "f4_e2m1": _real(4, 2, 6, "float4_e2m1fn"),
    "f4_e3m0": _real(4, 1, 16, "uint8"),  # numpy has no such type: ref/storage.py has its table
    "e8m0": DataType(8, 1, 2.0**-127, 2.0**127, is_integer=False, numpy_name="float8_e8m0fnu"),
    "s64": _integer(64, signed=True),
    "s32": _integer(32, signed=True),
    "s8": _integer(8, signed=True),
    "u8": _integer(8, signed=False),
    "s4": _integer(4, signed=True),
    "u4": _integer(4, signed=False),
}

# The significant digits to which each fpmath mode may round its inputs.
FPMATH_DIGITS = {"strict": 53, "tf32": 11, "f16": 11, "bf16": 8, "any": 8}


def accumulator_digits(acc_mode: str, source: str, result: str) -> int:
    """The fewest digits that partial sums may be kept to.

    The relaxed modes allow the type of the source or of the result. No CPU sums in less than bf16.
    """
    if acc_mode == "f16":
        return DTYPES["f16"].digits
    if acc_mode not in ("relaxed", "any"):
        return 24
    floats = [DTYPES[dtype].digits for dtype in (source, result) if not is_integer(dtype)]
    return max(min([24, *floats]), DTYPES["bf16"].digits)


def is_integer(dtype: str) -> bool:
    return DTYPES[dtype].is_integer
