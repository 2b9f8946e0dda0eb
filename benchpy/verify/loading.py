"""Puts a plan's inputs into buffers and binds them to its kernel."""

import numpy as np

from benchpy.model.errors import Skipped
from benchpy.model.fills import Computed
from benchpy.model.layout import Layout, layout_of_tag
from benchpy.model.operation import Role
from benchpy.model.shapes import Region
from benchpy.model.tensor_names import is_private
from benchpy.native.kernel import Kernel
from benchpy.native.registers import dirty_registers
from benchpy.ref.array_cache import RECENT
from benchpy.ref.storage import Array
from benchpy.verify.buffers import Allocator, Buffer
from benchpy.verify.case import Case, runs_forward_pass
from benchpy.verify.expectation import InputData
from benchpy.verify.input_data import input_data
from benchpy.verify.packing import POISON, Unpacker, geometry, pack
from benchpy.verify.values import Values, is_constant


class Loaded:
    """A kernel with its buffers."""

    def __init__(self, case: Case, kernel: Kernel, data: InputData, allocator: Allocator):
        self.case, self.kernel, self.data = case, kernel, data
        self.buffers: dict[str, Buffer] = {}
        for name, tensor in kernel.tensors.items():
            if not tensor.shares and not tensor.within:
                layout = kernel.layouts[name]
                buffer = allocator.allocate(name, layout.offset_bytes + layout.size)
                self.buffers[name] = buffer.behind(layout.offset_bytes)
        for name, tensor in kernel.tensors.items():
            if tensor.shares:
                if _placement(kernel.layouts[name]) != _placement(kernel.layouts[tensor.shares]):
                    raise Skipped(f"in-place needs one layout for {tensor.shares} and {name}")
                self.buffers[name] = self.buffers[tensor.shares]
            elif tensor.within:
                host, offset = tensor.within
                self.buffers[name] = self.buffers[host].part(offset, tensor.nbytes)
        self.store_inputs()
        self.bind(kernel)

    def bind(self, kernel: Kernel) -> None:
        """Makes `run` execute this kernel, which has the same layouts, on the buffers."""
        addresses = {name: buffer.address for name, buffer in self.buffers.items()}
        with self.case.in_library:
            self.execution = kernel.bind(self.case.owner, addresses)

    def store_inputs(self) -> None:
        for name, tensor in self.kernel.tensors.items():
            if tensor.role is not Role.OUT:
                self.store(name)

    def store(self, name: str) -> None:
        """Puts an input into its buffer, for the first time or again."""
        tensor, values = self.kernel.tensors[name], self.data.values[name]
        raw, layout = self.buffers[name].raw, self.kernel.layouts[name]
        if tensor.fill_dtype:
            layout = layout._replace(dtype=tensor.fill_dtype)
        if is_private(name):
            raw[:] = values[()]
        elif not geometry(layout).is_plain or (tensor.fill_dtype and tensor.role is Role.IN):
            self._store_through_library(name, layout, values)
        elif known := RECENT.get(key := (id(values), layout)):
            raw[:] = known[0]
        else:
            pack(raw, layout, values, self.case.cores)
            size = layout.size + values.nbytes
            if is_constant(values) and RECENT.is_worth_keeping(key, size):
                RECENT.keep(key, (raw.copy(), values), size)

    def _store_through_library(self, name: str, layout: Layout, values: Values) -> None:
        row_major = layout_of_tag(layout.dims, layout.dtype, "abx")
        plain = np.empty(row_major.size, np.uint8)
        pack(plain, row_major, values, self.case.cores)
        with self.case.in_library:
            self.kernel.convert(name, plain.ctypes.data, self.buffers[name].address)

    def run(self, register_garbage: int = POISON) -> None:
        with self.case.in_library:
            dirty_registers(self.case.isa, register_garbage)
            self.execution.run()

    def unpacker(self, name: str) -> Unpacker:
        return Unpacker(self.buffers[name].raw, self.kernel.layouts[name])

    def read(self, name: str, region: Region) -> Array:
        """The values that a buffer holds in a region, or with `()` all of them."""
        return self.unpacker(name).values(region)


def _placement(layout: Layout) -> tuple[object, ...]:
    """A key that is equal for layouts that put each element at the same byte."""
    moving = [s for s, size in zip(layout.strides, layout.padded_dims, strict=True) if size > 1]
    return layout.size, moving, layout.blocks, layout.offset


def load(case: Case, allocator: Allocator, is_timed: bool = False) -> Loaded:
    """Makes the inputs, after running the forward pass where a backward one needs its outputs."""
    tensors, data = case.plan.tensors, input_data(case, is_timed)
    if case.forward and runs_forward_pass(case.kernel):
        borrowed = [name for name, t in tensors.items() if t.fill is Computed.BY_FORWARD_PASS]
        with case.in_library:
            case.forward.create()
        forward = Loaded(case, case.forward, data, allocator)
        forward.run()
        data.values |= {name: forward.read(name, ()).copy() for name in borrowed}
        if "workspace" in case.kernel.tensors:
            data.values["workspace"] = forward.buffers["workspace"].raw
    return Loaded(case, case.kernel, data, allocator)
