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
from benchpy.native.habits import habits_of
from benchpy.native.kernel import Kernel
from benchpy.native.registers import dirty_registers
from benchpy.ref.storage import Array, round_to, working_type
from benchpy.verify.buffers import Allocator, Buffer
from benchpy.verify.fills import SMALL, generate
from benchpy.verify.packing import POISON, Unpacker, geometry, pack
from benchpy.verify.real_data import given_values, refilled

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
    problem: str
    isa: str


class Loaded:
    """A kernel with its buffers."""

    def __init__(
        self,
        case: Case,
        kernel: Kernel,
        data: dict[str, Array],
        allocator: Allocator,
        has_own_data: bool,
    ):
        self.case, self.kernel, self.data = case, kernel, data
        self.has_own_data = has_own_data  # the driver's fills, not the user's
        self.buffers: dict[str, Buffer] = {}
        for name, tensor in kernel.tensors.items():
            if not tensor.shares and not tensor.within:
                self.buffers[name] = allocator.allocate(name, kernel.layouts[name].size)
        for name, tensor in kernel.tensors.items():
            if tensor.shares:
                if _placement(kernel.layouts[name]) != _placement(kernel.layouts[tensor.shares]):
                    raise Skipped(f"in-place needs one layout for {tensor.shares} and {name}")
                self.buffers[name] = self.buffers[tensor.shares]
            elif tensor.within:
                host, offset = tensor.within
                self.buffers[name] = self.buffers[host].part(offset, tensor.nbytes)
        self.store_inputs()
        addresses = {name: buffer.address for name, buffer in self.buffers.items()}
        with case.in_library:
            self.execution = kernel.bind(case.owner, addresses)

    def store_inputs(self) -> None:
        for name, tensor in self.kernel.tensors.items():
            if tensor.role is not Role.OUT:
                self.store(name)

    def store(self, name: str) -> None:
        """Puts an input into its buffer, for the first time or again."""
        tensor, values = self.kernel.tensors[name], self.data[name]
        raw, layout = self.buffers[name].raw, self.kernel.layouts[name]
        if tensor.fill_dtype:
            layout = layout._replace(dtype=tensor.fill_dtype)
        if name in PRIVATE:
            raw[:] = values
        elif not geometry(layout).is_plain or (tensor.fill_dtype and tensor.role is Role.IN):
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

    def run(self, register_garbage: int = POISON) -> None:
        with self.case.in_library:
            dirty_registers(self.case.isa, register_garbage)
            self.execution.run()

    def unpacker(self, name: str) -> Unpacker:
        return Unpacker(self.buffers[name].raw, self.kernel.layouts[name])


def _placement(layout: Layout) -> tuple[object, ...]:
    """Equal for layouts that put each element at the same byte."""
    moving = [s for s, size in zip(layout.strides, layout.padded_dims, strict=True) if size > 1]
    return layout.size, moving, layout.blocks


def load(case: Case, allocator: Allocator) -> Loaded:
    """Makes the inputs, after running the forward pass where a backward one needs its outputs."""
    tensors, (data, is_own) = case.plan.tensors, _input_data(case)
    borrowed = [name for name, t in tensors.items() if t.fill is Computed.BY_FORWARD_PASS]
    if case.forward and (borrowed or "workspace" in case.kernel.tensors):
        with case.in_library:
            case.forward.create()
        forward = Loaded(case, case.forward, data, allocator, is_own)
        forward.run()
        data |= {name: forward.unpacker(name).values().copy() for name in borrowed}
        if "workspace" in case.kernel.tensors:
            data["workspace"] = forward.buffers["workspace"].raw
    return Loaded(case, case.kernel, data, allocator, is_own)


def _input_data(case: Case) -> tuple[dict[str, Array], bool]:
    """The values by name, and whether all are what the driver chose, as those of a dump may be."""
    plan, settings = case.plan, case.settings
    data, is_own = {}, settings.fill == "default"

    def add(tensor: Tensor, values: Array) -> None:
        nonlocal is_own
        given = given_values(settings.data, tensor) if settings.data else None
        is_own &= given is None or np.array_equal(given, values, equal_nan=True)
        data[tensor.name] = values if given is None else given

    for tensor in plan.tensors.values():
        if tensor.role is not Role.OUT and not isinstance(tensor.fill, Computed):
            add(tensor, generate(tensor, refilled(tensor, settings.fill), settings.seed))
    if plan.derive:
        for name, values in plan.derive(as_inputs(case, data, is_own)).items():
            tensor = plan.tensors[name]
            add(tensor, round_to(np.asarray(values), tensor.fill_dtype or tensor.dtype))
    return data, is_own


def as_inputs(case: Case, data: dict[str, Array], is_own: bool) -> Inputs:
    """`data` as references take it."""
    inputs = Inputs()
    for name, values in data.items():
        if name not in PRIVATE:
            tensor = case.plan.tensors[name]
            dtype = tensor.fill_dtype or tensor.dtype
            wanted = values.dtype if dtype == "s64" else working_type(dtype)
            inputs[name] = values.astype(wanted, copy=False)
    inputs.exact = case.plan.exact and is_own
    inputs.impl, inputs.layouts = case.kernel.impl, case.kernel.layouts
    inputs.habits = habits_of(case.kernel.version)
    return inputs
