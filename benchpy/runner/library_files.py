"""Notices that a library was rebuilt, between the calls of a Session or amid a run."""

from pathlib import Path

from benchpy.model.errors import RunError
from benchpy.model.files import content_hash, file_stamp
from benchpy.model.target import LibraryInfo


class LibraryFiles:
    def __init__(self) -> None:
        self._stamps: dict[str, object] = {}
        self._libraries: dict[str, LibraryInfo] = {}  # by path

    def watch(self, library: LibraryInfo) -> None:
        self._libraries[library.path] = library
        # A build moves these links to its new version, and leaves the old file where it is.
        links = ("libdnnl.so", f"libdnnl.so.{library.version.partition('.')[0]}")
        beside_core = [str(Path(library.core_path).with_name(link)) for link in links]
        for path in (library.path, library.core_path, *beside_core):
            self._stamps.setdefault(path, file_stamp(path))

    def have_changed(self) -> bool:
        return any(file_stamp(path) != stamp for path, stamp in self._stamps.items())

    def check_unchanged(self, library_path: str) -> None:
        """Raises `RunError` if a new worker would load another build than its run names."""
        if not (library := self._libraries.get(library_path)):
            return
        hashes = {library.core_path: library.core_hash} | {library.path: library.content_hash}
        for path, known_hash in hashes.items():
            stamp = file_stamp(path)
            if stamp != self._stamps[path] and (not stamp or content_hash(path) != known_hash):
                raise RunError(f"{path} was changed or removed during the run")
