"""Tensor names, and the DNNL_ARG_* number of each."""

import re
from functools import cache

from benchpy.native.constants import Constant, combined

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
    """The DNNL_ARG_* number of a tensor.

    Names compose with dots, as in `scales.dw.wei`, `scales.msrc1` and `post_op2.src1`.
    """
    first, dot, rest = name.partition(".")
    if dot:
        return combined([_prefix(first), argument_number(rest)])
    if numbered := re.fullmatch(r"msrc(\d+)", name):
        position = int(numbered[1])
        return Constant(MULTIPLE_SRC + position, f"(DNNL_ARG_MULTIPLE_SRC + {position})")
    return Constant(ARGUMENTS[name], _macro(name))


def _prefix(name: str) -> Constant:
    if numbered := re.fullmatch(r"post_op(\d+)", name):
        position = int(numbered[1])
        macro = f"DNNL_ARG_ATTR_MULTIPLE_POST_OP({position})"
        return Constant(POST_OP_BASE * (position + 1), macro)
    return Constant(PREFIXES[name], f"DNNL_ARG_ATTR_{name.replace('dw', 'post_op_dw').upper()}")


def _macro(name: str) -> str:
    name = re.sub(r"src(\d)", r"src_\1", name).replace("attention", "augru_attention")
    if name.startswith(("dropout", "rounding")):
        name = f"attr_{name}"
    return "DNNL_ARG_" + name.replace("wei", "weights").replace("bia", "bias").upper()
