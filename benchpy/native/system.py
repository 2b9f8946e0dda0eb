"""The operating system's services that Python has no module for."""

import ctypes
import mmap
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from benchpy.model.errors import Skipped

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1
_M_PERTURB = -6
_SI_KERNEL = 0x80  # the code of a general protection fault, which tells no address
_SA_SIGINFO, _SA_RESETHAND = 4, -0x80000000
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_handlers: list[Any] = []  # keeps the callbacks alive


class _SigAction(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


def address_of(region: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(region))


def forbid_access(address: int, size: int) -> None:
    _protect(address, size, 0)


@cache
def executable(code: bytes) -> mmap.mmap:
    """Memory that holds machine code for good, and can run it."""
    region = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
    region.write(code)
    # On Arm, it is this change of rights that brings the instruction cache up to date.
    _protect(address_of(region), len(code), mmap.PROT_READ | mmap.PROT_EXEC)
    return region


def _protect(address: int, size: int, rights: int) -> None:
    if _libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), rights):
        raise OSError(ctypes.get_errno(), "mprotect failed")


@contextmanager
def dirty_heap() -> Iterator[None]:
    """Makes what is allocated meanwhile start out as garbage. It needs glibc."""
    perturb = getattr(_libc, "mallopt", lambda *_: None)
    perturb(_M_PERTURB, 1)
    try:
        yield
    finally:
        perturb(_M_PERTURB, 0)


class _MallocInfo(ctypes.Structure):
    _fields_ = (
        ("arenas", ctypes.c_uint),
        ("first", ctypes.c_int * 3),
        ("mapped", ctypes.c_uint),
        ("middle", ctypes.c_int * 2),
        ("in_use", ctypes.c_uint),
        ("last", ctypes.c_int * 2),
    )


def heap_bytes() -> tuple[int, int]:
    """The bytes that glibc's malloc has given out, and all that it holds, each modulo 2**32."""
    if not hasattr(_libc, "mallinfo"):
        raise Skipped("looking for leaks needs glibc")
    _libc.mallinfo.restype = _MallocInfo
    info = _libc.mallinfo()
    return int(info.mapped + info.in_use) % 2**32, int(info.mapped + info.arenas) % 2**32


def die_with_parent() -> None:
    """Has Linux kill this process when its parent ends.

    Elsewhere than on Linux, a worker ends when it next finds its pipe closed.
    """
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def on_segfault(report: Callable[[int | None, str], None]) -> None:
    """Calls `report(address, access)` before the process dies. Linux only."""
    if sys.platform != "linux":
        return

    def handle(_: int, info: int, context: int) -> None:
        access = "access"
        if platform.machine() == "x86_64":  # bit 1 of the context's REG_ERR
            access = "write" if ctypes.c_uint64.from_address(context + 192).value & 2 else "read"
        is_known = ctypes.c_int.from_address(info + 8).value != _SI_KERNEL
        report(ctypes.c_uint64.from_address(info + 16).value if is_known else None, access)
        # A second fault would not follow a signal that was only sent.
        signal.raise_signal(signal.SIGSEGV)

    _handlers.append(_Handler(handle))
    action = _SigAction(handler=_handlers[-1], flags=_SA_SIGINFO | _SA_RESETHAND)
    _libc.sigaction(signal.SIGSEGV, ctypes.byref(action), None)


@contextmanager
def captured_output(lines: list[str]) -> Iterator[None]:
    """Adds to `lines` what the library prints meanwhile."""
    saved = os.dup(1)
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            lines += file.read().splitlines()
