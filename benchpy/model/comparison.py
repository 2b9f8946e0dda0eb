"""The record of one problem on a new library against a base."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    """In the order in which reports list them."""

    BROKEN = "broken"  # fails, or is unsupported, on the new side only
    MISSING = "missing"  # did not run on the new side, or its ISA could not run
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    FAILING = "failing"  # on both sides, or as a suite expects
    FIXED = "fixed"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    UNTIMED = "untimed"  # ran on both sides, and there are no times to compare
    ADDED = "added"
    SKIPPED = "skipped"  # ran on neither side


@dataclass(slots=True)
class Comparison:
    index: int
    driver: str
    problem: str
    verdict: Verdict
    ratio: float | None = None  # new time / base time
    interval: list[float] | None = None
    confidence: float | None = None  # of the interval; none for stored runs
    pairs: int = 0  # of processes
    threshold: float | None = None  # percent
    blocks: bool = False
    reason: str = ""
    name: str = ""
    isa: str | None = None
    threads: int | None = None
    base_status: str | None = None
    new_status: str | None = None
    base_ms: float | None = None
    new_ms: float | None = None
    base_impl: str = ""
    new_impl: str = ""
    impl_changed: bool = False
    repro: str | None = None

    def to_record(self) -> dict[str, Any]:
        return {"type": "comparison"} | asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Comparison":
        known = {name: record[name] for name in cls.__dataclass_fields__ if name in record}
        known["verdict"] = Verdict(record["verdict"])
        return cls(**known)
