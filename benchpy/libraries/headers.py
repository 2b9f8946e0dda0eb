"""Finds the headers with which a C program can be built against a library."""

import re
from contextlib import suppress
from pathlib import Path

from benchpy.libraries.discovery import header_version, known_libraries
from benchpy.model.target import version_numbers


def include_folders(library: Path, version: str) -> list[Path]:
    """The folders of headers for a library.

    They are its own, or else the nearest later ones at hand, since 3.x only ever adds.
    """
    wanted = version_numbers(version)[:2]
    for path in (library, *(found.path for found in reversed(known_libraries()))):
        for prefix in path.parents[:3]:
            stated = version_numbers(header_version(prefix))[:2]
            if stated[:1] == wanted[:1] and stated >= wanted and (found := _of_prefix(prefix)):
                return found
    return []


def _of_prefix(prefix: Path) -> list[Path]:
    """The folders of headers in an install prefix or a build tree.

    A build tree has only the generated headers. The others are in its source.
    """
    folders = [prefix / "include"]
    with suppress(OSError):
        cache = (prefix / "CMakeCache.txt").read_text(errors="replace")
        sources = re.findall(r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", cache, re.MULTILINE)
        folders += [Path(source, "include") for source in sources]
    is_whole = any((folder / "oneapi/dnnl/dnnl.h").is_file() for folder in folders)
    return folders if is_whole else []
