"""benchpy's own files, and whether a file has changed."""

import hashlib
import os
from pathlib import Path

import xxhash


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


def content_hash(path: str) -> str:
    """What tells one build of a library from another, in stored runs and on a cluster."""
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def module_summaries(package_file: str) -> dict[str, str]:
    """The docstring of each module beside `package_file`. None is imported, so --help is quick."""
    paths = sorted(Path(package_file).parent.glob("[a-z]*.py"))
    return {path.stem: path.read_text("utf-8").partition("\n")[0].strip('"') for path in paths}
