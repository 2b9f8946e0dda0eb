"""The records that close a timed run, and answer for all its problems together."""

from msgspec import Struct

from benchpy.model.records import Amount, Count, Positive
from benchpy.model.target import Series


class _OfSeries(Struct, frozen=True, omit_defaults=True):
    lib: str | None
    isa: str | None
    threads: int | None
    variant: str | None
    started: str | None = None  # only in a history

    @property
    def series(self) -> Series:
        return Series(self.lib, self.isa, self.threads, self.variant, self.started)


class Total(_OfSeries, frozen=True, kw_only=True, tag="total"):
    """The median times of a run's problems, each multiplied by its `*N`, and added up."""

    ms: Amount
    problems: Count  # the totals of one run all cover the same ones
    left_out: Count = 0
    disturbed: Count = 0
    speedup: Amount | None = None  # over the run's first total
    speedup_interval: tuple[Positive, Positive] | None = None
    efficiency: Amount | None = None


class Cliff(_OfSeries, frozen=True, kw_only=True, tag="cliff"):
    """Two neighbours in a sweep, whose times made no sense even when they were timed in turns."""

    curve: Count
    # Each of these has the smaller problem's value first, and then the larger one's.
    sweep: tuple[dict[str, int], dict[str, int]]
    problem: tuple[str, str]
    ms: tuple[Positive, Positive]
    impl: tuple[str, str]
    kind: str  # `smaller_is_slower` or `rate_falls`
    factor: Positive  # by which the smaller is slower, or the rate falls
    interval: tuple[Positive, Positive]


Closing = Total | Cliff
