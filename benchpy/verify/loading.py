"""Puts a plan's inputs into buffers and binds them to its kernel."""

from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchpy.model.errors import Skipped
from benchpy.model.fills import Computed
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.settings import Settings
from benchpy.native.kernel import Kernel
from benchpy.ref.storage import Array, round_to, working_type
from benchpy.verify.buffers import Allocator, Buffer
from benchpy.verify.fills import SMALL, generate
from benchpy.verify.packing import Unpacker, geometry, pack

PRIVATE = ("workspace", "scratchpad")  # only the library understands their contents
_MAX_IMAGES = 1024
# Packed bytes by the identity of a kept fill, which the entry holds on to.
_images: dict[tuple[int, Layout], tuple[Array, Array]] = {}


@dataclass(frozen=True)
class Case:
    """A plan whose kernels exist."""

    plan: Plan
    kernel: Kernel
    forward: Kernel | None
    settings: Settings
    owner: ExitStack
    in_library: AbstractContextManager[Any]  # surrounds library calls, to time them out


class Loaded:
    """A kernel with its buffers."""

    def __init__(self, case: Case, kernel: Kernel, data: dict[str, Array], allocator: Allocator):
        self.case, self.kernel, self.data = case, kernel, data
        self.buffers: dict[str, Buffer] = {}
        for name, tensor in kernel.tensors.items():
            if not tensor.shares:
                self.buffers[name] = allocator.allocate(name, kernel.layouts[name].size)
        for name, tensor in kernel.tensors.items():
            if tensor.shares:
                if kernel.layouts[name].size != kernel.layouts[tensor.shares].size:
                    raise Skipped(f"in-place needs one layout for {tensor.shares} and {name}")
                self.buffers[name] = self.buffers[tensor.shares]
        for name, tensor in kernel.tensors.items():
            if tensor.role is not Role.OUT:
                self.store(name)
        addresses = {name: buffer.address for name, buffer in self.buffers.items()}
        with case.in_library:
            self.execution = kernel.bind(case.owner, addresses)

    def store(self, name: str) -> None:
        """Puts an input into its buffer, for the first time or again."""
        tensor, values = self.kernel.tensors[name], self.data[name]
        raw, layout = self.buffers[name].raw, self.kernel.layouts[name]
        if tensor.fill_dtype:
            layout = layout._replace(dtype=tensor.fill_dtype)
        if name in PRIVATE:
            raw[:] = values
        elif not geometry(layout).is_plain:
            self._store_through_library(name, layout, values)
        elif image := _images.get((id(values), layout)):
            raw[:] = image[1]
        else:
            pack(raw, layout, values)
            if layout.size <= 4 * SMALL and values.size <= SMALL and not values.flags.writeable:
                if len(_images) >= _MAX_IMAGES:
                    _images.clear()
                _images[id(values), layout] = values, raw.copy()

    def _store_through_library(self, name: str, layout: Layout, values: Array) -> None:
        row_major = layout_of_tag(layout.dims, layout.dtype, "abx")
        plain = np.empty(row_major.size, np.uint8)
        pack(plain, row_major, values)
        with self.case.in_library:
            self.kernel.convert(name, plain.ctypes.data, self.buffers[name].address)

    def run(self) -> None:
        with self.case.in_library:
            self.execution.run()

    def unpacker(self, name: str) -> Unpacker:
        return Unpacker(self.buffers[name].raw, self.kernel.layouts[name])


def load(case: Case, allocator: Allocator) -> Loaded:
    """Makes the inputs, after running the forward pass where a backward one needs its outputs."""
    plan = case.plan
    tensors = {t.name: t for op in (plan.forward, plan.operation) if op for t in op.tensors}
    data = {
        tensor.name: generate(tensor, case.settings.seed)
        for op in (plan.forward, plan.operation)
        for tensor in (op.tensors if op else ())
        if tensor.role is not Role.OUT and not isinstance(tensor.fill, Computed)
    }
    if plan.derive:
        for name, values in plan.derive(as_inputs(case, data, tensors)).items():
            data[name] = round_to(np.asarray(values), tensors[name].dtype)
    borrowed = [name for name, t in tensors.items() if t.fill is Computed.BY_FORWARD_PASS]
    if case.forward and (borrowed or "workspace" in case.kernel.tensors):
        with case.in_library:
            case.forward.create()
        forward = Loaded(case, case.forward, data, allocator)
        forward.run()
        data |= {name: forward.unpacker(name).values().copy() for name in borrowed}
        if "workspace" in case.kernel.tensors:
            data["workspace"] = forward.buffers["workspace"].raw
    return Loaded(case, case.kernel, data, allocator)


def as_inputs(case: Case, data: dict[str, Array], tensors: dict[str, Tensor]) -> Inputs:
    """`data` as references take it."""
    inputs = Inputs()
    for name, values in data.items():
        if name not in PRIVATE:
            tensor = tensors[name]
            dtype = tensor.fill_dtype or tensor.dtype
            inputs[name] = (
                values if dtype == "s64" else values.astype(working_type(dtype), copy=False)
            )
    inputs.exact, inputs.impl, inputs.layouts = (
        case.plan.exact,
        case.kernel.impl,
        case.kernel.layouts,
    )
    return inputs
