"""Texts that wait in a temporary file, so that a run of any length takes little memory."""

import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

from benchpy.store.output_files import writing_to

_BYTES_IN_MEMORY = 4 << 20  # fewer need no file


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the Spool)
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q", [0])  # of each text, and of the end
        self._is_at_end = True

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, text: str) -> int:
        """Adds the text, and returns its position."""
        with writing_to("a temporary file"):
            if not self._is_at_end:  # a seek for each text would defeat the file's buffer
                self._file.seek(self._offsets[-1])
                self._is_at_end = True
            size = self._file.write(text.encode(errors="surrogatepass"))
        self._offsets.append(self._offsets[-1] + size)
        return len(self) - 1

    def __getitem__(self, position: int) -> str:
        start, end = self._offsets[position], self._offsets[position + 1]
        self._is_at_end = False
        self._file.seek(start)
        return self._file.read(end - start).decode(errors="surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))
