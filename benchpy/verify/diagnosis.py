"""Names the kind of a wrong result. Nothing here changes a verdict."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.isas import is_x86
from benchpy.model.records import replace
from benchpy.ref.storage import Array
from benchpy.verify.compare import OutputCheck
from benchpy.verify.loading import Loaded
from benchpy.verify.packing import regions_of
from benchpy.verify.unpromised import unpromised
from benchpy.verify.values import parts_of, transformed

_LOWER_PRECISIONS = {"tf32 or f16": 11, "bf16": 8}
Retrial = Callable[[], bool]


def diagnose(loaded: Loaded, check: OutputCheck, is_right_again: Retrial) -> Fault:
    """The fault behind a wrong output.

    `is_right_again` runs and judges the kernel on what `loaded.data` holds by then.
    """
    left_open = unpromised(loaded, check.name)
    return replace(_fault(loaded, check, is_right_again), unpromised=left_open)


def undiagnosed(loaded: Loaded, check: OutputCheck) -> Fault:
    """The fault of a wrong output, as far as it shows without running the kernel again."""
    fault = check.fault(FaultKind.NAN if check.nans else FaultKind.WRONG_RESULT)
    return replace(fault, unpromised=unpromised(loaded, check.name))


def _fault(loaded: Loaded, check: OutputCheck, is_right_again: Retrial) -> Fault:
    if check.nans:
        return check.fault(FaultKind.NAN)
    if source := _int8_source_without_vnni(loaded):
        is_signed = loaded.kernel.tensors[source].dtype == "s8"
        can_saturate = _can_saturate(loaded, source)
        if is_signed and _change(loaded, ["wei"], _even) and is_right_again():
            return check.fault(FaultKind.HALVED_WEIGHTS)
        if can_saturate:
            return check.fault(FaultKind.SATURATION)
    if evidence := _lost_precision(loaded, check, is_right_again):
        return check.fault(FaultKind.LOST_PRECISION, evidence)
    return check.fault(FaultKind.WRONG_RESULT)


def _int8_source_without_vnni(loaded: Loaded) -> str:
    """The operand that meets the weights, if both are the user's int8 and there is no VNNI."""
    if not is_x86(loaded.case.isa):  # the dot products of other CPUs add in 32 bits
        return ""
    tensors, impl = loaded.kernel.tensors, loaded.kernel.impl
    source = "src" if "src" in tensors else "diff_dst"
    if loaded.data.is_own or "ref" in impl or not {source, "wei"} <= tensors.keys():
        return ""
    # An implementation can be older than the ISA that is in effect.
    isa = impl if re.search("sse|avx", impl) else loaded.case.isa
    has_vnni = re.search("vnni|bf16|fp16|amx|avx10", isa)
    are_int8 = all(tensors[name].dtype in ("s8", "u8") for name in (source, "wei"))
    return source if are_int8 and not has_vnni else ""


def _can_saturate(loaded: Loaded, source: str) -> bool:
    """Whether two products can exceed 16 bits. Kernels add 128 to an s8 source first."""
    values = loaded.data.values
    shift = 128 if loaded.kernel.tensors[source].dtype == "s8" else 0
    largest = max(float(part.max()) for part in parts_of(values[source])) + shift
    return 2 * largest * max(float(np.abs(part).max()) for part in parts_of(values["wei"])) >= 2**15


def _lost_precision(loaded: Loaded, check: OutputCheck, is_right_again: Retrial) -> str:
    """The evidence that the output was computed in a lower precision. Empty if there is none."""
    rounded_to = _type_that_holds(loaded, check)  # before a retrial overwrites the output
    precisions = {} if loaded.data.tainted else _LOWER_PRECISIONS
    for precision, digits in precisions.items():
        finer = [
            name
            for name, tensor in loaded.kernel.tensors.items()
            if name in loaded.data.values and tensor.is_data and _is_finer(tensor.dtype, digits)
        ]
        changed = _change(loaded, finer, partial(_truncated, digits=digits))
        if changed and is_right_again():
            return f"it is right once {' and '.join(changed)} fit {precision}"
    return f"it is rounded to {rounded_to}" if rounded_to else ""


def _type_that_holds(loaded: Loaded, check: OutputCheck) -> str:
    """A lower precision that all of the output fits, and that explains its errors."""
    for precision, digits in reversed(_LOWER_PRECISIONS.items()):
        if _is_finer(check.dtype, digits) and check.worst_share <= 2.0 ** (1 - digits):
            regions = regions_of(loaded.kernel.layouts[check.name])
            parts = (loaded.read(check.name, region) for region in regions)
            if all((_truncated(got, digits) == got).all() for got in parts):
                return precision
    return ""


def _change(loaded: Loaded, names: Iterable[str], change: Callable[[Array], Array]) -> list[str]:
    """Changes these inputs, and names those that differ afterwards."""
    values, changed = loaded.data.values, []
    for name in names:
        if any(not np.array_equal(change(part), part) for part in parts_of(values[name])):
            values[name] = transformed(values[name], change)
            changed.append(name)
    return changed


def _is_finer(dtype: str, digits: int) -> bool:
    return not DTYPES[dtype].is_integer and DTYPES[dtype].digits > digits


def _even(values: Array) -> Array:
    return np.trunc(values / 2) * 2


def _truncated(values: Array, digits: int) -> Array:
    mask = np.uint32(2**32 - 2 ** (24 - digits))
    return (values.astype(np.float32).view(np.uint32) & mask).view(np.float32)
