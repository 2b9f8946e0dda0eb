"""A list that waits in a temporary file, so that a run of any length takes little memory."""

import pickle
import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, TypeVar

from msgspec import msgpack

from benchpy.store.output_files import writing_to

T = TypeVar("T")
_BYTES_IN_MEMORY = 16 << 20  # a shorter list needs no file
_BYTES_AT_ONCE = 1 << 16


class Spool(Generic[T]):
    """Items of one type, which msgspec packs. Reading one gives a copy."""

    def __init__(self, kind: Any):
        self._encoder, self._decoder = msgpack.Encoder(), msgpack.Decoder(kind)
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the Spool)
        weakref.finalize(self, self._file.close)
        self._unwritten = bytearray()
        self._offsets = array("Q", [0])  # of each item, and of the end
        self._pickled: set[int] = set()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, item: T) -> int:
        """Returns the item's position."""
        position = len(self._offsets) - 1
        try:
            packed = self._encoder.encode(item)
        except (OverflowError, UnicodeEncodeError):  # beyond 64 bits, or a name that is no UTF-8
            packed = pickle.dumps(item)
            self._pickled.add(position)
        self._offsets.append(self._offsets[-1] + len(packed))
        self._unwritten += packed
        if len(self._unwritten) > _BYTES_AT_ONCE:
            self._write()
        return position

    def _write(self) -> None:
        with writing_to("a temporary file"):
            self._file.seek(self._offsets[-1] - len(self._unwritten))
            self._file.write(self._unwritten)
            self._file.flush()
        self._unwritten.clear()

    def __getitem__(self, position: int) -> T:
        if self._unwritten:
            self._write()
        start = self._offsets[position]
        self._file.seek(start)
        packed = self._file.read(self._offsets[position + 1] - start)
        item: T = (
            pickle.loads(packed) if position in self._pickled else self._decoder.decode(packed)
        )
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))
