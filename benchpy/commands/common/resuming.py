"""--resume: goes on with a .jsonl file that an interrupted run left."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import xxhash

from benchpy.model.errors import InputError, OutputError
from benchpy.model.problem import Problem
from benchpy.model.result import Result


def fingerprint(problems: Iterable[Problem]) -> str:
    """Of what a command expands to, so that an edited batch file counts as another command."""
    digest = xxhash.xxh3_128()
    for problem in problems:
        digest.update(f"{problem}{problem.controls}\n".encode())
    return digest.hexdigest()


def _identity(run: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "problems": run.get("fingerprint"),
        "libraries": [library.get("content_hash") for library in run.get("libraries", ())],
        "ISAs or threads": run.get("targets"),
        "settings": run.get("settings"),
        "shard": run.get("shard"),
    }


class Resumed:
    """The results that a file already holds, which are a prefix of the run's."""

    def __init__(self, path: Path, run: Mapping[str, Any]):
        """Raises `InputError` for a file of another run, and changes nothing."""
        self.path, self._targets = path, max(1, len(run["targets"]))
        self._count = self._whole_bytes = 0
        self._last: list[Result] = []
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n") and number > 1:
                    break  # cut off by the interruption
                try:
                    self._read(json.loads(line), number, run)
                except (ValueError, TypeError, KeyError, AttributeError):
                    raise InputError(f"--resume: {path}:{number}: no record of benchpy's") from None
                self._whole_bytes += len(line)

    def _read(self, record: Any, number: int, run: Mapping[str, Any]) -> None:
        if number > 1:
            result = Result.from_record(record)
            self._last = [*(r for r in self._last if r.index == result.index), result]
            self._count += 1
            return
        ours, theirs = _identity(json.loads(json.dumps(run))), _identity(record)
        if differing := [what for what in ours if ours[what] != theirs[what]]:
            raise InputError(
                f"--resume: {self.path} is from a different command; what differs: "
                f"{', '.join(differing)}. Its command was: {' '.join(record['command'])}"
            )

    @classmethod
    def among(cls, outputs: Sequence[Path], run: Mapping[str, Any]) -> "Resumed | None":
        """None if there is nothing to go on with yet."""
        files = [path for path in outputs if path.suffix.lower() == ".jsonl"]
        if len(files) != 1:
            raise InputError("--resume needs exactly one -o FILE.jsonl")
        return cls(files[0], run) if files[0].is_file() and files[0].stat().st_size else None

    @property
    def first_open(self) -> int:
        """The index of the first problem that lacks a result."""
        return self._last[0].index + (len(self._last) >= self._targets) if self._last else 0

    def followed_by(self, fresh: Iterable[Result]) -> Iterator[Result]:
        """The file's results, and then `fresh`, each of which is added to the file."""
        with self.path.open("rb") as lines:
            for line in islice(lines, 1, self._count + 1):
                yield Result.from_record(json.loads(line))
        os.truncate(self.path, self._whole_bytes)
        done = {(r.index, r.lib, r.isa, r.threads) for r in self._last}
        for result in fresh:
            if (result.index, result.lib, result.isa, result.threads) not in done:
                self._append(json.dumps(result.to_record()) + "\n")
                yield result

    def _append(self, line: str) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as stream:
                stream.write(line)
        except OSError as error:
            raise OutputError(f"cannot write {self.path}: {error.strerror}") from None
