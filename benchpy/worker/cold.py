"""--cold-cache: each timed execution gets copies of its tensors that no cache holds."""

import mmap
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count, pairwise, product
from math import gcd

import numpy as np

from benchpy.machine.caches import cache_bytes, is_weights
from benchpy.model.outcome import ColdCopies
from benchpy.model.settings import Mode
from benchpy.native.kernel import Execution
from benchpy.native.system import address_of
from benchpy.verify.buffers import Spread
from benchpy.verify.loading import Loaded

_LINE = 64
_LARGE_COPY = 16 << 20  # one of several huge pages, which can lie on different NUMA nodes


@dataclass(frozen=True, kw_only=True)
class Rotation(Execution):
    """An execution whose timed calls come from `calls`, each good until the next is taken."""

    calls: Iterator[Callable[[], int]]


def make_cold(
    loaded: Loaded, check_memory: Callable[[int], None], spread: Spread = lambda _: None
) -> ColdCopies | None:
    """Gives `loaded` a `Rotation` if its settings ask for one. Returns what that holds."""
    settings = loaded.case.settings
    wanted, tensors = settings.cold_cache, loaded.kernel.tensors
    if wanted.tensors == "none" or settings.mode is Mode.TIME_ONCE:
        return None

    def is_cold(name: str) -> bool:
        return name != "scratchpad" if wanted.tensors == "all" else is_weights(tensors[name])

    cold = {
        name: buffer.with_what_is_before()
        for name, buffer in loaded.buffers.items()
        if is_cold(name) and len(buffer.raw)
    }
    if not cold:
        return ColdCopies((), 0)
    offsets, stride = {}, 0  # by address, since in-place tensors share a buffer
    for buffer in cold.values():
        if buffer.address not in offsets:
            offsets[buffer.address] = stride
            stride += -(-len(buffer.raw) // _LINE) * _LINE
    # Between two uses of a copy, twice the caches' size passes through them.
    copies = -(-(2 * cache_bytes() + wanted.tlb_bytes) // stride) + 1
    if settings.mem_check:
        check_memory(copies * stride + sum(len(b.raw) for b in loaded.buffers.values()))
    region = _map(copies * stride, huge_pages=not wanted.tlb_bytes)
    arena = np.frombuffer(region, np.uint8).reshape(copies, stride)
    if stride < _LARGE_COPY:
        spread(arena.ravel().data)
    else:
        for copy, (start, end) in product(arena, pairwise([*offsets.values(), stride])):
            spread(copy[start:end].data)
    for buffer in cold.values():
        offset = offsets[buffer.address]
        arena[:, offset : offset + len(buffer.raw)] = buffer.raw
    np.ones(cache_bytes() // 4, np.uint64).sum()  # pushes out what was just written
    calls = _calls(loaded, region, {n: offsets[b.address] for n, b in cold.items()}, stride)
    loaded.case.owner.callback(calls.close)
    warm = loaded.execution
    loaded.execution = Rotation(warm.call, warm.check, warm.idle_call, calls=calls)
    return ColdCopies(tuple(cold), copies)


def _map(size: int, huge_pages: bool) -> mmap.mmap:
    """Maps memory. It has huge pages, as warm tensors do, unless the TLB is to miss too."""
    region = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # a system without huge pages
        region.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
    return region


def scattered(copies: int) -> Iterator[int]:
    """Every copy in turn, for ever, in long steps so that no prefetcher fetches the next."""
    step = next(n for n in count(int(copies * 0.618) or 1) if gcd(n, copies) == 1)
    return (turn * step % copies for turn in count())


def _calls(
    loaded: Loaded, region: mmap.mmap, offsets: dict[str, int], stride: int
) -> Generator[Callable[[], int], None, None]:
    """Yields a call for each copy, bound only in its turn, since small tensors have millions."""
    warm = {name: buffer.address for name, buffer in loaded.buffers.items()}
    for copy in scattered(len(region) // stride):
        base = address_of(region) + copy * stride
        with ExitStack() as owner:
            addresses = warm | {name: base + offset for name, offset in offsets.items()}
            yield loaded.kernel.bind(owner, addresses).call
