"""Asks a library which ISA it uses."""

import os
from contextlib import suppress
from pathlib import Path

from benchpy.model.isas import ISA_ALIASES
from benchpy.native.library import Library

# The ISAs of oneDNN 1.5, each with the flag that Linux shows for it.
_OLDEST_ISAS = {
    "sse41": "sse4_1",
    "avx": "avx",
    "avx2": "avx2",
    "avx512_core": "avx512bw",
    "avx512_core_vnni": "avx512_vnni",
    "avx512_core_bf16": "avx512_bf16",
}


def effective_isa(library: Library) -> str:
    if not library.has("get_effective_cpu_isa"):
        return _isa_of_oldest(os.environ.get("DNNL_MAX_CPU_ISA", "").lower())
    number = library.function("get_effective_cpu_isa")()
    name = library.function("cpu_isa2str")(number).decode().removeprefix("cpu_isa_")
    return str(ISA_ALIASES.get(name, name))


def _isa_of_oldest(cap: str) -> str:
    """The ISA in effect in oneDNN 1.5, which cannot tell: the CPU's best, up to `cap`."""
    flags: set[str] = set()
    with suppress(OSError):
        flags = set(Path("/proc/cpuinfo").read_text().split())
    usable = [isa for isa, flag in _OLDEST_ISAS.items() if flag in flags]
    return cap if cap in usable else usable[-1] if usable else "unknown"
