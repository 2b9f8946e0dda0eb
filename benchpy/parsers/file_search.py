"""Where the files that --batch and --case name are sought."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchpy.parsers.words import BUNDLED_INPUTS, Word

INPUTS_VARIABLE = "BENCHPY_INPUTS"


def named_file(word: Word) -> str:
    """The file that an option such as --batch names."""
    name = re.sub(r"""^(["'])(.*)\1$""", r"\2", word.text.partition("=")[2])
    if not name:
        raise word.error("needs a file name")
    return os.path.expanduser(name)


def input_folders(driver: str) -> list[Path]:
    """The folders of the user's collections of inputs, such as oneDNN's."""
    folders = []
    for entry in filter(None, os.environ.get(INPUTS_VARIABLE, "").split(os.pathsep)):
        root = Path(os.path.expanduser(entry))
        folders += [root / driver, root]
    # benchdnn looks beside its program, and its tests start in that folder.
    program = Path(sys.argv[0] if sys.argv else "")
    usual = (parent / "inputs" / driver for parent in (program.parent, Path()))
    return folders + [folder for folder in usual if os.path.isdir(folder)]


class FileSearch:
    """The search during one reading of an input. It remembers the folders of its batch files."""

    def __init__(self, opened: dict[Path, None], warn: Callable[[str], None]):
        """Starts a search that adds each batch file that is read to `opened`."""
        self._opened, self._warn = opened, warn
        # By driver, since their files share names such as shapes_ci.
        self._opened_folders: defaultdict[str, dict[Path, None]] = defaultdict(dict)

    def note_opened(self, word: Word, driver: str, path: Path) -> None:
        self._opened[path] = None
        if not path.is_relative_to(BUNDLED_INPUTS):
            # After a name such as ../conv/shapes, the folder that it started from stays ahead.
            start = Path(*path.parts[: -len(Path(named_file(word)).parts)])
            self._opened_folders[driver] |= dict.fromkeys((start, path.parent))

    def folders(self, word: Word, driver: str, also_above: bool = False) -> Iterator[Path]:
        """The folders to search, in order. `also_above` adds the one above the word's file."""
        # A bundled input means the same in every folder and environment.
        is_bundled = word.file and word.file.is_relative_to(BUNDLED_INPUTS)
        if not is_bundled:
            yield Path()
        if word.file:
            yield word.file.parent
            if also_above:
                yield Path(os.path.normpath(word.file.parent / ".."))
        yield BUNDLED_INPUTS / driver
        if not is_bundled:
            yield from self._opened_folders[driver]
            yield from input_folders(driver)

    def matches(
        self, word: Word, driver: str, names: Sequence[str], also_above: bool = False
    ) -> Iterator[Path]:
        """The paths that exist under one of the names, the best first."""
        for folder in self.folders(word, driver, also_above):
            yield from filter(os.path.exists, (folder / name for name in names))

    def warn_if_hiding(self, word: Word, chosen: Path, later: Iterator[Path]) -> None:
        """Says so when a bundled input is taken although the user has one of that name."""
        if not chosen.is_relative_to(BUNDLED_INPUTS):
            return
        if hidden := next((path for path in later if not path.samefile(chosen)), None):
            self._warn(
                f"{word.place}: {word.text} is benchpy's own {chosen}; "
                f"to read {hidden}, give that path"
            )

    def where_sought(self, word: Word, driver: str, name: str, also_above: bool = False) -> str:
        """The start of the message for a file that was not found."""
        if os.path.isabs(name):
            return "no such file"
        known = {Path(): "the current folder", BUNDLED_INPUTS / driver: "the bundled inputs"}
        folders = dict.fromkeys(self.folders(word, driver, also_above))
        places = ", ".join(known.get(folder, str(folder)) for folder in folders)
        if os.environ.get(INPUTS_VARIABLE):
            return f"no such file in {places}"
        return f"no such file in {places} ({INPUTS_VARIABLE} can name oneDNN's inputs folder)"
