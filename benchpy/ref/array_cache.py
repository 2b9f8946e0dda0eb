"""Keeps recent arrays, since a sweep over layouts or post-ops asks for the same ones again."""

from collections import OrderedDict
from threading import Lock
from typing import Any

_MOST_BYTES = 96 << 20
_LARGEST = 20 << 20  # bytes of one entry
_SMALL = 1 << 19  # bytes; anything larger is kept only once it has been made twice
_ENTRY_BYTES = 1024  # about what a key and an entry take


class ArrayCache:
    """A cache with a limit in bytes, which drops what was used least recently."""

    def __init__(self) -> None:
        self._entries: OrderedDict[object, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()  # a reference may run on several threads

    def get(self, key: object) -> Any:
        """The value that was kept, or None."""
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def is_worth_keeping(self, key: object, size: int) -> bool:
        """Whether to keep a value that was just made. Most large ones are needed only once."""
        if size <= _SMALL or (size <= _LARGEST and key in self._entries):
            return True
        if size <= _LARGEST:
            self.keep(key, None, 0)
        return False

    def keep(self, key: object, value: Any, size: int) -> None:
        """Keeps a value of `size` bytes, which must never change.

        A key with an object's `id` needs that object in its value, so that no other gets the id.
        """
        with self._lock:
            self._bytes -= self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size + _ENTRY_BYTES
            self._bytes += size + _ENTRY_BYTES
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bytes = 0


RECENT = ArrayCache()  # fills, their packed bytes, products and whole references share its limit
