"""Leaves garbage in the vector registers, so that a kernel that forgets to set one goes wrong."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache

from benchpy.native.system import address_of, executable

# A caller on AArch64 counts on the lowest 64 bits of these vector registers.
_PRESERVED = range(8, 16)
_AARCH64_RET = 0xD65F03C0


def dirty_registers(isa: str, byte: int) -> None:
    """Fills the calling thread's registers with `byte`, as far as the ABI lets a function."""
    if routine := _routine(isa):
        routine(int.from_bytes([byte] * 8))


def machine_code(isa: str) -> bytes:
    """A function that copies its 64-bit argument into the ISA's registers. It may be empty."""
    if isa.startswith(("avx512_core", "avx10")):
        return _avx512_code()
    if isa.startswith("sve"):
        return _words(_sve_instructions())
    if isa in ("asimd", "sme"):  # a CPU with SME need not have SVE
        return _words(_neon_instructions())
    return b""


def _avx512_code() -> bytes:
    code = bytearray()
    for n in range(32):  # vpbroadcastd zmmN, edi
        code += bytes([0x62, 0xF2 ^ (n & 8) << 4 ^ n & 16, 0x7D, 0x48, 0x7C, 0xC7 | (n & 7) << 3])
    for n in range(8):  # kmovq kN, rdi
        code += bytes([0xC4, 0xE1, 0xFB, 0x92, 0xC7 | n << 3])
    return bytes(code) + b"\xc3"  # ret


def _neon_instructions() -> list[int]:
    return [
        *(0x4E080C00 | n for n in range(32) if n not in _PRESERVED),  # dup vN.2d, x0
        *(0x4E181C00 | n for n in _PRESERVED),  # mov vN.d[1], x0
        _AARCH64_RET,
    ]


def _sve_instructions() -> list[int]:
    """The instructions for SVE, which suit any vector length."""
    return [
        *(0x05E03800 | n for n in range(32) if n not in _PRESERVED),  # mov zN.d, x0
        0x2518E3E0,  # ptrue p0.b
        0x25D8E021,  # ptrue p1.d, vl1
        0x25004221,  # not p1.b, p0/z, p1.b: every 64-bit lane but the lowest
        *(0x05E8A400 | n for n in _PRESERVED),  # mov zN.d, p1/m, x0
        # A predicate takes arbitrary bits only from memory.
        0x043F57FF,  # addvl sp, sp, #-1
        0xE58043E0,  # str z0, [sp]
        *(0x858003E0 | n for n in range(16)),  # ldr pN, [sp]
        0x043F503F,  # addvl sp, sp, #1
        _AARCH64_RET,
    ]


def _words(instructions: list[int]) -> bytes:
    return struct.pack(f"<{len(instructions)}I", *instructions)


@cache
def _routine(isa: str) -> Callable[[int], None] | None:
    if not (code := machine_code(isa)):
        return None
    return ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address_of(executable(code)))
