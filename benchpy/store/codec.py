"""Result files: JSON Lines of schema 1, to and from typed records."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, cast

import msgspec

from benchpy.model.answers import Cliff, Closing, Total
from benchpy.model.comparison import Comparison, Record
from benchpy.model.ending import Ending
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.store.spool import Spool

SCHEMA = 1
LaterRecord = Record | Closing | Ending  # all but the first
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
_OPTIONAL_KEYS = (
    *("variant", "why_not_run"),
    *("create_ratio", "create_interval", "base_create_ms", "new_create_ms"),
)
_result_values = attrgetter(*_RESULT_KEYS)
_Extensible = TypeVar("_Extensible", RunInfo, Result)
_KNOWN_KEYS = {
    kind: frozenset({"type", "schema", *kind.__struct_fields__} - {"extra"})
    for kind in (RunInfo, Result)
}


def encode(record: RunInfo | LaterRecord) -> str:
    """The record's line, with its end."""
    fields: dict[str, Any] = msgspec.to_builtins(record)
    if isinstance(record, Result):
        first = dict(zip(_RESULT_KEYS, _result_values(record), strict=True))
        fields = {"type": "result", **first, **fields}
        if "pack_ms" in fields:
            fields.setdefault("break_even_calls", None)  # null says that packing never pays
    elif isinstance(record, Comparison):
        for key in _OPTIONAL_KEYS:
            if fields[key] is None:
                del fields[key]
    elif isinstance(record, RunInfo):
        first = {key: getattr(record, key) for key in _RUN_KEYS}
        fields = {"type": "run", "schema": SCHEMA, **first, **fields}
    fields |= fields.pop("extra", {})
    return json.dumps(fields) + "\n"


def decode_lines(
    name: str, lines: Iterable[str], warnings: list[str]
) -> tuple[RunInfo, Iterator[tuple[str, LaterRecord]]]:
    """The first record, and the others with their lines as they are read.

    Raises `InputError`, except for a last line that was cut off, which adds to `warnings`.
    """
    decoded = _decoded(name, lines, warnings)
    _, info = next(decoded, (None, None))
    if not isinstance(info, RunInfo):
        raise InputError(f"{name}: the file is empty")
    return info, cast(Iterator[Any], decoded)  # only the first is a RunInfo


def _decoded(
    name: str, lines: Iterable[str], warnings: list[str]
) -> Iterator[tuple[str, RunInfo | LaterRecord]]:
    has_begun = False
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            record = decode(line) if has_begun else _run_info(json.loads(line))
        except (json.JSONDecodeError, RecursionError):
            if not has_begun or line.endswith("\n"):
                raise InputError(f"{name}:{number}: this line is no JSON record") from None
            warnings.append(f"{name}:{number}: the file is cut off in this line")
            return
        except ValueError as error:  # also msgspec's, which name the key
            raise InputError(f"{name}:{number}: {error}") from None
        has_begun = True
        if record is not None:
            yield line, record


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


def decode(line: str) -> LaterRecord | None:
    """The line's record, or None for a type that a later release added."""
    try:
        record: LaterRecord = _decoder().decode(line)
    except (msgspec.DecodeError, UnicodeError):
        return _unusual_record(json.loads(line))
    # These two keys mean something else in a file than in the class.
    if isinstance(record, Result) and (record.extra is not None or '"status":' not in line):
        return _unusual_record(json.loads(line))
    return record


@cache
def _decoder() -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(LaterRecord)


def _unusual_record(fields: Any) -> LaterRecord | None:
    """Reads what the decoder refuses, such as unknown keys and NaN, or says what is wrong."""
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
        case "end":
            return msgspec.convert(fields, Ending)
        case "run":
            raise ValueError("a second run starts here; keep each run in a file of its own")
        case None:
            raise ValueError('a record needs a "type"')
    return None


def _with_unknown_keys(fields: dict[str, Any], kind: type[_Extensible]) -> _Extensible:
    known = {key: value for key, value in fields.items() if key in _KNOWN_KEYS[kind]}
    if extra := {key: value for key, value in fields.items() if key not in known}:
        known["extra"] = extra
    known.pop("schema", None)
    return msgspec.convert(known, kind)


class ComparisonSpool:
    """Comparisons that wait in a file. They come back in the order of their keys."""

    def __init__(self) -> None:
        self._lines = Spool()
        self._keys: list[tuple[float, ...]] = []

    def __len__(self) -> int:
        return len(self._lines)

    def append(self, comparison: Comparison, key: tuple[float, ...] = ()) -> None:
        self._lines.append(encode(comparison))
        self._keys.append(key)

    def __iter__(self) -> Iterator[Comparison]:
        for position in sorted(range(len(self)), key=self._keys.__getitem__):
            yield cast(Comparison, decode(self._lines[position]))
