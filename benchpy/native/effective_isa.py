"""Asks a library which ISA it uses."""

import os
import platform
from contextlib import suppress
from pathlib import Path

from benchpy.model.isas import ISA_ALIASES, isa_described_as
from benchpy.native.library import Library, Prototype

# The ISA in words, for the verbose log. It remains where a linker dropped the public functions.
_DESCRIPTION = "_ZN4dnnl4impl3cpu8platform12get_isa_infoEv"
# On AArch64 the library reuses the numbers of x86, and `cpu_isa2str` gives them x86's names.
_AARCH64_ISAS = {0x1: "asimd", 0x3: "sve_128", 0x7: "sve_256", 0x1F: "sve_512", 0x27: "sve_512"}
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
    if library.has("get_effective_cpu_isa"):
        number = library.function("get_effective_cpu_isa")()
        if platform.machine() in ("aarch64", "arm64"):
            return _sme_if_unnamed(library, _AARCH64_ISAS.get(number, "AArch64"))
        if library.has("cpu_isa2str"):
            name = library.function("cpu_isa2str")(number).decode().removeprefix("cpu_isa_")
            return str(ISA_ALIASES.get(name, name))
    if library.has(_DESCRIPTION):
        library.declare({_DESCRIPTION: Prototype("", "s")})
        return _sme_if_unnamed(library, isa_described_as(library.function(_DESCRIPTION)().decode()))
    if library.version < (1, 6):
        return _isa_of_oldest(os.environ.get("DNNL_MAX_CPU_ISA", "").lower())
    return "unknown"


def _sme_if_unnamed(library: Library, isa: str) -> str:
    """From 3.13 the library prefers SME, but has neither a number nor words for it."""
    return "sme" if isa == "AArch64" and library.version >= (3, 13) else isa


def _isa_of_oldest(cap: str) -> str:
    """The ISA in effect in oneDNN 1.5, which cannot tell: the CPU's best, up to `cap`."""
    flags: set[str] = set()
    with suppress(OSError):
        flags = set(Path("/proc/cpuinfo").read_text().split())
    usable = [isa for isa, flag in _OLDEST_ISAS.items() if flag in flags]
    return cap if cap in usable else usable[-1] if usable else "unknown"
