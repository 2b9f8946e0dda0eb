"""Repeats library calls from a few machine instructions, for calls that cost less than ctypes."""

import ctypes
import platform
from collections.abc import Callable, Sequence
from functools import cache, partial

from benchpy.model.errors import Unsupported
from benchpy.native.system import address_of, executable

_MOST_ARGUMENTS = 8

# Each is `int loop(const _Call *call, uint64_t count)`. It makes `count` calls along the ring, and
# stops at the first whose status is not 0.
_CODE = {
    "x86_64": (
        "53 55 4883ec18"  # push rbx; push rbp; sub rsp, 24
        "4889fb 4889f5 31c0"  # mov rbx, rdi; mov rbp, rsi; xor eax, eax
        "eb33"  # jmp more
        "488b4330 48890424"  # again: mov rax, [rbx+48]; mov [rsp], rax
        "488b4338 4889442408"  # mov rax, [rbx+56]; mov [rsp+8], rax
        "488b3b 488b7308 488b5310"  # mov rdi, [rbx]; mov rsi, [rbx+8]; mov rdx, [rbx+16]
        "488b4b18 4c8b4320 4c8b4b28"  # mov rcx, [rbx+24]; mov r8, [rbx+32]; mov r9, [rbx+40]
        "ff5340 488b5b48"  # call [rbx+64]; mov rbx, [rbx+72]
        "85c0 7506"  # test eax, eax; jnz done
        "4883ed01 73c7"  # more: sub rbp, 1; jae again
        "4883c418 5d 5b c3"  # done: add rsp, 24; pop rbp; pop rbx; ret
    ),
    "aarch64": (
        "fd7bbea9 fd030091"  # stp x29, x30, [sp, -32]!; mov x29, sp
        "f35301a9"  # stp x19, x20, [sp, 16]
        "f30300aa f40301aa 00008052"  # mov x19, x0; mov x20, x1; mov w0, 0
        "08000014"  # b more
        "600640a9 620e41a9"  # again: ldp x0, x1, [x19]; ldp x2, x3, [x19, 16]
        "641642a9 661e43a9"  # ldp x4, x5, [x19, 32]; ldp x6, x7, [x19, 48]
        "684e44a9 00013fd6"  # ldp x8, x19, [x19, 64]; blr x8
        "60000035"  # cbnz w0, done
        "940600f1 02ffff54"  # more: subs x20, x20, 1; b.hs again
        "f35341a9 fd7bc2a8 c0035fd6"  # done: ldp x19, x20, [sp, 16]; ldp x29, x30, [sp], 32; ret
    ),
}


class _Call(ctypes.Structure):
    _fields_ = (
        ("arguments", ctypes.c_uint64 * _MOST_ARGUMENTS),
        ("function", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


class InnerLoop:
    """Repeats rounds. A round calls a C function once with each list of addresses."""

    def __init__(self, function: Callable[..., int], argument_lists: Sequence[Sequence[int]]):
        self.rounds_per_sample = 0  # until the timing loop has chosen
        self._ring = ring = (_Call * len(argument_lists))()
        for position, arguments in enumerate(argument_lists):
            call = ring[position]
            call.arguments[: len(arguments)] = arguments
            call.function = ctypes.cast(function, ctypes.c_void_p)  # type: ignore[arg-type]
            call.next = ctypes.addressof(ring[(position + 1) % len(ring)])

    def repeated(self, rounds: int) -> Callable[[], int]:
        """A call that makes so many rounds, and returns the first status that is not 0."""
        count = ctypes.c_uint64(rounds * len(self._ring))
        return partial(_loop(), ctypes.byref(self._ring), count)


@cache
def _loop() -> Callable[..., int]:
    if (machine := platform.machine()) not in _CODE:
        raise Unsupported(f"benchpy has an inner loop for {' and '.join(_CODE)}, not {machine}")
    return ctypes.CFUNCTYPE(ctypes.c_int)(address_of(executable(bytes.fromhex(_CODE[machine]))))
