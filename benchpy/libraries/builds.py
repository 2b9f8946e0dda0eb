"""How users name versions and builds, and where benchpy's cache keeps each build."""

import re
from pathlib import Path
from typing import NamedTuple

from benchpy.model.files import cache_root
from benchpy.model.target import version_numbers

_THREADPOOL = "-threadpool"


class Build(NamedTuple):
    """A build in benchpy's cache, as users name it: `3.13`, or `3.13-threadpool`."""

    version: str
    is_threadpool: bool = False

    @classmethod
    def named(cls, name: str) -> "Build":
        return cls(name.removesuffix(_THREADPOOL), name.endswith(_THREADPOOL))

    def __str__(self) -> str:
        return self.version + _THREADPOOL if self.is_threadpool else self.version

    @property
    def version_is_valid(self) -> bool:
        return re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}|latest", self.version) is not None

    def takes(self, version: str) -> bool:
        return self.version == "latest" or starts_with(version, self.version)

    @property
    def shelf(self) -> Path:
        """The folder of all builds with its runtime. Only their own name selects a threadpool's."""
        return cache_folder() / "threadpool" if self.is_threadpool else cache_folder()

    @property
    def folder(self) -> Path:
        return self.shelf / self.version


def cache_folder() -> Path:
    return cache_root() / "libs"


def cached_builds() -> list[Build]:
    """The builds in benchpy's cache, newest first."""
    kinds = Build("", is_threadpool=False), Build("", is_threadpool=True)
    builds = [kind._replace(version=p.name) for kind in kinds for p in kind.shelf.glob("[0-9]*")]
    return sorted(builds, key=lambda build: version_numbers(build.version), reverse=True)


def is_version(spec: str) -> bool:
    return re.fullmatch(r"[0-9]+(\.[0-9]+)*", spec) is not None


def starts_with(version: str, prefix: str) -> bool:
    """Whether a version begins with these whole parts.

    3.1.1 starts with 3.1, and 3.13 does not. A missing last part is 0.
    """
    return f"{version}.0.".startswith(f"{prefix}.")
