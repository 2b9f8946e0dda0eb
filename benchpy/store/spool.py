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
_BYTES_AT_ONCE = 1 << 18
_RECENT_BLOCKS = 256  # so many stretches, such as the files of a merge, can be read side by side


class Spool(Generic[T]):
    """Items of one type, which msgspec packs in blocks.

    Reading an item unpacks its block, so blocks of one suit large items and a random order.
    """

    def __init__(self, kind: Any, block_size: int = 16):
        self._block_size = block_size
        self._encoder, self._decoder = msgpack.Encoder(), msgpack.Decoder(list[kind])
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the Spool)
        weakref.finalize(self, self._file.close)
        self._count = 0
        self._last_block: list[T] = []
        self._unwritten = bytearray()
        self._offsets = array("Q", [0])  # of each packed block, and of the end
        self._pickled: set[int] = set()
        self._recent: dict[int, list[T]] = {}

    def __len__(self) -> int:
        return self._count

    def append(self, item: T) -> int:
        """Adds the item, and returns its position."""
        self._last_block.append(item)
        if len(self._last_block) == self._block_size:
            self._pack()
        self._count += 1
        return self._count - 1

    def __getitem__(self, position: int) -> T:
        number = position // self._block_size
        if number not in self._recent:
            if len(self._recent) == _RECENT_BLOCKS:
                self._recent.clear()
            self._recent[number] = self._block(number)
        return self._recent[number][position % self._block_size]

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._offsets)):
            yield from self._block(number)

    def _pack(self) -> None:
        try:
            packed = self._encoder.encode(self._last_block)
        except (OverflowError, UnicodeEncodeError):  # beyond 64 bits, or a name that is no UTF-8
            packed = pickle.dumps(self._last_block)
            self._pickled.add(len(self._offsets) - 1)
        self._last_block = []
        self._offsets.append(self._offsets[-1] + len(packed))
        self._unwritten += packed
        if len(self._unwritten) > _BYTES_AT_ONCE:
            self._write()

    def _write(self) -> None:
        with writing_to("a temporary file"):
            self._file.seek(self._offsets[-1] - len(self._unwritten))
            self._file.write(self._unwritten)
            self._file.flush()
        self._unwritten.clear()

    def _block(self, number: int) -> list[T]:
        if number == len(self._offsets) - 1:
            return self._last_block
        if self._unwritten:
            self._write()
        start = self._offsets[number]
        self._file.seek(start)
        packed = self._file.read(self._offsets[number + 1] - start)
        unpack = pickle.loads if number in self._pickled else self._decoder.decode
        block: list[T] = unpack(packed)
        return block
