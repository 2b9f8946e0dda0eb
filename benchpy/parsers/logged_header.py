"""What the first lines of a verbose log say about the library and the machine."""

import re

_FACT = re.compile(
    r"(?:oneDNN|DNNL|MKL-DNN) v(?P<version>\d+(?:\.\d+)*)"
    r"|cpu,runtime:\w+,nthr:(?P<threads>[1-9]\d{0,5})\b"
    r"|(?:cpu,isa:|Detected ISA is )(?P<isa>[\w ,./()-]+)"
)
# The library describes an ISA in words, which changed between versions. The first match counts.
_ISA_PHRASES = (
    (r"AVX ?10\.2.*AMX", "avx10_2_amx_2"),
    (r"AVX ?10\.2", "avx10_2"),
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
)


def header_facts(text: str) -> dict[str, str]:
    """The version, the threads or the ISA that an `info` line names."""
    if not (match := _FACT.search(" ".join(text.split()))):
        return {}
    facts = {key: value.strip() for key, value in match.groupdict().items() if value}
    if "isa" in facts:
        facts["isa"] = _isa_name(facts["isa"])
    return facts


def _isa_name(description: str) -> str:
    """The name that --isa takes, or the log's own words for an ISA that has none."""
    names = (name for phrase, name in _ISA_PHRASES if re.search(phrase, description))
    return next(names, description)
