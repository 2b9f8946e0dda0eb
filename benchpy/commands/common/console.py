"""The Session of a command, which shows what happens on standard output and standard error."""

import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

import click

from benchpy.model.wording import printable
from benchpy.session import Session
from benchpy.workflows.observer import Observer
from benchpy.workflows.request import Keyword

if TYPE_CHECKING:  # a run starts its workers first, and imports these while it waits for them
    from benchpy.report import Stream
    from benchpy.writers.base import Writer

SECONDS_BETWEEN_LINES = 30
Screen = Callable[["Stream"], "Writer | None"]


def usual(stream: "Stream") -> "Writer":
    from benchpy.report import usual_screen

    return usual_screen(sys.stdout, stream)


def console_session(
    jobs: int | None = None, screen: Screen = usual, keeps_records: bool = False
) -> Session:
    """Records are kept only on request, since a run may have millions."""
    return Session(jobs=jobs, observer=_Console(screen, keeps_records))


def warn(message: str) -> None:
    _remark(f"warning: {printable(message)}\n")


def _remark(text: str) -> None:
    """Writes to standard error. If nobody reads that any more, the files must still be written."""
    with suppress(OSError):
        click.echo(text, err=True, nl=False)


class _Console(Observer):
    origin = "command line"
    writes_default_files = True

    def __init__(self, screen: Screen, keeps_records: bool):
        super().__init__()
        self.keeps_records = keeps_records
        self.command = ("benchpy", *sys.argv[1:])
        self._screen, self._last_progress = screen, monotonic()

    def spell(self, keyword: Keyword, value: object) -> str:
        return f"{self.origin}: {keyword.flag}={printable(str(value))}"

    def warn(self, message: str) -> None:
        warn(message)

    def tell(self, message: str) -> None:
        _remark(f"{printable(message)}\n")

    def progress(self, text: str) -> None:
        """A terminal's line is replaced. A log gets a line now and then, so it shows no hang."""
        waited = monotonic() - self._last_progress
        if sys.stderr.isatty() and (not text or waited > 0.2):
            _remark(f"\x1b[K{text}\r")
        elif text and waited > SECONDS_BETWEEN_LINES:
            _remark(f"{text}\n")
        else:
            return
        self._last_progress = monotonic()

    def screen(self, stream: "Stream") -> "Writer | None":
        return self._screen(stream)
