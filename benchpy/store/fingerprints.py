"""Hashes that tell whether a stored run is of the same problems and data as another."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import xxhash

from benchpy.drivers import get_driver
from benchpy.model.files import content_hash
from benchpy.model.problem import Problem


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
