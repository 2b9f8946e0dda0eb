"""Where benchpy keeps its own files, and whether a file has changed."""

import os
from pathlib import Path


def cache_root() -> Path:
    from platformdirs import user_cache_path  # slow to import, and most workers never need it

    return Path(os.environ.get("BENCHPY_CACHE") or user_cache_path("benchpy"))


def file_stamp(path: str) -> tuple[int, ...] | None:
    """A value that differs once the file is written or replaced. None if there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
