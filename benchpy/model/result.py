"""The record of one problem on one target."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from benchpy.model.outcome import Outcome, Timing
from benchpy.model.records import Amount, Count, Positive
from benchpy.model.settings import Mode
from benchpy.model.target import Series, TargetId

# A run has few series and many results, which so share them.
shared_series = lru_cache(maxsize=4096)(Series)
_TICK_MS = 1e-3  # a call too short for the library's clock still needs a ratio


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

    @property
    def timing(self) -> Timing | None:
        if self.min_ms is None or self.mean_ms is None:
            return None
        return Timing(max(self.min_ms, _TICK_MS), mean=max(self.mean_ms, _TICK_MS))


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
    default_index: int | None = None  # with --all-impls or --fusion, the first index in its row
    nth_impl: int | None = None  # where no filter in `problem` reaches the implementation
    variant: str | None = None  # such as `dt=bf16`
    adjustments: tuple[str, ...] | None = None  # what followed from the variant, or why nothing did
    speedup: Amount | None = None  # over the baseline of its row
    speedup_interval: tuple[Positive, Positive] | None = None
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

    @property
    def row(self) -> int:
        """What the candidates of one problem share: the index of the first."""
        return self.index if self.default_index is None else self.default_index

    @property
    def shares_its_row(self) -> bool:
        """Whether its row may also hold problems with other indices."""
        return self.default_index is not None

    @property
    def is_other_impl(self) -> bool:
        """Whether it is an implementation that only --all-impls runs."""
        return self.row != self.index and not self.variant

    @property
    def series(self) -> Series:
        return shared_series(self.lib, self.isa, self.threads, self.variant, self.started)
