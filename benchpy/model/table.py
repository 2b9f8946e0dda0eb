"""Text that a run has to add to its records, in a form that every format can render."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    titles: Sequence[str] = ()
    numeric: Sequence[int] = ()  # the positions of the columns that hold numbers


# Lines and tables that belong together, such as the breakdown of a log. A screen wraps the lines,
# and the last column of a table. A line that starts with blanks elaborates on the one before, and
# stays whole, since it may be a command.
Section = list[str | Table]
