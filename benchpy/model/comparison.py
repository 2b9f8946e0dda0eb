"""The record of one problem on a new library against a base."""

from enum import StrEnum

from msgspec import Struct

from benchpy.model.records import Amount, Count, Positive
from benchpy.model.result import Result, shared_series
from benchpy.model.status import Status
from benchpy.model.target import Series

_CHECKED = (Status.PASSED, Status.MISTRUSTED, Status.FAILED)


class Change(StrEnum):
    """What became of a problem, in the order in which reports list them."""

    BROKEN = "broken"  # the new side fails or is unsupported, and the base did not fail alike
    MISSING = "missing"  # did not run on the new side, or a gate lacked its ISA or the memory
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    FAILING = "failing"  # alike on both sides, or as a suite expects
    FIXED = "fixed"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    UNTIMED = "untimed"  # ran on both sides, and there are no times to compare
    ADDED = "added"
    SKIPPED = "skipped"  # ran on neither side


class Comparison(Struct, frozen=True, kw_only=True, repr_omit_defaults=True, tag="comparison"):
    index: Count
    driver: str
    problem: str
    verdict: Change
    ratio: Positive | None = None  # new time / base time
    interval: tuple[Positive, Positive] | None = None
    confidence: Amount | None = None  # of the interval; none for stored runs
    pairs: Count = 0  # of processes
    threshold: Amount | None = None  # percent
    blocks: bool = False
    reason: str = ""
    name: str = ""
    isa: str | None = None
    threads: int | None = None
    variant: str | None = None
    base_status: Status | None = None
    new_status: Status | None = None
    base_ms: Positive | None = None
    new_ms: Positive | None = None
    create_ratio: Positive | None = None  # these four are of creation, and only a gate has them
    create_interval: tuple[Positive, Positive] | None = None
    base_create_ms: Positive | None = None
    new_create_ms: Positive | None = None
    base_impl: str = ""
    new_impl: str = ""
    impl_changed: bool = False
    repro: str | None = None
    why_not_run: str | None = None  # of one that is `skipped`

    @property
    def series(self) -> Series:
        """Its target and variant. It names no library, since it has two."""
        return shared_series(None, self.isa, self.threads, self.variant)

    @property
    def lost_verification(self) -> bool:
        """Whether the base was checked against the reference, and the new side only ran."""
        return self.base_status in _CHECKED and self.new_status is Status.UNCHECKED


Record = Result | Comparison
