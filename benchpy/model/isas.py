"""The instruction sets that oneDNN knows."""

# From oldest to newest, named as in ONEDNN_MAX_CPU_ISA.
ISAS = (
    *("sse41", "avx", "avx2", "avx2_vnni", "avx2_vnni_2"),
    *("avx512_core", "avx512_core_vnni", "avx512_core_bf16", "avx512_core_fp16"),
    *("avx512_core_amx", "avx512_core_amx_fp16", "avx10_2", "avx10_2_amx_2"),
)
ISA_ALIASES = {
    "avx10_1_512": "avx512_core_fp16",
    "avx10_1_512_amx": "avx512_core_amx",
    "avx10_1_512_amx_fp16": "avx512_core_amx_fp16",
    "avx10_2_512": "avx10_2",
    "avx10_2_512_amx_2": "avx10_2_amx_2",
}
