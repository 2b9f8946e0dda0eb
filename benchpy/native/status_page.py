"""A page that a worker keeps up to date, so that its parent can tell where it died."""

import ctypes
import mmap
from typing import Self

MAX_POSITIONS = 256
_LONGEST_DETAIL = 3072


class StatusPage(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint8),  # of the running job in its batch
        ("has_executed", ctypes.c_bool),  # the library has run some kernel in this worker
        ("own_scratchpad", ctypes.c_bool),  # the job has passed, and now runs on the library's own
        ("phase", ctypes.c_char * 16),  # it is empty outside the library
        ("lack_of_type", ctypes.c_char * 128),  # why the running graph may have no kernel
        ("impl", ctypes.c_char * 512),
        ("thrown", ctypes.c_char * 32),  # the status in an exception that the library did not catch
        ("detail", ctypes.c_char * _LONGEST_DETAIL),  # of that, or of a bad access to memory
    )

    @classmethod
    def of_file(cls, descriptor: int) -> Self:
        return cls.from_buffer(mmap.mmap(descriptor, mmap.PAGESIZE))

    def begin(self, impl: str, own_scratchpad: bool = False) -> None:
        """Names the implementation that is running, if any, and forgets the last one's note."""
        self.impl, self.own_scratchpad = impl.encode(), own_scratchpad
        self.thrown = self.detail = b""

    def note(self, detail: str, thrown: str = "") -> None:
        self.detail, self.thrown = detail.encode()[:_LONGEST_DETAIL], thrown.encode()
