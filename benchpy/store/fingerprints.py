"""Tells whether a stored run is of today's problems, also where a release read them otherwise."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from benchpy.drivers import get_driver
from benchpy.libraries.hashing import content_hash
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.parsers.words import BUNDLED_INPUTS

READING = 2
# Reading 1 lost the meaning of some of oneDNN 2's spellings. They now give lines such as these.
_READ_ANEW = re.compile(
    r"soft_relu|linear|impl=ref,(gemm|simple|jit)|^--reorder .*--attr-scales=src:|select:"
)


def fingerprint(problems: Iterable[Problem]) -> str:
    """A hash of what a command expands to, so that an edited batch or graph makes another command.

    Stored files hold it, so the text that is hashed must never change.
    """
    digest = xxhash.xxh3_128()
    for problem in problems:
        files = get_driver(problem.driver).digest_of_files(problem)
        digest.update(f"{problem}{problem.controls}{files}\n".encode())
    return digest.hexdigest()


def data_digest(files: Sequence[Path]) -> str | None:
    """A hash of the contents of the files of --data, of which the settings hold only the names."""
    hashes = [content_hash(str(path)) for path in files]
    return xxhash.xxh3_128_hexdigest("".join(hashes).encode()) if hashes else None


def bundled_digest(files: Iterable[Path]) -> str | None:
    """A hash of those files that came with benchpy."""
    contents = [path.read_bytes() for path in files if path.is_relative_to(BUNDLED_INPUTS)]
    return xxhash.xxh3_64_hexdigest(b"".join(contents)) if contents else None


class OlderReading(NamedTuple):
    """The problems that an earlier release made of the same command, and today's."""

    with_leaks: Iterable[Problem]  # a batch's settings once reached those after it in a suite
    now: Iterable[Problem]

    def new_indices(
        self, stored: RunInfo, results: Iterable[Result], today: RunInfo
    ) -> dict[int, int] | None:
        """Today's index of each stored problem that still holds. None if the run is another."""
        if (same := self._unreached_by_leaks(stored)) is not None:
            return same
        has_other_inputs = today.bundled_inputs not in (None, stored.bundled_inputs)
        if has_other_inputs or self._may_have_been_misread(stored, today):
            return self._by_line(stored, results, today)
        return None

    def _may_have_been_misread(self, stored: RunInfo, today: RunInfo) -> bool:
        if stored.reading == READING or not _is_same_command(stored, today.command):
            return False
        return any(_READ_ANEW.search(str(problem)) for problem in self.now)

    def _unreached_by_leaks(self, stored: RunInfo) -> dict[int, int] | None:
        try:
            then = list(self.with_leaks)
        except InputError:
            return None
        if not then or fingerprint(then) != stored.fingerprint:
            return None
        pairs = enumerate(zip(then, self.now, strict=False))
        return {i: i for i, (old, new) in pairs if old == new and old.controls == new.controls}

    def _by_line(
        self, stored: RunInfo, results: Iterable[Result], today: RunInfo
    ) -> dict[int, int] | None:
        """Some problems have changed, and the stored results are found again by their lines."""
        places: defaultdict[str, list[tuple[int, Problem]]] = defaultdict(list)
        for index, problem in enumerate(self.now):
            places[str(problem)].append((index, problem))
        firsts: dict[int, Result] = {}
        for result in results:
            firsts.setdefault(result.index, result)
        moved = {}
        for old, result in firsts.items():
            if not places[result.problem]:
                if not _is_same_command(stored, today.command):
                    return None
                continue
            new, problem = places[result.problem].pop(0)
            # A line tells neither the settings of its batch nor what a graph's file held.
            has_more = problem.controls or get_driver(problem.driver).digest_of_files(problem)
            is_due = not today.shard or today.shard.has(new)
            if is_due and _has_usual_mode(result, today) and not has_more:
                moved[old] = new
        return moved


def _has_usual_mode(result: Result, info: RunInfo) -> bool:
    mode = (info.settings or Settings()).mode
    if result.mode is None:  # the first release did not store it
        return not (mode.verifies and result.status is Status.UNCHECKED)
    return result.mode is mode


def older_default_threads(stored: RunInfo, command: Sequence[str] | None) -> tuple[int, ...]:
    """The threads that reading 1 gave this command. It knew no CPU quota, and gave Dask one."""
    counts = {target.threads for target in stored.targets if target.threads}
    then, now = (each.get("OMP_NUM_THREADS") for each in (stored.environment or {}, os.environ))
    is_due = stored.reading < READING and then == now and _is_same_command(stored, command)
    return tuple(counts) if is_due and len(counts) == 1 else ()


def _is_same_command(stored: RunInfo, command: Sequence[str] | None) -> bool:
    ours, theirs = (set(words or ()) - {"--resume"} for words in (stored.command, command))
    return bool(ours) and ours == theirs
