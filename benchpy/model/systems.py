"""The operating systems on which a library can be run."""

import sys

from benchpy.model.errors import InputError


def refuse_windows() -> None:
    """Raises `InputError` on Windows, since workers need POSIX signals and descriptors."""
    if sys.platform == "win32":
        raise InputError(
            "benchpy cannot run oneDNN on Windows, where only report, compare and --mode=L work; "
            "use WSL"
        )
