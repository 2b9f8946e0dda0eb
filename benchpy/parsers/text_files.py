"""The lines of a log, a batch, benchdnn's output or a result file."""

import io
import re
import sys
from collections.abc import Generator
from functools import partial
from pathlib import Path

from benchpy.model.errors import InputError

STANDARD_INPUT = Path("-")
MAX_LINE_LENGTH = 20_000_000  # the first record of a result file can hold long tables
# These only word the message. The text is always read as UTF-8.
_ARCHIVES = {"\x1f\ufffd": "gzip", "(\ufffd/\ufffd": "zstd", "\ufffd7zXZ": "xz", "BZh9": "bzip2"}
_UTF_16 = re.compile(r"(?:[ -~]\0){8}")


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def text_lines(
    path: Path, longest: int = MAX_LINE_LENGTH, keeps_line_ends: bool = False
) -> Generator[str, None, None]:
    """Yields each line with its end. `-` is standard input. Raises `InputError`.

    LF, CR LF and CR each end a line, and come as LF unless `keeps_line_ends` is set.
    """
    name = name_of(path)
    if path == STANDARD_INPUT and (sys.stdin is None or sys.stdin.closed):
        raise InputError("standard input is closed")
    try:
        with (
            sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as data,
            io.TextIOWrapper(data, "utf-8-sig", "replace", "" if keeps_line_ends else None) as text,
        ):
            for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
                if len(line) > longest:
                    raise InputError(f"{name}:{number}: line of over {longest:,} characters")
                if number == 1 or "\0" in line:
                    _refuse_other_encodings(line, f"{name}:{number}", is_first=number == 1)
                yield line
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def _refuse_other_encodings(line: str, place: str, is_first: bool) -> None:
    for start, program in _ARCHIVES.items():
        if is_first and line.startswith(start):
            raise InputError(f"{place}: the file is compressed; unpack it with {program} -d")
    if _UTF_16.search(line):
        raise InputError(f"{place}: this text is UTF-16; save the whole file as UTF-8")
