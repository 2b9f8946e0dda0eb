"""Names the kind of a wrong result. Nothing here changes a verdict."""

import re
from collections.abc import Callable

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.fault import Fault, FaultKind
from benchpy.ref.storage import Array
from benchpy.verify.compare import OutputCheck
from benchpy.verify.loading import Loaded

_LOWER_PRECISIONS = {"tf32 or f16": 11, "bf16": 8}


def diagnose(loaded: Loaded, check: OutputCheck, is_right_again: Callable[[], bool]) -> Fault:
    """The fault behind a wrong output.

    `is_right_again` runs and judges the kernel on what `loaded.data` holds by then.
    """
    if check.nans:
        return check.fault(FaultKind.NAN)
    if _may_saturate(loaded):
        return check.fault(FaultKind.SATURATION)
    if evidence := _lost_precision(loaded, check, is_right_again):
        return check.fault(FaultKind.LOST_PRECISION, evidence)
    return check.fault(FaultKind.WRONG_RESULT)


def _may_saturate(loaded: Loaded) -> bool:
    tensors, impl = loaded.kernel.tensors, loaded.kernel.impl
    operands = [tensors[name] for name in ("src", "diff_dst", "wei") if name in tensors]
    if loaded.has_own_data or len(operands) < 2 or "ref" in impl:
        return False
    # An implementation can be older than the ISA that is in effect.
    isa = impl if re.search("sse|avx", impl) else loaded.case.isa
    has_vnni = re.search("vnni|bf16|fp16|amx|avx10", isa)
    return all(tensor.dtype in ("s8", "u8") for tensor in operands) and not has_vnni


def _lost_precision(loaded: Loaded, check: OutputCheck, is_right_again: Callable[[], bool]) -> str:
    got, original = loaded.unpacker(check.name).values().copy(), dict(loaded.data)
    for precision, digits in _LOWER_PRECISIONS.items():
        changed = {
            name: short
            for name, tensor in loaded.kernel.tensors.items()
            if name in original and tensor.is_data and _is_finer(tensor.dtype, digits)
            if not np.array_equal(short := _truncated(original[name], digits), original[name])
        }
        loaded.data |= changed
        if changed and is_right_again():
            return f"it is right once {' and '.join(changed)} fit {precision}"
    for precision, digits in reversed(_LOWER_PRECISIONS.items()):
        is_short = _is_finer(check.dtype, digits) and (_truncated(got, digits) == got).all()
        if is_short and check.worst_share <= 2.0 ** (1 - digits):
            return f"it is rounded to {precision}"
    return ""


def _is_finer(dtype: str, digits: int) -> bool:
    return not DTYPES[dtype].is_integer and DTYPES[dtype].digits > digits


def _truncated(values: Array, digits: int) -> Array:
    mask = np.uint32(2**32 - 2 ** (24 - digits))
    return (values.astype(np.float32).view(np.uint32) & mask).view(np.float32)
