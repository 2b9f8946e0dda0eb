"""--check=leaks: repeats a step, and watches the memory of the process."""

import gc
from collections.abc import Callable

import psutil

from benchpy.model.errors import FaultFound
from benchpy.model.fault import Fault, FaultKind
from benchpy.native.system import heap_in_use

# The first round only warms up. Pools and free lists fill in some rounds, but a leak grows in all.
_ROUNDS = (8, 8, 16, 32, 64, 256)
_LEAST_LEAK = 16  # bytes each time: less than malloc ever takes


def check_for_leak(phase: str, step: Callable[[], None]) -> None:
    """Raises `FaultFound` if each round of steps leaves more memory in use."""
    process, rates = psutil.Process(), []
    before = (0, 0)
    for position, steps in enumerate(_ROUNDS):
        for _ in range(steps):
            step()
        gc.collect()
        # Generated code is mapped, and does not come from the heap.
        after = heap_in_use(), process.memory_info().vms
        if position:
            heap_growth = (after[0] - before[0] + 2**31) % 2**32 - 2**31
            rates.append(max(heap_growth, after[1] - before[1]) // steps)
            if rates[-1] < _LEAST_LEAK:
                return
        before = after
    detail = f"about {min(rates):,} bytes each time, over {sum(_ROUNDS[1:])} times"
    raise FaultFound(Fault(FaultKind.LEAK, call=phase, detail=detail))
