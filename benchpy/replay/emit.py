"""Problems as batch files, one for each driver."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.replay.translation import ANY_TAG


def emit(problems: Iterable[Problem], folder: Path, log: Path) -> list[Path]:
    by_file: dict[Path, list[Problem]] = {}
    for problem in problems:
        by_file.setdefault(folder / f"{problem.driver}.batch", []).append(problem)
    try:
        if log.is_file() and any(path.exists() and path.samefile(log) for path in by_file):
            raise InputError(f"--emit {folder}: this would overwrite the log")
        folder.mkdir(parents=True, exist_ok=True)
        for path, own in by_file.items():
            path.write_text("".join(f"{line}\n" for line in _lines(own)), encoding="utf-8")
    except OSError as error:
        raise InputError(f"--emit {folder}: {error.strerror}") from None
    return list(by_file)


def _lines(problems: Iterable[Problem]) -> Iterator[str]:
    yield "# From a verbose log, the costliest first. A name is the first line and the count."
    for problem in problems:
        words = str(problem).split()[1:]
        yield " ".join(["--reset", *words])
        if ANY_TAG in words:  # --reset leaves it in force
            yield ANY_TAG.replace("false", "true")
