"""What this machine offers."""

import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from benchpy.machine import cgroups
from benchpy.machine.topology import allowed_cpus


def usable_cores() -> int:
    """How many threads can run all the time. A quota is rounded down, lest they be throttled."""
    return max(1, int(min([len(allowed_cpus()), *cgroups.cpu_quotas()])))


@cache
def cpu_name() -> str:
    with suppress(OSError):  # only Linux has this file
        if name := cpu_named_in(Path("/proc/cpuinfo").read_text()):
            return name
    return platform.processor() or platform.machine()


def cpu_named_in(cpuinfo: str) -> str:
    """The CPU's name in the text of /proc/cpuinfo.

    Linux gives an Arm CPU no name, but only the numbers of its maker and its design.
    """
    if model := re.search(r"^model name\s*: (.*)", cpuinfo, re.M):
        return model[1]
    numbers = re.search(r"^CPU implementer\s*: (\w+).*?^CPU part\s*: (\w+)", cpuinfo, re.M | re.S)
    return f"Arm CPU {numbers[2]} of maker {numbers[1]}" if numbers else ""


def free_memory() -> int:
    """The bytes that are free, within the limits of a container, a batch job or a service."""
    import psutil  # slow to import

    return min([psutil.virtual_memory().available, *cgroups.memory_left()])
