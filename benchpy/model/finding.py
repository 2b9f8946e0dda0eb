"""What a search for bugs comes to."""

from dataclasses import dataclass

from benchpy.model.result import Result


@dataclass
class Finding:
    """A failure in its simplest known form, and the failure that it was found as."""

    result: Result
    original: Result
    count: int = 1  # of the failures that it stands for
    repeats: bool = True  # alone in a fresh worker
    minimal: bool = False  # no single step makes it simpler
    settings: tuple[str, ...] = ()  # the --fill and --check that it needs

    @property
    def known_bug(self) -> str | None:
        """The known bug that each of its failures matched as it was found."""
        return self.original.known_bug

    @property
    def resembles(self) -> str | None:
        """The known bug that only its simplest form matches.

        That excuses nothing, since shrinking can stray from a new fault to a known one.
        """
        return None if self.known_bug else self.result.known_bug
