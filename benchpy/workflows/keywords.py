"""Which keywords each call of a Session takes, and so which flags its command has.

The types are what a caller may give, for the sake of type checkers. `Request` declares the rest.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Required, TypedDict

from benchpy.model.settings import Mode

File = str | PathLike[str]


class _WrapKeywords(TypedDict, total=False):
    wrap: str | None


class LibKeywords(_WrapKeywords, total=False):
    lib: File | Sequence[File] | None


class CpuKeywords(_WrapKeywords, total=False):
    isa: str | Sequence[str] | None
    threads: int | Sequence[int] | None


class TargetKeywords(LibKeywords, CpuKeywords):
    pass


class ExplainKeywords(TargetKeywords, total=False):
    timeout: float
    nth_impl: int


class ReportKeywords(TypedDict, total=False):
    output: File | Sequence[File] | None


class CompareKeywords(ReportKeywords, total=False):
    threshold: float | None
    mode: Mode | str


class _OwnSettings(CpuKeywords, ReportKeywords, total=False):
    """The settings that benchdnn lacks."""

    seed: int
    timeout: float
    fill: str
    check: str
    guard_pages: bool
    data: File | Mapping[str, Any] | None
    dump: File | None
    primitive_cache_capacity: int | None
    jit_dump: File | None
    jit_profile: str | None


class DropinKeywords(_OwnSettings, LibKeywords, total=False):
    """The keywords of a command line that was written for benchdnn.

    benchdnn's own options are absent, since they hold only from where they stand.
    """

    fail_on: str | Sequence[str]
    allow_known_bugs: bool


class _Settings(_OwnSettings, total=False):
    mode: Mode | str
    mem_check: bool
    nth_impl: int
    cold_cache: str
    attr_same_pd_check: bool
    engine: str


class _LogKeywords(TypedDict, total=False):
    top: int | None
    as_logged: bool
    window: str | None


class GateKeywords(_Settings, _LogKeywords, CompareKeywords, total=False):
    """The keywords of the gate, which chooses the libraries and the amount of timing itself."""

    base: Required[File]
    new: Required[File]
    create_threshold: float | None
    strict: bool
    max_pairs: int
    vary: str | Sequence[str] | None


class _UntimedKeywords(_Settings, DropinKeywords, total=False):
    all_impls: bool
    start: int


class ShrinkKeywords(_UntimedKeywords, total=False):
    shrink_seconds: float


class ReproKeywords(_Settings, LibKeywords, total=False):
    shrink_seconds: float
    force: bool


class FuzzKeywords(ShrinkKeywords, total=False):
    seconds: float | None
    count: int | None


class _TimedKeywords(_UntimedKeywords, total=False):
    max_ms_per_prb: float
    fix_times_per_prb: int
    vary: str | Sequence[str] | None


class RunKeywords(_TimedKeywords, total=False):
    sweep: str | Sequence[str] | None
    resume: bool
    shard: str | None
    scheduler: str | None


class ReplayKeywords(_TimedKeywords, _LogKeywords, total=False):
    emit: File | None
