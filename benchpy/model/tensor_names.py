"""The names that tensors can have. `native/arguments.py` gives each its number."""

import re

_WITH_GRADIENTS = (
    *("src", "src1", "src2", "dst", "wei", "bia", "scale", "shift", "attention"),
    *("src_layer", "src_iter", "src_iter_c", "dst_layer", "dst_iter", "dst_iter_c"),
    *("wei_layer", "wei_iter", "wei_peephole", "wei_projection"),
)
PLAIN_NAMES = (
    *_WITH_GRADIENTS,
    *(f"diff_{name}" for name in _WITH_GRADIENTS),
    *("mean", "variance", "acc", "offset", "rounding_seed"),
    *("dropout_mask", "dropout_probability", "dropout_seed", "dropout_offset"),
)
_PREFIX = r"(scales|zero_points|precomputed_reductions|dw|post_op\d+)\."


def is_tensor_name(name: str) -> bool:
    """Names compose with dots, as in `scales.dw.wei`, `scales.msrc1` and `post_op2.src1`."""
    last = re.sub(f"^({_PREFIX})*", "", name)
    return last in PLAIN_NAMES or re.fullmatch(r"msrc\d+", last) is not None


def is_private(name: str) -> bool:
    """Whether only the library understands a buffer. `workspace.t3` lies between partitions."""
    return name.startswith(("workspace", "scratchpad"))
