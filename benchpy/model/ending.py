"""How a run ends, where its results alone do not tell whether it is whole and sound."""

import signal

from msgspec import Struct


class WrapperFailure(Struct, frozen=True):
    """The program of --wrap ended badly, as valgrind does once it has seen an error."""

    program: str
    library: str  # the path of the one that its worker had loaded
    status: int | None  # negative for a signal; None if the program did not end

    def __str__(self) -> str:
        if self.status is None:
            return f"--wrap: {self.program} did not end after its worker, and was killed"
        return f"--wrap: {self.program} ended with {describe_exit(self.status)}"


class Ending(Struct, frozen=True, omit_defaults=True, tag="end"):
    """The last record of a search that lasts for a time, and of a run under --wrap."""

    wrapper_failures: tuple[WrapperFailure, ...] = ()


def describe_exit(status: int) -> str:
    """A process's exit status, or for a negative one the name of its signal."""
    if status >= 0:
        return f"exit status {status}"
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
