"""A page that a worker keeps up to date, so that its parent can tell where it died."""

import mmap
from typing import Literal, NamedTuple

SIZE = 4096
Phase = Literal["benchpy", "creation", "execution", "destruction"]
_PHASES: tuple[Phase, ...] = ("benchpy", "creation", "execution", "destruction")
_POSITION, _PHASE, _HAS_EXECUTED, _OWN_SCRATCHPAD = range(4)
_LACK_OF_TYPE, _NOTE = 4, 128  # where these two texts start


class Note(NamedTuple):
    impl: str
    detail: str = ""  # of a bad access to memory, or of an exception
    thrown: str = ""  # the status in an exception that the library did not catch


class StatusPage:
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
        if phase == "execution":
            self._page[_HAS_EXECUTED] = 1

    @property
    def has_executed(self) -> bool:
        """Whether the library has ever run a kernel in this worker."""
        return bool(self._page[_HAS_EXECUTED])

    @property
    def lack_of_type(self) -> str:
        """Why the library may have no kernel for the running graph. It then ends the process."""
        return self._page[_LACK_OF_TYPE:_NOTE].rstrip(b"\0").decode()

    @lack_of_type.setter
    def lack_of_type(self, reason: str) -> None:
        self._page[_LACK_OF_TYPE:_NOTE] = reason.encode().ljust(_NOTE - _LACK_OF_TYPE, b"\0")

    @property
    def own_scratchpad(self) -> bool:
        """Whether the problem has passed, and is now tried with the library's own scratchpad."""
        return bool(self._page[_OWN_SCRATCHPAD])

    def begin(self, impl: str, own_scratchpad: bool = False) -> None:
        """Names the implementation that is running, if any, and forgets the last one's note."""
        self._page[_OWN_SCRATCHPAD] = own_scratchpad
        self._write_note(impl)

    def add_bad_access(self, description: str) -> None:
        self._write_note(f"{self.note.impl}\n{description}")

    def add_thrown(self, status: str, message: str) -> None:
        self._write_note(f"{self.note.impl}\n{message}\n{status}")

    @property
    def note(self) -> Note:
        text = self._page[_NOTE:].partition(b"\0")[0].decode(errors="replace")
        return Note(*text.split("\n", 2))

    def _write_note(self, note: str) -> None:
        data = note.encode()[: SIZE - _NOTE - 1] + b"\0"
        self._page[_NOTE : _NOTE + len(data)] = data
