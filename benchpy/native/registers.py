"""Leaves garbage in the AVX-512 registers, so that a kernel that forgets to set one goes wrong."""

import ctypes
import mmap
from collections.abc import Callable
from functools import cache

from benchpy.native.system import address_of


def dirty_registers(isa: str, byte: int) -> None:
    """Those of the calling thread. All are the caller's to clobber, by the System V ABI."""
    if isa.startswith(("avx512_core", "avx10")):
        _routine()[0](int.from_bytes([byte] * 8))


@cache
def _routine() -> tuple[Callable[[int], None], mmap.mmap]:
    code = bytearray()
    for n in range(32):  # vpbroadcastd zmmN, edi
        code += bytes([0x62, 0xF2 ^ (n & 8) << 4 ^ n & 16, 0x7D, 0x48, 0x7C, 0xC7 | (n & 7) << 3])
    for n in range(8):  # kmovq kN, rdi
        code += bytes([0xC4, 0xE1, 0xFB, 0x92, 0xC7 | n << 3])
    code += b"\xc3"  # ret
    page = mmap.mmap(
        -1, len(code), mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    )
    page.write(code)
    return ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address_of(page)), page
