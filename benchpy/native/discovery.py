"""Finds oneDNN libraries without loading them."""

import os
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from benchpy.model.errors import InputError

_PATTERNS = ("libdnnl.so*", "libdnnl*.dylib")
_SUBFOLDERS = (".", "lib", "lib64", "src", "build/src")


class Found(NamedTuple):
    version: str  # as far as the package or the file's name tells
    origin: str
    path: Path


def cache_folder() -> Path:
    return Path(os.environ.get("BENCHPY_CACHE") or user_cache_path("benchpy")) / "libs"


def library_in(folder: Path) -> Path | None:
    """The library of a build tree or an install prefix."""
    paths = (p for sub in _SUBFOLDERS for glob in _PATTERNS for p in (folder / sub).glob(glob))
    return next((path.resolve() for path in paths if path.is_file()), None)


def bundled() -> Found | None:
    try:
        files = metadata.files("onednn-cpu-gomp") or []
    except metadata.PackageNotFoundError:
        return None
    for file in files:
        if version := re.fullmatch(r"libdnnl\.so\.(\d+\.\d+)", file.name):
            return Found(version[1], "bundled", Path(str(file.locate())).resolve())
    return None


def installed() -> Iterator[Found]:
    for folder in cache_folder().glob("[0-9]*"):
        if path := library_in(folder):
            yield Found(folder.name, "cache", path)


def known_libraries() -> list[Found]:
    """Newest first."""
    found = [*installed(), *filter(None, [bundled()])]
    return sorted(
        found, key=lambda f: [int(n) for n in re.findall(r"\d+", f.version)], reverse=True
    )


def find_library(spec: str | None) -> Path:
    """The file that an entry of --lib means. None is the default library."""
    if spec in (None, "bundled"):
        if found := bundled():
            return found.path
        raise InputError(
            "no bundled oneDNN here; run `benchpy libs install latest`, then use --lib"
        )
    assert spec is not None
    path = Path(spec).expanduser()
    if re.fullmatch(r"\d+(\.\d+)*|latest", spec) and not path.is_file():
        for found in known_libraries():
            shorter, longer = sorted((f"{found.version}.", f"{spec}."), key=len)
            if spec == "latest" or longer.startswith(shorter):
                return found.path
        raise InputError(f"no oneDNN {spec} was found; run `benchpy libs install {spec}`")
    if path.is_dir():
        if inside := library_in(path):
            return inside
        raise InputError(f"{spec} holds no libdnnl, nor do its {', '.join(_SUBFOLDERS[1:])}")
    if not path.is_file():
        raise InputError(f"no library at {spec}; give a file, a folder or a version such as 3.13")
    return path.resolve()
