"""A page that a worker keeps up to date, so that the manager can tell where it died."""

import mmap
from typing import Literal

SIZE = 4096
Phase = Literal["benchpy", "creation", "execution", "destruction"]
_PHASES: tuple[Phase, ...] = ("benchpy", "creation", "execution", "destruction")
_POSITION, _PHASE, _NOTE = 0, 1, 2


class Marker:
    MAX_POSITIONS = 256

    def __init__(self, descriptor: int):
        self._page = mmap.mmap(descriptor, SIZE)

    @property
    def position(self) -> int:
        """The index of the running job in its batch."""
        return self._page[_POSITION]

    @position.setter
    def position(self, position: int) -> None:
        self._page[_POSITION] = position

    @property
    def phase(self) -> Phase:
        return _PHASES[self._page[_PHASE]]

    @phase.setter
    def phase(self, phase: Phase) -> None:
        self._page[_PHASE] = _PHASES.index(phase)

    @property
    def note(self) -> str:
        """The implementation, and after a line break what is known of a fault."""
        return self._page[_NOTE:].partition(b"\0")[0].decode(errors="replace")

    @note.setter
    def note(self, note: str) -> None:
        data = note.encode()[: SIZE - _NOTE - 1] + b"\0"
        self._page[_NOTE : _NOTE + len(data)] = data
