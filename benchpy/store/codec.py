"""Result files: JSON Lines of schema 1, to and from typed records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from benchpy.model.answers import Cliff, Closing, Total
from benchpy.model.comparison import Comparison, Record
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo, targets_of

SCHEMA = 1
# Keys of the settings and of a library that came after the first release, with their defaults.
_LATER_KEYS = {"check": (), "guard_pages": True, "pool": "", "wrap": ""}
# Keys that are written even where they have their default, and first.
_RUN_KEYS = (
    *("command", "libraries", "targets", "problems"),
    *("timed", "memory_bound", "fail_on", "scattered"),
)
_RESULT_KEYS = (
    *("index", "driver", "problem", "lib", "isa", "threads"),
    *("status", "reason", "impl", "name"),
)
# A comparison has all its other keys, even without a value.
_OPTIONAL_KEYS = ("variant", "create_ratio", "create_interval", "base_create_ms", "new_create_ms")
_PLAIN_TYPES = {Comparison: "comparison", Total: "total", Cliff: "cliff"}
_Extensible = TypeVar("_Extensible", RunInfo, Result)
_KNOWN_KEYS = {
    kind: frozenset({"type", "schema", *kind.__struct_fields__} - {"extra"})
    for kind in (RunInfo, Result)
}


@dataclass
class StoredRun:
    name: str  # of the file
    info: RunInfo
    results: list[Result] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    may_be_cut: bool = False  # nothing in the file tells whether it is whole
    cliffs: list[Cliff] = field(default_factory=list)  # totals follow from the results

    @property
    def records(self) -> list[Record]:
        return [*self.results, *self.comparisons]


def encode(record: RunInfo | Record | Closing) -> str:
    """The record's line, with its end."""
    if not isinstance(record, RunInfo | Result):
        kind = _PLAIN_TYPES[type(record)]
        optional = _OPTIONAL_KEYS if isinstance(record, Comparison) else ()
        known = msgspec.to_builtins(record).items()
        kept = {key: value for key, value in known if value is not None or key not in optional}
        return json.dumps({"type": kind, **kept}) + "\n"
    fields: dict[str, Any]
    if isinstance(record, RunInfo):
        fields = {"type": "run", "schema": SCHEMA} | {k: getattr(record, k) for k in _RUN_KEYS}
    else:
        fields = {"type": "result"} | {key: getattr(record, key) for key in _RESULT_KEYS}
    fields |= msgspec.to_builtins(record)
    if "pack_ms" in fields:
        fields.setdefault("break_even_calls", None)  # null says that packing never pays
    if isinstance(record, RunInfo):
        _drop_unused_later_keys([fields.get("settings") or {}, *fields.get("libraries", ())])
    extra = fields.pop("extra", {})
    return json.dumps(fields | extra) + "\n"


def _drop_unused_later_keys(parts: Iterable[dict[str, Any]]) -> None:
    """So that an older file's header is written again as it was."""
    for part in parts:
        for key, default in _LATER_KEYS.items():
            if part.get(key) == default:
                del part[key]


def decode_lines(
    name: str, lines: Iterable[str], warnings: list[str]
) -> tuple[RunInfo, Iterator[Record | Closing]]:
    """The first record, and the others as they are read.

    Raises `InputError`, except for a last line that was cut off, which adds to `warnings`.
    """
    decoded = _decoded(name, lines, warnings)
    info = next(decoded, None)
    if not isinstance(info, RunInfo):
        raise InputError(f"{name}: the file is empty")
    return info, (record for record in decoded if not isinstance(record, RunInfo))


def read_results(name: str, lines: Iterable[str]) -> StoredRun:
    """A whole result file. Raises `InputError`."""
    warnings: list[str] = []
    info, records = decode_lines(name, lines, warnings)
    stored = StoredRun(name, info, warnings=warnings)
    for record in records:
        if isinstance(record, Result):
            stored.results.append(record)
        elif isinstance(record, Comparison):
            stored.comparisons.append(record)
        elif isinstance(record, Cliff):
            stored.cliffs.append(record)
    stored.results.sort(key=lambda result: result.index)  # a resumed run may have filled a gap
    announced = {target.id for target in info.targets}
    if others := [target for target in targets_of(stored.results) if target.id not in announced]:
        # The hosts of a cluster may differ from the one that the first record describes.
        stored.info = replace(info, targets=(*info.targets, *others), scattered=True)
    if warnings and info.drawn:  # it announces no number of problems to fall short of
        stored.info = replace(stored.info, gaps=(*info.gaps, "the file is cut off"))
    return stored


def _decoded(
    name: str, lines: Iterable[str], warnings: list[str]
) -> Iterator[RunInfo | Record | Closing]:
    has_begun = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            record = _record(fields) if has_begun else _run_info(fields)
        except (json.JSONDecodeError, RecursionError):
            if not has_begun or line.endswith("\n"):
                raise InputError(f"{name}:{number}: this line is no JSON record") from None
            warnings.append(f"{name}:{number}: the file is cut off in this line")
            return
        except ValueError as error:  # also msgspec's, which name the key
            raise InputError(f"{name}:{number}: {error}") from None
        has_begun = True
        if record is not None:
            yield record


def _run_info(fields: Any) -> RunInfo:
    if not isinstance(fields, dict) or fields.get("type") != "run":
        raise ValueError('a result file starts with a record of "type": "run"')
    if fields.get("schema") != SCHEMA:
        raise ValueError(f"schema {fields.get('schema')!r}; this benchpy reads schema {SCHEMA}")
    info = _with_unknown_keys(fields, RunInfo)
    return info if "scattered" in fields else _with_expectations(info)


def _with_expectations(info: RunInfo) -> RunInfo:
    """Adds what the verdict expects to a record from before it was stored: its command tells."""
    if info.command is None:  # several runs that were merged
        return replace(info, scattered=True)
    command = "".join(info.command[1:2])
    return replace(
        info,
        scattered=command in ("fuzz", "shrink", "compare"),
        drawn=command == "fuzz",
        may_skip_all=command.startswith("-"),  # the drop-in
    )


def _record(fields: Any) -> Record | Closing | None:
    """None for a type of record that a later release added."""
    match fields.get("type") if isinstance(fields, dict) else None:
        case "result":
            if "status" not in fields:
                raise ValueError("Object missing required field `status`")
            return _with_unknown_keys(fields, Result)
        case "comparison":
            return msgspec.convert(fields, Comparison)
        case "total":
            return msgspec.convert(fields, Total)
        case "cliff":
            return msgspec.convert(fields, Cliff)
        case "run":
            raise ValueError("a second run starts here; keep each run in a file of its own")
        case None:
            raise ValueError('a record needs a "type"')
    return None


def _with_unknown_keys(fields: dict[str, Any], kind: type[_Extensible]) -> _Extensible:
    known = _KNOWN_KEYS[kind]
    if not fields.keys() <= known:
        fields = fields | {"extra": {k: value for k, value in fields.items() if k not in known}}
    return msgspec.convert(fields, kind)
