"""The record of one problem on one target."""

from dataclasses import dataclass, field, fields
from typing import Any

from benchpy.model.status import Status

SCHEMA = 1


@dataclass(slots=True)
class Result:
    index: int
    driver: str
    problem: str
    lib: str | None
    isa: str | None
    threads: int | None
    status: Status
    reason: str = ""
    impl: str = ""
    name: str = ""
    repro: str | None = None  # a shell command, for failures
    ops: int | None = None
    input_bytes: int | None = None
    output_bytes: int | None = None
    create_ms: dict[str, float] | None = None  # descriptor, primitive
    time_ms: dict[str, float] | None = None  # min, median, mean, max, spread
    runs: int | None = None
    gflops: float | None = None
    gbps: float | None = None
    details: dict[str, Any] = field(default_factory=dict)  # further keys of the record

    @property
    def uses_reference_kernel(self) -> bool:
        return "ref" in self.impl

    @property
    def creation_ms(self) -> float | None:
        if self.create_ms is None:
            return None
        return round(self.create_ms["descriptor"] + self.create_ms["primitive"], 4)

    def to_record(self) -> dict[str, Any]:
        record = {"type": "result"} | {name: getattr(self, name) for name in _ALWAYS}
        record |= {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        return record | self.details

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Result":
        known = {name: record[name] for name in _FIELDS if name in record}
        details = {k: v for k, v in record.items() if k not in known and k != "type"}
        known["status"] = Status(record["status"])
        return cls(**known, details=details)


_FIELDS = [f.name for f in fields(Result) if f.name != "details"]
_ALWAYS, _OPTIONAL = _FIELDS[: _FIELDS.index("repro")], _FIELDS[_FIELDS.index("repro") :]
