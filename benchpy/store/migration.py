"""Tells whether a stored run is of today's problems, also where a release read them otherwise."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import xxhash

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.parsers.words import BUNDLED_INPUTS


def fingerprint(problems: Iterable[Problem]) -> str:
    """A hash of what a command expands to, so that an edited batch or graph makes another command.

    Stored files hold it, so the text that is hashed must never change.
    """
    digest = xxhash.xxh3_128()
    for problem in problems:
        files = get_driver(problem.driver).digest_of_files(problem)
        digest.update(f"{problem}{problem.controls}{files}\n".encode())
    return digest.hexdigest()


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
        if today.bundled_inputs in (None, stored.bundled_inputs):
            return None
        return self._by_line(stored, results, today)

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
        """A bundled input has changed, and the stored results are found again by their lines."""
        places: defaultdict[str, list[tuple[int, Problem]]] = defaultdict(list)
        for index, problem in enumerate(self.now):
            places[str(problem)].append((index, problem))
        firsts: dict[int, Result] = {}
        for result in results:
            firsts.setdefault(result.index, result)
        moved = {}
        for old, result in firsts.items():
            if not places[result.problem]:
                if not _is_same_command(stored, today):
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


def _is_same_command(stored: RunInfo, today: RunInfo) -> bool:
    ours, theirs = (set(info.command or ()) - {"--resume"} for info in (stored, today))
    return bool(ours) and ours == theirs
