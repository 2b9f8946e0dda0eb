"""Tensor names, and the DNNL_ARG_* number of each."""

import re
from functools import cache

_FORWARD = {
    **dict.fromkeys(("src", "src_layer"), 1),
    **dict.fromkeys(("src1", "src_iter"), 2),
    **dict.fromkeys(("src2", "src_iter_c"), 3),
    "attention": 4,
    **dict.fromkeys(("dst", "dst_layer"), 17),
    "dst_iter": 18,
    "dst_iter_c": 19,
    **dict.fromkeys(("wei", "wei_layer"), 33),
    "wei_iter": 34,
    "wei_peephole": 35,
    "wei_projection": 36,
    "bia": 41,
}
ARGUMENTS = {
    **_FORWARD,
    **{f"diff_{name}": number + 128 for name, number in _FORWARD.items()},
    "mean": 49,
    "variance": 50,
    "scale": 51,
    "shift": 52,
    "diff_scale": 255,
    "diff_shift": 256,
    "workspace": 64,
    "scratchpad": 80,
    "dropout_offset": 507,
    "rounding_seed": 508,
    "dropout_mask": 509,
    "dropout_probability": 510,
    "dropout_seed": 511,
}
PREFIXES = {"precomputed_reductions": 512, "scales": 4096, "zero_points": 8192, "dw": 16384}
MULTIPLE_SRC = 1024
POST_OP_BASE = 32768


@cache
def argument_number(name: str) -> int:
    """Names compose with dots, as in `scales.dw.wei`, `scales.msrc1` and `post_op2.src1`."""
    prefix, dot, rest = name.partition(".")
    numbered = re.fullmatch(r"(msrc|post_op)(\d+)", prefix)
    if not dot:
        return MULTIPLE_SRC + int(numbered[2]) if numbered else ARGUMENTS[name]
    flag = POST_OP_BASE * (int(numbered[2]) + 1) if numbered else PREFIXES[prefix]
    return flag | argument_number(rest)
