"""A program holds numbers exactly, and accepts what benchpy accepts."""

import ctypes
import subprocess

import numpy as np
import pytest

from benchpy import Session
from benchpy.libraries.discovery import find_library
from benchpy.model.dtypes import DTYPES
from benchpy.native.recording import c_text
from benchpy.program.tensors import type_declaration
from benchpy.ref.bounded import Bounded
from benchpy.ref.storage import decode, numpy_type, round_to
from benchpy.verify.compare import accepted_range, wrong_elements

TYPES = [dtype for dtype in DTYPES if dtype != "s64"]
EDGES = [0, -0.0, np.inf, -np.inf, np.nan, 448, 460, 470, 65504, 65520, 2.0**31, -(2.0**31), 1e-40]


def codes_of(dtype):
    """All of a narrow type's, and random ones of a wide type."""
    bits = DTYPES[dtype].bits
    if bits <= 16:
        return np.arange(2**bits).astype(f"u{max(bits // 8, 1)}")
    return np.frombuffer(np.random.default_rng(0).bytes(8000), f"u{bits // 8}")


def values_of(dtype):
    with np.errstate(all="ignore"):
        return decode(codes_of(dtype).view(numpy_type(dtype)), dtype).astype(float)


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    """A program as a shared object, with every type and some literals added."""
    with Session("3.13") as session:
        source = session.repro("--reorder --sdt=f32 --ddt=f32 1", force=True).program.source
    source += "\n".join(type_declaration(dtype) for dtype in TYPES if dtype != "f32")
    source += f"\nconst double literals[] = {c_text.braced(map(c_text.real, literals()))};\n"
    built, real = tmp_path_factory.mktemp("harness") / "harness.so", find_library("3.13")
    # Without the library, which only workers may load.
    flags = "-shared", "-fPIC", "-Wl,-z,lazy", f"-I{real.parents[1]}/include"
    subprocess.run(
        ["cc", *flags, "-xc", "-", "-o", built, "-lm"], input=source.encode(), check=True
    )
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    loaded = ctypes.CDLL(str(built), handle=dlopen(bytes(built), 1))
    loaded.decode.restype, loaded.encode.restype = ctypes.c_double, ctypes.c_uint64
    return loaded


def literals():
    return [*map(float, EDGES), *(x for t in ("f32", "f64", "s32") for x in values_of(t).tolist())]


def test_literals_are_exact(harness):
    wanted = np.array(literals())
    got = np.array((ctypes.c_double * len(wanted)).in_dll(harness, "literals"))
    assert np.array_equal(got, wanted, equal_nan=True) and np.signbit(got[1])


@pytest.mark.parametrize("dtype", TYPES)
def test_the_harness_reads_and_writes_each_type_as_numpy_does(harness, dtype):
    described, mask = ctypes.byref(ctypes.c_int.in_dll(harness, dtype)), 2 ** DTYPES[dtype].bits - 1
    for code, value in zip(codes_of(dtype).tolist(), values_of(dtype).tolist(), strict=True):
        decoded = harness.decode(described, ctypes.c_uint64(code))
        encoded = harness.encode(described, ctypes.c_double(value)) & mask
        if np.isnan(value):
            assert np.isnan(decoded) and np.isnan(
                harness.decode(described, ctypes.c_uint64(encoded))
            )
        else:
            assert (decoded, encoded) == (value, code)


@pytest.mark.parametrize("error", [0, 1e-6, 0.03, np.inf])
@pytest.mark.parametrize("dtype", TYPES)
@np.errstate(all="ignore")
def test_the_harness_accepts_what_benchpy_does(harness, dtype, error):
    rng = np.random.default_rng(1)
    value = np.repeat([*EDGES, *rng.normal(size=300) * 2.0 ** rng.integers(-8, 12, 300)], 60)
    expected = (
        Bounded(value, np.abs(np.nan_to_num(value, nan=1, posinf=1, neginf=1)) * error + error)
        if error
        else Bounded(value, 0.0)
    )
    near = value * (1 + rng.normal(size=value.size) * 2.0 ** rng.integers(-24, 0, value.size))
    got = round_to(
        np.where(rng.random(value.size) < 0.2, rng.choice(EDGES, value.size), near), dtype
    )
    wrong = wrong_elements(expected, round_to(value, dtype), got, dtype)
    wrong = np.zeros(value.size, bool) if wrong is None else wrong
    elements = zip(got.astype(float), *accepted_range(expected, dtype), strict=True)
    accepted = [harness.is_accepted(*map(ctypes.c_double, each)) for each in elements]
    differing = np.flatnonzero(np.array(accepted, bool) == wrong)
    assert [(value[i], got[i]) for i in differing[:5]] == []
