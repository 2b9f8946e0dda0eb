"""A primitive of oneDNN 1 or 2, which takes some of its inputs in another form than oneDNN 3."""

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from math import prod

from benchpy.model.errors import Unsupported
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.native.kernel import Execution
from benchpy.native.library import address_for
from benchpy.native.primitive import ImplFilter, Primitive
from benchpy.native.v2 import scales2
from benchpy.native.v2.api2 import Api2
from benchpy.native.v2.signatures2 import joins_scale_and_shift, with_layouts_chosen


@dataclass(frozen=True)
class _ExecutionWithSteps(Execution):
    """An execution with steps before and after each checked run. Timing leaves them out."""

    before: Sequence[Callable[[], object]] = ()
    after: Sequence[Callable[[], object]] = ()

    def run(self) -> None:
        for step in (*self.before, super().run, *self.after):
            step()


class Primitive2(Primitive):
    api: Api2

    def __init__(
        self,
        api: Api2,
        owner: ExitStack,
        operation: Operation,
        accepts: ImplFilter | None = None,
        hint: Primitive | None = None,
    ):
        super().__init__(api, owner, with_layouts_chosen(api.library, operation), accepts, hint)
        self._hint = hint.handle if hint else None
        self._scales: scales2.Values = {}

    def bind(self, owner: ExitStack, addresses: Mapping[str, int]) -> Execution:
        for name, tensor in self.tensors.items():
            # benchpy itself reads these for the old API, from the start of their buffers.
            is_read = name.startswith("scales.") or name.endswith(("scale", "shift"))
            has_scales = self._operation.attributes.scales
            if tensor.offset and (is_read or (name.endswith("bia") and has_scales)):
                self.api.library.require("3.0", f"an offset for {name}")
        self._adopt_scales(addresses)
        addresses = dict(addresses)
        for stage in scales2.stages(self._operation, self._scales):
            if stage.bias:
                addresses[stage.bias] = self._divided_bias(owner, stage, addresses[stage.bias])
        memories = {
            name: self.api.memory(owner, tensor, self._descriptors[name], addresses)
            for name, tensor in self.tensors.items()
            if not name.startswith("scales.") and not tensor.within
        }
        copies, flags = [], self._operation.arguments.get("flags") or ()
        if joins_scale_and_shift(self.api.library, self._operation.arguments):
            copies = self._join_scale_and_shift(owner, addresses, memories)
        elif "use_shift" in flags and "shift" not in memories:
            # A backward pass demands the shift, though its gradients do not depend on it.
            axis = -1 if self._operation.kind.startswith("layer") else 1
            shift = Tensor("shift", (self.tensors["src"].dims[axis],), "f32", "a")
            memories["shift"] = self._own_memory(owner, shift, b"")[0]
        execution = self._execution(self._primitive, memories)

        before, library = [], self.api.library
        if library.version < (2, 1):
            # Primitives then left padding alone: it was cleared when a memory got its buffer.
            before = [
                partial(library.call, "memory_set_data_handle", memory, addresses[name])
                for name, memory in memories.items()
                if name in self.tensors and self.tensors[name].role is Role.OUT
            ]
        after = [partial(ctypes.memmove, *copy) for copy in copies]
        return _ExecutionWithSteps(**vars(execution), before=before, after=after)

    def _adopt_scales(self, addresses: Mapping[str, int]) -> None:
        """Makes the primitive again with the values of its scales, which are part of it."""
        scales = {
            entry.arg: self._floats(f"scales.{entry.arg}", addresses[f"scales.{entry.arg}"])
            for entry in self._operation.attributes.scales
            if entry.value is None
        }
        if scales == self._scales:
            return
        self._scales = scales
        for handle in self.api.candidates(self._owner, self._operation, self._hint, scales):
            if self.api.impl(handle) == self.impl:
                self.handle = handle
                return self.create()
        raise Unsupported(f"{self.impl} does not take the values of these scales")

    def _floats(self, name: str, address: int) -> tuple[float, ...]:
        tensor = self.tensors[name]
        raw = ctypes.string_at(address, tensor.nbytes)
        if tensor.dtype == "bf16":
            raw = b"".join(b"\0\0" + raw[i : i + 2] for i in range(0, len(raw), 2))
        return struct.unpack(f"{prod(tensor.dims)}f", raw)

    def _divided_bias(self, owner: ExitStack, stage: scales2.Stage, address: int) -> int:
        tensor, layout = self.tensors[stage.bias], self.layouts[stage.bias]
        has_rows = prod(tensor.dims) > len(stage.bias_divisors) > 1
        if has_rows and layout.strides[-1] != 1:
            raise Unsupported("a transposed bias with scales by channel needs oneDNN 3")
        values = zip(self._floats(stage.bias, address), cycle(stage.bias_divisors))
        # A bf16 quotient is the upper half of the f32 one. The reference allows for what is lost.
        width = 2 if tensor.dtype == "bf16" else 4
        raw = b"".join(struct.pack("f", bias / divisor)[-width:] for bias, divisor in values)
        return _buffer(owner, raw, layout.size)

    def _join_scale_and_shift(
        self, owner: ExitStack, addresses: Mapping[str, int], memories: dict[str, int]
    ) -> list[tuple[int, int, int]]:
        """Puts scale and shift into one memory. Returns the copies that hand the gradients back."""
        copies = []
        for prefix in ("", "diff_"):
            rows = [f"{prefix}scale", f"{prefix}shift"]
            if not (scale := self.tensors.get(rows[0])):
                continue
            size = scale.nbytes
            present = [row for row in rows if memories.pop(row, None)]
            raw = b"".join(ctypes.string_at(addresses[row], size) for row in present)
            joined = Tensor(f"{prefix}scale_shift", (2, prod(scale.dims)), "f32", "ab")
            memories[joined.name], address = self._own_memory(owner, joined, raw)
            if scale.role is not Role.IN:
                copies += [(addresses[r], address + i * size, size) for i, r in enumerate(present)]
        return copies

    def _own_memory(self, owner: ExitStack, tensor: Tensor, contents: bytes) -> tuple[int, int]:
        """A memory object for a tensor that only the old API has, and its address."""
        address = _buffer(owner, contents, tensor.nbytes)
        descriptor = self.api.descriptor(owner, tensor)
        return self.api.memory(owner, tensor, descriptor, {tensor.name: address}), address


def _buffer(owner: ExitStack, contents: bytes, size: int) -> int:
    """The address of a zero-padded copy, which lives as long as `owner`."""
    return address_for(owner, ctypes.create_string_buffer(contents, size))
