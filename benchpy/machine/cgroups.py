"""The limits that Linux's control groups, of version 1 or 2, put on this process."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

OWN_PROCESS = Path("/proc/self")


def cpu_quotas() -> Iterator[float]:
    """Yields how many CPUs each group that has a quota may keep busy."""
    for folder in _folders("cpu"):
        words = _text(folder / "cpu.max").split() or [
            _text(folder / "cpu.cfs_quota_us"),
            _text(folder / "cpu.cfs_period_us"),
        ]
        if all(word.isdigit() for word in words):  # `max` and -1 mean no quota
            yield int(words[0]) / int(words[1])


def memory_left() -> Iterator[int]:
    """Yields the bytes that are left under each limit on memory."""
    for folder in _folders("memory"):
        stat = dict(re.findall(r"^(\w+) (\d+)$", _text(folder / "memory.stat"), re.M))
        # Cached files are given up on demand, so they do not count. Version 1 has `shmem` too,
        # for the group alone, and its totals include that.
        keys = ("total_rss", "total_shmem") if "total_rss" in stat else ("anon", "shmem")
        used = sum(int(stat.get(key, 0)) for key in keys)
        # Beyond `memory.high` a process is all but halted.
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits = [_text(folder / name) for name in names]
        limits.append(stat.get("hierarchical_memory_limit", ""))  # of groups above the mount too
        yield from (max(int(limit) - used, 0) for limit in limits if limit.isdigit())


def _folders(controller: str) -> list[Path]:
    """The process's own group and all above it that can be seen, since each one's limits hold."""
    return _folders_of(OWN_PROCESS, _text(OWN_PROCESS / "cgroup"), controller)


@lru_cache
def _folders_of(process: Path, membership: str, controller: str) -> list[Path]:
    """Searches the mounts, which is slow, only when the process has moved to another group."""
    folders = []
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(path)
        for top, mount_point in _mounts(process, controller if controllers else None):
            if group.is_relative_to(top) and ".." not in group.parts:
                below = group.relative_to(top)
                folders += [mount_point / each for each in (below, *below.parents)]
    return folders


def _mounts(process: Path, controller: str | None) -> Iterator[tuple[str, Path]]:
    """The topmost group and the folder of each mount: a controller's, or else version 2's."""
    for line in _text(process / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split(" ")
        if controller:
            is_wanted = kind == "cgroup" and controller in options.split(",")
        else:
            is_wanted = kind == "cgroup2"
        if is_wanted:
            top, mount_point = map(_unescaped, mount.split(" ")[3:5])
            yield top, Path(mount_point)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _text(path: Path) -> str:
    """A file's text. It is empty where the system, the version or the group has no such file."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""
