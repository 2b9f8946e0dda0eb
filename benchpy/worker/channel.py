"""The private connection between a worker and its parent."""

import os
import pickle
from typing import Any

_LENGTH_BYTES = 8


class Channel:
    """Carries objects over a socket, which its owner closes.

    multiprocessing has the same, but its import would add a tenth to each worker's start.
    """

    def __init__(self, descriptor: int):
        self._descriptor = descriptor

    def send(self, value: object) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        unsent = memoryview(len(data).to_bytes(_LENGTH_BYTES) + data)
        while unsent:
            unsent = unsent[os.write(self._descriptor, unsent) :]

    def receive(self) -> Any:
        """Waits for the next object. Raises `EOFError` if the other end has closed."""
        length = int.from_bytes(self._read(_LENGTH_BYTES))
        return pickle.loads(self._read(length))

    def _read(self, length: int) -> bytearray:
        data = bytearray()
        while len(data) < length:
            part = os.read(self._descriptor, length - len(data))
            if not part:
                raise EOFError
            data += part
        return data
