"""The instruction sets that oneDNN knows, on each architecture."""

import re
from collections.abc import Collection
from typing import NamedTuple


class _Isa(NamedTuple):
    since: tuple[int, int]  # the first version of oneDNN that has it
    extends: tuple[str, ...] = ()


# From oldest to newest.
_X86 = {
    "sse41": _Isa((1, 5)),
    "avx": _Isa((1, 5), ("sse41",)),
    "avx2": _Isa((1, 5), ("avx",)),
    "avx2_vnni": _Isa((1, 8), ("avx2",)),
    "avx2_vnni_2": _Isa((3, 0), ("avx2_vnni",)),
    "avx512_core": _Isa((1, 5), ("avx2",)),
    "avx512_core_vnni": _Isa((1, 5), ("avx512_core",)),
    "avx512_core_bf16": _Isa((1, 5), ("avx512_core_vnni",)),
    "avx512_core_fp16": _Isa((2, 7), ("avx512_core_bf16", "avx2_vnni")),
    "avx512_core_amx": _Isa((1, 6), ("avx512_core_fp16",)),
    "avx512_core_amx_fp16": _Isa((3, 0), ("avx512_core_amx",)),
    "avx10_2": _Isa((3, 9), ("avx512_core_fp16", "avx2_vnni_2")),
    "avx10_2_amx_2": _Isa((3, 9), ("avx10_2", "avx512_core_amx_fp16")),
    "avx10_2_ace": _Isa((3, 14), ("avx10_2",)),
}
_AARCH64 = {
    "asimd": _Isa((2, 1)),
    "sve_128": _Isa((2, 7), ("asimd",)),
    "sve_256": _Isa((2, 7), ("sve_128",)),
    "sve_512": _Isa((2, 1), ("sve_256",)),
    "sme": _Isa((3, 13), ("asimd",)),
}
_KNOWN = _X86 | _AARCH64
ISAS = tuple(_KNOWN)
ISA_ALIASES = {
    "avx10_1_512": "avx512_core_fp16",
    "avx10_1_512_amx": "avx512_core_amx",
    "avx10_1_512_amx_fp16": "avx512_core_amx_fp16",
    "avx10_2_512": "avx10_2",
    "avx10_2_512_amx_2": "avx10_2_amx_2",
    "advanced_simd": "asimd",
    "neon": "asimd",
}
# The types that only some x86 ISAs compute in. Each needs this ISA, or one that extends it.
_NEEDED_FOR_TYPE = {"bf16": "avx512_core", "f16": "avx512_core_fp16", "f8": "avx512_core_fp16"}
# The families that still grow. A name of these that benchpy lacks may be a newer library's.
NEWER_NAME = re.compile(r"(avx1[0-9]|amx_|apx|sve[2-9]_|sme[0-9_])[a-z0-9_]*")

# The library describes an ISA in words, which changed between versions. The first match counts.
_PHRASES = (
    (r"AVX ?10\.2.*ACE", "avx10_2_ace"),
    (r"AVX ?10\.2.*AMX", "avx10_2_amx_2"),
    (r"AVX ?10\.2", "avx10_2"),
    (r"AVX ?(10\.[3-9]|1[1-9])", None),
    (r"AMX with.*\bfloat16", "avx512_core_amx_fp16"),
    (r"AMX", "avx512_core_amx"),
    (r"AVX ?10\.1|AVX-512 with float16", "avx512_core_fp16"),
    (r"AVX-512.*bfloat16", "avx512_core_bf16"),
    (r"AVX-512.*Boost", "avx512_core_vnni"),
    (r"AVX512BW", "avx512_core"),
    (r"AVX2.*float16", "avx2_vnni_2"),
    (r"AVX2.*Boost", "avx2_vnni"),
    (r"AVX2", "avx2"),
    (r"AVX\)?$", "avx"),
    (r"SSE4\.[12]", "sse41"),
    (r"SVE \(128 bits", "sve_128"),
    (r"SVE \(256 bits", "sve_256"),
    (r"SVE \(512 bits", "sve_512"),
    (r"Advanced SIMD", "asimd"),
)


def isa_described_as(description: str) -> str:
    """The name that --isa takes, or the library's own words for an ISA that has none."""
    names = (name for phrase, name in _PHRASES if re.search(phrase, description))
    return next(names, None) or description


def is_x86(isa: str) -> bool:
    return re.match("sse|avx|amx|apx|Intel", isa) is not None


def is_aarch64(isa: str) -> bool:
    return re.match("asimd|sve|sme|AArch64", isa) is not None


def isas_of_architecture(isa: str) -> tuple[str, ...]:
    """The known ISAs of the architecture that `isa` belongs to, from oldest to newest."""
    if is_x86(isa):
        return tuple(_X86)
    return tuple(_AARCH64) if is_aarch64(isa) else ()


def is_in_version(isa: str, series: tuple[int, ...]) -> bool:
    return series >= _KNOWN[isa].since


def isas_under(ceiling: str) -> list[str]:
    """The ISAs that a known ceiling allows, from itself down to the oldest."""
    allowed = {ceiling}.union(*map(isas_under, _KNOWN[ceiling].extends))
    return [isa for isa in reversed(ISAS) if isa in allowed]


def lacking_type(isa: str, dtypes: Collection[str]) -> str | None:
    """A type among these that the ISA is known to lack. Both 8-bit floats count as `f8`."""
    if isa not in _X86:
        return None
    families = {dtype.partition("_")[0] for dtype in dtypes}
    for family, needed in _NEEDED_FOR_TYPE.items():
        if family in families and needed not in isas_under(isa):
            # That ISA has the 16-bit types in some forward primitives.
            return f"{family} for this operation" if isa == "avx2_vnni_2" else family
    return None


def types_promised_on(isa: str, version: tuple[int, ...]) -> set[str]:
    """The types that oneDNN's guide promises on this ISA, both forward and backward.

    Only f32 is certain on other architectures, and before oneDNN 2.6.
    """
    types = {"f32"}
    included = isas_under(isa) if isa in _X86 and version >= (2, 6) else []
    if "avx2" in included:
        types |= {"s32", "s8", "u8"}
    if "avx512_core" in included:
        types.add("bf16")
    if "avx512_core_fp16" in included and version >= (3,):
        types.add("f16")
    return types


def cap_spelling(isa: str, series: tuple[int, ...]) -> str:
    """The ISA as ONEDNN_MAX_CPU_ISA must name it. The library ignores any other spelling."""
    if isa == "asimd":
        return "advanced_simd"
    if isa in ("avx10_2", "avx10_2_amx_2") and series < (3, 12):
        return isa.replace("avx10_2", "avx10_2_512")
    return isa


def without_isa(impl: str) -> str:
    """An implementation's name, as it is on any ISA."""
    return re.sub(r":(sse|avx|asimd|sve)\w*", "", impl)
