"""--resume: goes on with a .jsonl file that an interrupted run left."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from benchpy.drivers import get_driver
from benchpy.model.coverage import Coverage
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.store.codec import decode_lines, encode
from benchpy.store.output_files import locked_output, writing_to


def fingerprint(problems: Iterable[Problem]) -> str:
    """A hash of what a command expands to, so that an edited batch or graph makes another command.

    Stored files hold it, so the text that is hashed must never change.
    """
    digest = xxhash.xxh3_128()
    for problem in problems:
        files = get_driver(problem.driver).digest_of_files(problem)
        digest.update(f"{problem}{problem.controls}{files}\n".encode())
    return digest.hexdigest()


def _identity(info: RunInfo) -> dict[str, Any]:
    return {
        "problems": info.fingerprint,
        "libraries": [library.content_hash for library in info.libraries],
        "ISAs or threads": info.targets,
        "settings": info.settings,
        "shard": info.shard,
    }


class OlderReading(NamedTuple):
    """The problems that an earlier release made of the same command, and today's."""

    then: Iterable[Problem]
    now: Iterable[Problem]

    def changed_indices(self, stored_fingerprint: str | None) -> set[int] | None:
        """The problems that differ today. None unless the stored run is of the older reading."""
        try:
            then = list(self.then)
        except InputError:
            return None
        if not then or fingerprint(then) != stored_fingerprint:
            return None
        pairs = enumerate(zip(then, self.now, strict=False))
        same = {i for i, (old, new) in pairs if old == new and old.controls == new.controls}
        return set(range(len(then))) - same


class ResumedFile:
    """A run's result file, with the results that it already holds. It stays locked to this run."""

    def __init__(
        self,
        stack: ExitStack,
        path: Path,
        info: RunInfo,
        judge_anew: Callable[[Result], Result],
        older: OlderReading,
    ):
        """Raises `InputError` for a file of another run, and changes nothing.

        `judge_anew` gives a stored result what this run expects of it, which may have changed.
        """
        self.path, self.coverage = path, Coverage(info)
        self._stack, self._info, self._judge_anew = stack, info, judge_anew
        self._stream = stack.enter_context(locked_output(path))
        self._whole_bytes, self._is_outdated = 0, False
        self._dropped: set[int] = set()
        if path.is_file() and path.stat().st_size:
            self._survey(older)

    def _survey(self, older: OlderReading) -> None:
        stored_info, results = self._read()
        if stored_info.fingerprint != self._info.fingerprint:
            stored_info = self._migrated(stored_info, older)
        ours, theirs = _identity(self._info), _identity(stored_info)
        if differing := [what for what in ours if ours[what] != theirs[what]]:
            command = stored_info.command
            raise InputError(
                f"--resume: {self.path} is from a different command; what differs: "
                + ", ".join(differing)
                + (f". Its command was: {' '.join(command)}" if command else "")
            )
        self._is_outdated |= stored_info.fail_on != self._info.fail_on
        self._info = replace(stored_info, fail_on=self._info.fail_on)
        for result in results:
            self.coverage.add(result)
            if self._judge_anew(result) != result:
                self._is_outdated = True

    def _migrated(self, stored: RunInfo, older: OlderReading) -> RunInfo:
        """Problems whose meaning has changed since the file was written run again."""
        if (changed := older.changed_indices(stored.fingerprint)) is None:
            return stored
        self._dropped, self._is_outdated = changed, True
        return replace(stored, fingerprint=self._info.fingerprint, problems=self._info.problems)

    def _read(self) -> tuple[RunInfo, Iterator[Result]]:
        info, records = decode_lines(f"--resume: {self.path}", self._whole_lines(), [])
        return info, (r for r in records if isinstance(r, Result) and r.index not in self._dropped)

    def _whole_lines(self) -> Iterator[str]:
        """The lines up to one that the interruption cut off."""
        self._whole_bytes = 0
        with self.path.open("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    if self._whole_bytes:
                        return
                    raise InputError(f"--resume: {self.path}:1: no whole record of benchpy's")
                self._whole_bytes += len(line)
                yield line.decode("utf-8-sig", "replace")

    def followed_by(self, fresh: Iterable[Result]) -> Iterator[Result]:
        """The file's results, and then those of `fresh` that it lacks, which are added to it."""
        if not self._whole_bytes:
            self._append(self._info)
        else:
            with writing_to(self.path):
                self._stream.truncate(self._whole_bytes)
                if self._is_outdated:
                    self._rewrite()
            yield from self._read()[1]
        for result in fresh:
            if not self.coverage.has(result):
                self._append(result)
                yield result

    def _rewrite(self) -> None:
        """Replaces the file in one step, so that an interruption loses nothing."""
        real = self.path.resolve()
        draft = real.with_name(f".{real.name}.partial")
        stream = self._stack.enter_context(locked_output(draft))
        self._stack.callback(draft.unlink, missing_ok=True)
        stream.truncate(0)
        stream.write(encode(self._info))
        stream.writelines(encode(self._judge_anew(result)) for result in self._read()[1])
        stream.flush()
        shutil.copymode(real, draft)
        os.replace(draft, real)
        self._stream = stream

    def _append(self, record: RunInfo | Result) -> None:
        with writing_to(self.path):
            self._stream.write(encode(record))
            self._stream.flush()
