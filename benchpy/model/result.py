"""The record of one problem on one target."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from benchpy.model.outcome import Outcome
from benchpy.model.records import Amount, Count, replace
from benchpy.model.settings import Mode
from benchpy.model.target import Series, TargetId

# A run has few series and many results, which so share them.
shared_series = lru_cache(maxsize=4096)(Series)


class Peak(Struct, frozen=True):
    """The share of the machine's measured peak that a result reaches."""

    share: Amount
    bound: str  # compute or memory
    type: str  # the arithmetic that the peak was measured in
    gflops: Amount | None = None
    gbps: Amount | None = None


class Logged(Struct, frozen=True):
    """What an application's log says about a replayed problem."""

    line: int
    count: int  # 0 for a problem that was created but never executed
    impl: str
    min_ms: float | None  # these two are None where the log has no time
    mean_ms: float | None
    total_ms: float


class Result(Outcome, frozen=True, kw_only=True, tag="result", forbid_unknown_fields=True):
    index: Count  # the problem's place in expansion order
    driver: str
    problem: str  # the canonical line
    lib: str | None  # these three are None for a problem that was only listed
    isa: str | None
    threads: int | None
    name: str = ""
    mode: Mode | None = None  # unknown in files that do not say
    repro: str | None = None  # a shell command, for failures
    peak: Peak | None = None
    peak_disturbed: bool | None = None  # a probe was, so the share may be too high
    expected_failure: str | None = None  # the reason that a suite gives
    now_passes: str | None = None  # likewise, where it passes against that expectation
    known_bug: str | None = None  # the id of the library's known bug that this failure matches
    default_index: int | None = None  # the first of its rivals, with --all-impls or --fusion
    nth_impl: int | None = None  # where no filter in `problem` reaches the implementation
    variant: str | None = None  # such as `dt=bf16`
    adjustments: tuple[str, ...] | None = None  # what followed from the variant, or why nothing did
    rank: Count | None = None  # among the variants or implementations on its target; 1 is fastest
    sweep: dict[str, int] | None = None
    curve: Count | None = None  # what one problem has at all points of a sweep
    efficiency: Amount | None = None  # the speed-up over the fewest threads, per thread
    started: str | None = None  # in a history, the date of its run
    log: Logged | None = None
    host: str | None = None  # these two on a cluster
    cpu: str | None = None
    extra: dict[str, Any] | None = None  # keys of a stored record that benchpy does not know

    @property
    def target(self) -> TargetId:
        return TargetId(self.lib, self.isa, self.threads)

    def moved_to(self, index: int) -> "Result":
        """The result under another index. Its problem as written stays as far ahead of it."""
        if self.default_index is None:
            return replace(self, index=index)
        default = max(self.default_index + index - self.index, 0)
        return replace(self, index=index, default_index=default)

    @property
    def row(self) -> int:
        """What the results of one problem share: on all targets, and in all variants."""
        if self.variant and self.default_index is not None:
            return self.default_index
        return self.index

    @property
    def is_alternative(self) -> bool:
        """Whether it is an implementation that only --all-impls runs."""
        return self.default_index not in (None, self.index) and not self.variant

    @property
    def series(self) -> Series:
        return shared_series(self.lib, self.isa, self.threads, self.variant, self.started)
