"""--check=leaks: repeats a step, and watches the memory of the process."""

import gc
from collections.abc import Callable

from benchpy.model.errors import FaultFound
from benchpy.model.fault import Fault, FaultKind
from benchpy.native.system import heap_in_use

# The first round only warms up. Pools and free lists fill in some rounds, but a leak grows in all.
_ROUNDS = (8, 8, 16, 32, 64, 256)
_LEAST_LEAK = 16  # bytes each time: less than malloc ever takes
_TRIES_OF_A_ROUND = 4


def check_for_leak(phase: str, step: Callable[[], None]) -> None:
    """Repeats `step` in rounds, and raises `FaultFound` if each leaves more memory in use."""
    _growth(step, _ROUNDS[0])
    rates = []
    for steps in _ROUNDS[1:]:
        for _ in range(_TRIES_OF_A_ROUND):
            growth = _growth(step, steps)
            # One arena that Python or malloc gives back would hide hundreds of leaked pages.
            if min(growth) >= 0 or max(growth) >= _LEAST_LEAK * steps:
                break
        rates.append(max(growth) // steps)
        if rates[-1] < _LEAST_LEAK:
            return
    detail = f"about {min(rates):,} bytes each time, over {sum(_ROUNDS[1:])} times"
    raise FaultFound(Fault(FaultKind.LEAK, call=phase, detail=detail))


def _growth(step: Callable[[], None], steps: int) -> tuple[int, int]:
    """The bytes that the heap gains, and the address space, in which generated code is mapped."""
    import psutil  # slow to import

    process = psutil.Process()
    heap, mapped = heap_in_use(), process.memory_info().vms
    for _ in range(steps):
        step()
    gc.collect()
    heap_growth = (heap_in_use() - heap + 2**31) % 2**32 - 2**31  # the count wraps at 32 bits
    return heap_growth, process.memory_info().vms - mapped
