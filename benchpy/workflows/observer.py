"""How a caller follows a workflow while it runs."""

from typing import TYPE_CHECKING

from benchpy.workflows.request import Keyword

if TYPE_CHECKING:
    from benchpy.report import Stream
    from benchpy.writers.base import Writer


class Observer:
    """Follows a workflow in silence, and keeps its warnings. The command line has its own."""

    command: tuple[str, ...] | None = None  # for the first record of a run
    origin = "args"  # where messages say that a driver's words stand
    keeps_records = True
    writes_default_files = False  # whether `fuzz` and `repro` write a file that `output` lacks

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def spell(self, keyword: Keyword, value: object) -> str:
        return f"{keyword.name}={value!r}"

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def tell(self, message: str) -> None:
        """Gets a line about what is being done."""

    def progress(self, text: str) -> None:
        """Gets a line that replaces the last. An empty one ends them."""

    def screen(self, stream: "Stream") -> "Writer | None":
        """What is to show a run's records as they arrive."""
        return None
