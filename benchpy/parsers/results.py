"""Result files: benchpy's own JSON Lines."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from benchpy.model.comparison import Comparison
from benchpy.model.errors import InputError
from benchpy.model.result import SCHEMA, Result


@dataclass
class StoredRun:
    run: dict[str, Any]
    results: list[Result] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def bare_run(**known: Any) -> dict[str, Any]:
    """A run record that holds only what is known."""
    empty = {"libraries": [], "targets": [], "problems": 0, "timed": True, "memory_bound": False}
    return {"type": "run", "schema": SCHEMA} | empty | known


def targets_of(results: Iterable[Result]) -> list[dict[str, Any]]:
    found = dict.fromkeys((r.lib, r.isa, r.threads) for r in results if r.lib is not None)
    return [{"lib": lib, "isa": isa, "threads": threads} for lib, isa, threads in found]


@contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            yield lines
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_results(path: Path, lines: Iterable[str]) -> StoredRun:
    """Raises `InputError`, except for a last line that was cut off."""
    stored: StoredRun | None = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            stored = _add(stored, json.loads(line))
        except (json.JSONDecodeError, RecursionError):
            if not stored or line.endswith("\n"):
                raise InputError(f"{path}:{number}: this line is no JSON record") from None
            stored.warnings.append(f"{path}:{number}: the file is cut off in this line")
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    if not stored:
        raise InputError(f"{path}: the file is empty")
    run, present = stored.run, len({result.index for result in stored.results})
    run["targets"] = targets_of(stored.results)
    if not stored.warnings and "comparison" not in run and present < run["problems"]:
        stored.warnings.append(f"{path}: only {present:,} of {run['problems']:,} problems are here")
    return stored


def _add(stored: StoredRun | None, record: Any) -> StoredRun:
    kind = record.get("type") if isinstance(record, dict) else None
    if stored is None:
        if kind != "run":
            raise ValueError('a result file starts with a record of "type": "run"')
        if record.get("schema") != SCHEMA:
            raise ValueError(f"schema {record.get('schema')}; this benchpy reads schema {SCHEMA}")
        return StoredRun(_checked(bare_run() | record, _RUN))
    if kind == "run":
        raise ValueError("a second run starts here; keep each run in a file of its own")
    if kind == "result":
        stored.results.append(Result.from_record(_checked(record, _RESULT)))
    elif kind == "comparison":
        stored.comparisons.append(Comparison.from_record(_checked(record, _COMPARISON)))
    elif kind is None:
        raise ValueError('a record needs a "type"')
    return stored


_Test = Callable[[Any], bool]
_ABSENT = object()


def _is(*types: type) -> _Test:
    return lambda value: isinstance(value, types)


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _positive(value: Any) -> bool:
    return _number(value) and value > 0


def _optional(test: _Test, nullable: bool = True) -> _Test:
    return lambda value: value is _ABSENT or (nullable and value is None) or test(value)


def _having(**tests: _Test) -> _Test:
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(k, _ABSENT)) for k, test in tests.items())
    )


def _list_of(test: _Test) -> _Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


_TEXT, _FIGURE = _optional(_is(str), nullable=False), _optional(_number)
_INTERVAL = _optional(lambda value: _list_of(_positive)(value) and len(value) == 2)
_TIME = _optional(_positive, nullable=False)
_RUN = {
    "problems": _is(int),
    "shard": _optional(lambda pair: _list_of(_is(int))(pair) and len(pair) == 2, nullable=False),
    "cpu": _optional(_having(name=_is(str))),
    "libraries": _list_of(_having(label=_is(str), path=_is(str))),
    "command": _optional(_list_of(_is(str))),
    "fail_on": _optional(_list_of(_is(str)), nullable=False),
    **dict.fromkeys(("settings", "environment"), _optional(_is(dict), nullable=False)),
    "comparison": _optional(
        _having(base=_is(str), new=_is(str), count=_is(int), threshold=_number), nullable=False
    ),
}
_SHARED = {"index": _is(int), "driver": _is(str), "problem": _is(str), "reason": _TEXT}
_SHARED |= {"name": _TEXT, "repro": _optional(_is(str))}
_RESULT = _SHARED | {
    **dict.fromkeys(("lib", "isa"), _is(str, type(None))),
    **dict.fromkeys(("gflops", "gbps", "ops", "input_bytes", "output_bytes", "speedup"), _FIGURE),
    "threads": _is(int, type(None)),
    "status": _is(str),
    "impl": _TEXT,
    "time_ms": _optional(_having(min=_positive, median=_TIME, mean=_TIME, spread=_FIGURE)),
    "create_ms": _optional(_having(descriptor=_number, primitive=_number)),
    "speedup_interval": _INTERVAL,
    "peak": _optional(
        _having(share=_number, bound=_is(str), type=_is(str), gflops=_FIGURE, gbps=_FIGURE)
    ),
}
_COMPARISON = _SHARED | {
    **dict.fromkeys(("ratio", "base_ms", "new_ms"), _optional(_positive)),
    **dict.fromkeys(("base_impl", "new_impl"), _TEXT),
    **dict.fromkeys(("threshold", "confidence", "threads"), _FIGURE),
    "isa": _optional(_is(str)),
    "verdict": _is(str),
    "interval": _INTERVAL,
}


def _checked(record: dict[str, Any], tests: Mapping[str, _Test]) -> dict[str, Any]:
    for key, test in tests.items():
        if not test(record.get(key, _ABSENT)):
            cause = f"cannot be {json.dumps(record[key])[:80]}" if key in record else "is missing"
            raise ValueError(f'"{key}" {cause}')
    return record
