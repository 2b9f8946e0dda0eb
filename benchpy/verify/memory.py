"""How much memory a problem takes, estimated from above."""

from math import prod

from benchpy.model.fills import Computed
from benchpy.model.operation import Role, Tensor
from benchpy.model.plan import Plan
from benchpy.model.settings import Settings
from benchpy.native.kernel import Kernel
from benchpy.verify.case import runs_forward_pass
from benchpy.verify.packing import geometry
from benchpy.verify.slices import largest_slice
from benchpy.verify.values import LARGEST_HELD

LARGEST_DUMP = 1 << 28  # elements of all tensors
# Bytes for each element, as `tests/verify/test_memory.py` checks them.
_IN_A_SLICE = 112  # the reference's arrays of f64, with their bounds, and the comparison's
_WHOLE = 32  # of a tensor that exists whole: derived, read from a file or dumped
_HELD = 48  # of a fill, while it is drawn and shaped
_FIXED = 128 << 20  # a convolution's patches, the slabs of packing, and the library's own objects


def least_bytes(plan: Plan) -> int:
    """What the tensors take in any layout, which is known before the library is asked."""
    return sum(t.nbytes for t in plan.operation.tensors if not t.shares and not t.within)


def is_small(plan: Plan, kernel: Kernel, memory: int) -> bool:
    """Whether a problem fits by far, which is much quicker to tell than `bytes_needed`."""
    elements = sum(map(prod, plan.shapes.values()))
    buffers = sum(layout.size + layout.offset_bytes for layout in kernel.layouts.values())
    return (
        not plan.forward
        and _FIXED + 5 * buffers + (_IN_A_SLICE + _WHOLE + _HELD) * elements < memory
    )


def bytes_needed(
    plan: Plan, main: Kernel, forward: Kernel | None, settings: Settings, checked: bool
) -> int:
    """The buffers, the making of the inputs and, if the problem is `checked`, its verification."""
    total, largest_copy = _FIXED, 0
    for kernel in (main, forward) if forward and runs_forward_pass(main) else (main,):
        for name, tensor in kernel.tensors.items():
            layout = kernel.layouts[name]
            if not tensor.shares and not tensor.within:
                total += layout.offset_bytes + layout.size
            if tensor.role is Role.IN and (tensor.fill_dtype or not geometry(layout).is_plain):
                largest_copy = max(largest_copy, 4 * tensor.nbytes)  # the library converts it
            elif checked and tensor.role is not Role.IN and name != "scratchpad":
                largest_copy = max(largest_copy, layout.size)  # to tell why two runs differ
    sizes = {name: prod(tensor.dims) for name, tensor in plan.tensors.items()}
    total += _HELD * sum(min(size, LARGEST_HELD) for size in sizes.values())
    is_dumped = checked and settings.dump and sum(sizes.values()) <= LARGEST_DUMP
    whole = (t for t in plan.tensors.values() if is_dumped or _exists_whole(plan, t, settings))
    total += _WHOLE * sum(sizes[tensor.name] for tensor in whole)
    if not (checked or plan.derives_by_slice or settings.fill == "special"):
        return total + largest_copy
    in_a_slice = largest_slice(plan.splits, plan.shapes)
    return total + max(largest_copy, _IN_A_SLICE * sum(in_a_slice.values()))


def _exists_whole(plan: Plan, tensor: Tensor, settings: Settings) -> bool:
    if tensor.role is Role.OUT:  # the sum of what the slices give
        return any(tensor.name not in split.axes for split in plan.splits)
    derives_from_all = plan.derive is not None and not plan.derives_by_slice
    is_derived = isinstance(tensor.fill, Computed) and plan.derive is not None
    return bool(settings.data) or derives_from_all or is_derived
