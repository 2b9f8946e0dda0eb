"""Asks a library which ISA it uses."""

import os
import platform
from collections.abc import Iterable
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
    if library.version < (1, 6):  # it cannot tell
        return _best_of_cpu(among=_OLDEST_ISAS)
    isa = _reported_isa(library)
    if isa == "AArch64" and library.version >= (3, 13):
        return "sme"  # the library prefers it, but has neither a number nor words for it
    # From 3.14, sse41 and avx mean reference code, and the library reports no ISA for them.
    if isa in ("Intel 64", "default") and platform.machine() == "x86_64":
        return _best_of_cpu(among=("sse41", "avx"))
    return isa


def _reported_isa(library: Library) -> str:
    if library.has("get_effective_cpu_isa"):
        number = library.function("get_effective_cpu_isa")()
        if platform.machine() in ("aarch64", "arm64"):
            return _AARCH64_ISAS.get(number, "AArch64")
        if library.has("cpu_isa2str"):
            name = library.function("cpu_isa2str")(number).decode().removeprefix("cpu_isa_")
            return str(ISA_ALIASES.get(name, name))
    if library.has(_DESCRIPTION):
        library.declare({_DESCRIPTION: Prototype("", "s")})
        return isa_described_as(library.function(_DESCRIPTION)().decode())
    return "unknown"


def _best_of_cpu(among: Iterable[str]) -> str:
    """The CPU's best of these ISAs, up to the cap."""
    cap = os.environ.get("DNNL_MAX_CPU_ISA", "").lower()
    flags: set[str] = set()
    with suppress(OSError):
        flags = set(Path("/proc/cpuinfo").read_text().split())
    usable = [isa for isa in among if _OLDEST_ISAS[isa] in flags]
    if cap in usable:
        return cap
    return usable[-1] if usable else "unknown"
