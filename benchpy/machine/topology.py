"""Which CPUs share a core or a NUMA node. Where Linux does not tell, none do."""

import os
from contextlib import suppress
from pathlib import Path

SYSTEM = Path("/sys/devices/system")


def allowed_cpus() -> set[int]:
    """The CPUs on which the calling thread may run."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def cores() -> list[list[int]]:
    """The allowed CPUs, grouped by the core whose hardware threads they are."""
    allowed = allowed_cpus()
    found: list[list[int]] = []
    while allowed:
        first = min(allowed)
        siblings = _cpus_in(SYSTEM / f"cpu/cpu{first}/topology/thread_siblings_list")
        found.append(sorted({first} | (siblings & allowed)))
        allowed = allowed - {first} - siblings
    return found


def cpus_one_per_core_first() -> list[int]:
    """The allowed CPUs, in an order that comes back to a core only after all the others."""
    ranked = ((rank, cpu) for core in cores() for rank, cpu in enumerate(core))
    return [cpu for _, cpu in sorted(ranked)]


def numa_nodes() -> list[set[int]]:
    """The CPUs of each node that has any."""
    nodes = (_cpus_in(path) for path in SYSTEM.glob("node/node[0-9]*/cpulist"))
    return sorted(filter(None, nodes), key=min)


def _cpus_in(path: Path) -> set[int]:
    """Reads a list such as `0-3,8`."""
    cpus: set[int] = set()
    with suppress(OSError):
        for part in path.read_text().replace(",", " ").split():
            first, _, last = part.partition("-")
            cpus.update(range(int(first), int(last or first) + 1))
    return cpus
