"""--check=leaks: repeats a step, and watches the memory of the process."""

import gc
from collections.abc import Callable

from benchpy.model.errors import FaultFound
from benchpy.model.fault import Fault, FaultKind
from benchpy.native.system import heap_bytes
from benchpy.verify.leak_rule import LEAST_LEAK, ROUNDS, TRIES_OF_A_ROUND


def check_for_leak(phase: str, step: Callable[[], None]) -> None:
    """Repeats `step` in rounds, and raises `FaultFound` if each leaves more memory in use."""
    _growth(step, ROUNDS[0])
    rates = []
    for steps in ROUNDS[1:]:
        for _ in range(TRIES_OF_A_ROUND):
            growth = _growth(step, steps)
            if min(growth) >= 0 or max(growth) >= LEAST_LEAK * steps:
                break
        rates.append(max(growth) // steps)
        if rates[-1] < LEAST_LEAK:
            return
    detail = f"about {min(rates):,} bytes each time, over {sum(ROUNDS[1:])} times"
    raise FaultFound(Fault(FaultKind.LEAK, call=phase, detail=detail))


def _growth(step: Callable[[], None], steps: int) -> tuple[int, int]:
    """The bytes that the heap gains, and the other address space, where generated code is mapped.

    What malloc holds is no part of the second: it takes and returns that in large steps, whenever
    its free blocks happen to lie so.
    """
    import psutil  # slow to import

    process = psutil.Process()
    (in_use_before, held_before), mapped_before = heap_bytes(), process.memory_info().vms
    for _ in range(steps):
        step()
    gc.collect()
    (in_use, held), mapped = heap_bytes(), process.memory_info().vms
    return _change(in_use_before, in_use), mapped - mapped_before - _change(held_before, held)


def _change(before: int, after: int) -> int:
    """The difference of two counts that wrap at 32 bits."""
    return (after - before + 2**31) % 2**32 - 2**31
