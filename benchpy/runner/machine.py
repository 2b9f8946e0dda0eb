"""What this machine offers."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import psutil

_CGROUP_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text(), re.M) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def free_memory() -> int:
    """Bytes, within the container's limit."""
    free = psutil.virtual_memory().available
    for limit, usage_file, key in _cgroup_limits():
        usage = re.search(rf"^{key} (\d+)", usage_file.read_text(), re.M)
        free = min(free, limit - int(usage[1] if usage else 0))
    return free


@cache
def _cgroup_limits() -> list[tuple[int, Path, str]]:
    """Each limit that is below the machine's memory, with where its use is counted."""
    limits = []
    for limit_file, usage_file, key in _CGROUP_FILES:
        text = Path(limit_file).read_text().strip() if Path(limit_file).exists() else ""
        if text.isdigit() and int(text) < psutil.virtual_memory().total:
            limits.append((int(text), Path(usage_file), key))
    return limits
