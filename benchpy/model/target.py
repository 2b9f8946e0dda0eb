"""Where a problem runs."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple


def minor_version(version: str) -> str:
    """The first two numbers of a version, as in 3.13 for 3.13.4."""
    return ".".join(version.split(".")[:2])


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


class TargetId(NamedTuple):
    """What tells the targets of one run apart, and what a result says about its own."""

    lib: str | None
    isa: str | None
    threads: int | None


class Series(NamedTuple):
    """What tells the results of one problem apart. Each series has a total, and a curve."""

    lib: str | None
    isa: str | None
    threads: int | None
    variant: str | None = None
    started: str | None = None  # only in a history

    @property
    def target(self) -> TargetId:
        return TargetId(self.lib, self.isa, self.threads)


class Selection(NamedTuple):
    """The values of --lib, --isa and --threads, whose combinations are the targets."""

    libs: tuple[str, ...] = ()
    isas: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    wrap: str = ""  # holds for all of them


@dataclass(frozen=True)
class LibraryInfo:
    label: str  # unique in a run
    path: str
    version: str = ""
    runtime: str = ""
    content_hash: str = ""
    commit: str = ""
    core_path: str = ""  # the object that defines the symbols; not `path` for a wrapper
    pool: str = ""  # what gives a threadpool build its threads
    wrap: str = ""  # the command under which its workers start
    core_hash: str = ""  # only for a wrapper, which stays the same when its core is rebuilt

    @property
    def build(self) -> tuple[str, str]:
        """What tells this build from another."""
        return self.content_hash, self.core_hash

    @property
    def threading(self) -> str:
        return f"{self.runtime}, on {self.pool}" if self.pool else self.runtime


@dataclass(frozen=True)
class Target:
    library: LibraryInfo
    isa: str  # the one in effect, unless `unavailable`
    threads: int
    isa_cap: str = ""
    hints: str = "none"
    unavailable: str = ""  # why nothing can run here

    @property
    def id(self) -> TargetId:
        return TargetId(self.library.label, self.isa, self.threads)

    def with_hints(self, hints: str) -> "Target":
        """This target with other ISA hints.

        A process takes hints only once, so a problem that names some needs workers of its own.
        """
        return self if hints == "none" else replace(self, hints=hints)

    @property
    def flags(self) -> list[str]:
        """The options that select this target again."""
        cap = [f"--isa={self.isa_cap}"] if self.isa_cap else []
        hints = [f"--cpu-isa-hints={self.hints}"] if self.hints != "none" else []
        wrap = [f"--wrap={self.library.wrap}"] if self.library.wrap else []
        return [f"--lib={self.library.path}", *cap, f"--threads={self.threads}", *hints, *wrap]
