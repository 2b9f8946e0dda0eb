"""A user's regular expression, which cannot stall a run."""

from benchpy.model.errors import InputError

SEARCH_SECONDS = 1  # for one line


class Pattern:
    def __init__(self, text: str, place: str = ""):
        """Compiles `text`. `place` says where it stands, in case a search takes too long."""
        import regex  # unlike `re`, it can give up; it is slow to import

        self.text, self.place = text, place
        try:
            self._compiled = regex.compile(text)
        except (regex.error, OverflowError, RecursionError, MemoryError) as error:
            raise InputError(f"not a regular expression: {error}") from None

    def is_in(self, line: str) -> bool:
        try:
            return self._compiled.search(line, timeout=SEARCH_SECONDS) is not None
        except TimeoutError:
            raise InputError(
                f"{self.place}: the pattern takes over {SEARCH_SECONDS} s for one problem; "
                "avoid repeats within repeats, as in (.*)*"
            ) from None
