"""--resume: goes on with a .jsonl file that an interrupted run left."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchpy.model.answers import Closing
from benchpy.model.coverage import Coverage
from benchpy.model.ending import Ending
from benchpy.model.errors import InputError
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.store.codec import LaterRecord, decode_lines, encode
from benchpy.store.output_files import locked_output, writing_to


def _identity(info: RunInfo) -> dict[str, Any]:
    return {
        "problems": info.fingerprint,
        "libraries": [library.content_hash for library in info.libraries],
        "the library behind the wrapper": [library.core_hash for library in info.libraries],
        "--wrap": info.wrap,
        "ISAs or threads": info.targets,
        "settings": info.settings,
        "the contents of --data": info.data_hash,
        "shard": info.shard,
        "variants": info.variants,
    }


def _refuse_another_run(path: Path, stored: RunInfo, today: RunInfo) -> None:
    ours, theirs = _identity(today), _identity(stored)
    if not (differing := [what for what in ours if ours[what] != theirs[what]]):
        return
    message = f"--resume: {path} is from a different command; what differs: {', '.join(differing)}"
    if stored.command:
        message += f". Its command was: {' '.join(stored.command)}"
    if stored.benchpy != today.benchpy:
        message += f". benchpy {stored.benchpy} began it, and may have read the input differently"
    raise InputError(f"{message}. Give -o another file to run anew")


def stored_run_info(path: Path) -> RunInfo | None:
    """The file's first record. What is wrong with a file is for `ResumedFile` to say."""
    if not path.is_file():
        return None
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            return decode_lines(str(path), lines, [])[0]
    except (InputError, OSError):
        return None


class ResumedFile:
    """A run's result file, with the results that it already holds. It stays locked to this run."""

    def __init__(
        self,
        stack: ExitStack,
        path: Path,
        info: RunInfo,
        judge_anew: Callable[[Result], Result],
    ):
        """Raises `InputError` for a file of another run, and changes nothing.

        `judge_anew` gives a stored result what this run expects of it, which may have changed.
        """
        self.path, self.coverage = path, Coverage(info)
        self._stack, self._info, self._judge_anew = stack, info, judge_anew
        self._stream = stack.enter_context(locked_output(path))
        self._whole_bytes, self._is_outdated = 0, False
        self._ending: Ending | None = None
        self._kept_indices: set[int] | None = None  # if all problems are to run again
        if path.is_file() and path.stat().st_size:
            self._survey()

    def _survey(self) -> None:
        stored_info, results = self._read()
        _refuse_another_run(self.path, stored_info, self._info)
        if self._info.wrap:
            # A wrapper that was cut short may have seen an error in any problem, so all run again.
            # Those that failed keep their results, since a fault need not repeat.
            faulty = {result.index for result in results if result.is_faulty}
            if not self._ending:
                self._kept_indices, self._is_outdated = faulty, True
            results = self._read()[1]
        for result in results:
            self.coverage.add(result)
            if self._judge_anew(result) != result:
                self._is_outdated = True
        today = self._info
        self._info = replace(
            stored_info,
            fail_on=today.fail_on,
            allow_known_bugs=today.allow_known_bugs,
            has_totals=today.has_totals,
            has_ending=today.has_ending,
            gaps=today.gaps,
            omissions=today.omissions,
        )
        self._is_outdated |= self._info != stored_info

    def is_due(self, index: int) -> bool:
        """Whether this run has to run that problem."""
        return self._kept_indices is not None or not self.coverage.is_finished(index)

    def _read(self) -> tuple[RunInfo, Iterator[Result]]:
        info, records = decode_lines(f"--resume: {self.path}", self._whole_lines(), [])
        return info, self._results_among(record for _, record in records)

    def _results_among(self, records: Iterable[object]) -> Iterator[Result]:
        for record in records:
            if isinstance(record, Ending):
                self._ending = record
            if not isinstance(record, Result):
                self._is_outdated = True  # the closing records are made anew
            elif self._kept_indices is None or record.index in self._kept_indices:
                yield record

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
        if self._ending and self._ending.wrapper_failures:  # also if this run is cut short too
            stream.write(encode(self._ending))
        stream.flush()
        shutil.copymode(real, draft)
        os.replace(draft, real)
        self._stream = stream

    def completed(self, ending: Ending | None) -> Ending | None:
        """This run's ending, with what a wrapper had objected to in the stored results."""
        if not (ending and self._ending):
            return ending
        failures = *self._ending.wrapper_failures, *ending.wrapper_failures
        return Ending(tuple(dict.fromkeys(failures)))

    def close_with(self, records: Iterable[Closing], ending: Ending | None) -> None:
        for record in records:
            self._append(record)
        if ending and self._info.has_ending:
            self._append(ending)

    def _append(self, record: RunInfo | LaterRecord) -> None:
        with writing_to(self.path):
            self._stream.write(encode(record))
            self._stream.flush()
