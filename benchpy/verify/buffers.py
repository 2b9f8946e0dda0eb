"""Memory for tensors: guarded for verification, aligned for timing."""

import mmap
from collections.abc import Callable
from copy import copy
from typing import Protocol

import numpy as np

from benchpy.native.system import address_of, forbid_access
from benchpy.ref.storage import Array

_GUARD = 1 << 20  # inaccessible bytes on either side
_CANARY = bytes((0xA5 + 37 * i) % 256 for i in range(1024))
_BEFORE = 0x45  # a finite number in every type
_HUGE_PAGE = 2 << 20
_KEPT_BYTES = 384 << 20  # mappings are reused, since fresh pages are slow, up to this total


class Buffer:
    """`size` bytes at `offset` in a mapping."""

    def __init__(self, name: str, region: mmap.mmap, base: int, offset: int, size: int):
        self.name, self.address = name, base + offset
        self.raw: Array = np.frombuffer(region, np.uint8, size, offset)
        self.before = self.raw[:0]  # for a sub-memory, the bytes from `address` up to `raw`
        self._region, self._offset = region, offset
        self._end_canary: slice | None = None

    def behind(self, count: int) -> "Buffer":
        """The buffer of a sub-memory that starts `count` bytes in, behind garbage."""
        if not count:
            return self
        inner = copy(self)
        inner.before, inner.raw = self.raw[:count], self.raw[count:]
        inner.before.fill(_BEFORE)
        return inner

    def with_what_is_before(self) -> "Buffer":
        whole, size = copy(self), len(self.before) + len(self.raw)
        if len(self.before):
            whole.raw = np.frombuffer(self._region, np.uint8, size, self._offset)
        return whole

    def part(self, offset: int, size: int) -> "Buffer":
        """Some of the same bytes, behind the same guards."""
        part = copy(self)
        part.address, part.raw = self.address + offset, self.raw[offset : offset + size]
        return part

    def set_canary(self) -> None:
        self._region[self._offset - len(_CANARY) : self._offset] = _CANARY

    def set_end_canary(self) -> None:
        end = self._offset + len(self.raw)
        self._end_canary = slice(end, end + len(_CANARY))
        self._region[self._end_canary] = _CANARY

    def overrun(self) -> int:
        """How many bytes past the end the nearest stray write lies, or 0, as with a guard page."""
        if not self._end_canary or (found := self._region[self._end_canary]) == _CANARY:
            return 0
        return next(i for i in range(len(_CANARY)) if found[i] != _CANARY[i]) + 1

    def underrun(self) -> int:
        """How many bytes before the start the nearest stray write lies, or 0."""
        if len(self.before) and not self.before.min() == self.before.max() == _BEFORE:
            return 1 + int(np.argmax(self.before[::-1] != _BEFORE))
        found = self._region[self._offset - len(_CANARY) : self._offset]
        if found == _CANARY:
            return 0
        distance = next(i for i in range(1, len(_CANARY) + 1) if found[-i] != _CANARY[-i])
        return len(self.before) + distance


class Allocator(Protocol):
    def allocate(self, name: str, size: int) -> Buffer: ...


def _map(size: int) -> mmap.mmap:
    region = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    if size >= 2 * _HUGE_PAGE + 2 * _GUARD and hasattr(mmap, "MADV_HUGEPAGE"):
        try:
            region.madvise(mmap.MADV_HUGEPAGE)
        except OSError:  # a kernel without huge pages
            return region
    return region


# Touches fresh memory first, which decides the NUMA nodes that hold it.
Spread = Callable[[memoryview], None]


class AlignedAllocator:
    def __init__(self, spread: Spread = lambda _: None):
        self._spread = spread

    def allocate(self, name: str, size: int) -> Buffer:
        region = _map(size + _HUGE_PAGE)
        base = address_of(region)
        buffer = Buffer(name, region, base, -base % _HUGE_PAGE, size)
        self._spread(buffer.raw.data)
        return buffer


class GuardedAllocator:
    """Gives buffers that each end at an inaccessible page, and follow a canary."""

    def __init__(self) -> None:
        self._regions: list[tuple[mmap.mmap, int]] = []
        self._live: list[Buffer] = []
        self._has_guard_pages = True

    def use_guard_pages(self, wanted: bool) -> None:
        """Turns guard pages on or off. Without them a canary notices writes, but no reads."""
        if wanted != self._has_guard_pages:
            assert not self._live
            self._has_guard_pages, self._regions = wanted, []

    def allocate(self, name: str, size: int) -> Buffer:
        slot, needed = len(self._live), size + len(_CANARY) + 2 * _GUARD
        if slot == len(self._regions) or len(self._regions[slot][0]) < needed:
            self._regions[slot : slot + 1] = [self._guarded_region(needed)]
        region, base = self._regions[slot]
        buffer = Buffer(name, region, base, len(region) - _GUARD - size, size)
        buffer.set_canary()
        if not self._has_guard_pages:
            buffer.set_end_canary()
        self._live.append(buffer)
        return buffer

    def _guarded_region(self, size: int) -> tuple[mmap.mmap, int]:
        region = _map(-(-size // (1 << 16)) << 16)
        base = address_of(region)
        if self._has_guard_pages:
            forbid_access(base, _GUARD)
            forbid_access(base + len(region) - _GUARD, _GUARD)
        return region, base

    @property
    def buffers(self) -> list[Buffer]:
        return self._live

    def release(self) -> None:
        """Ends the life of all buffers."""
        self._live = []
        if sum(len(region) - 2 * _GUARD for region, _ in self._regions) > _KEPT_BYTES:
            self._regions = []

    def explain(self, address: int | None, access: str) -> str:
        """Names the buffer beside which a fault occurred, if there is one."""
        if address is None:
            return "access at a wild or misaligned address"
        for buffer, (region, base) in zip(self._live, self._regions, strict=False):
            if base <= address < buffer.address:
                return (
                    f"{access} {buffer.address - address} bytes before the start of {buffer.name}"
                )
            if base <= address < base + len(region):
                offset = address - buffer.address
                return (
                    f"{access} past the end of {buffer.name} (byte {offset} of {len(buffer.raw)})"
                )
        return f"{access} at the invalid address {address:#x}"
