"""Text that a run has to add to its records, in a form that every format can render."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    titles: Sequence[str] = ()
    numeric: Sequence[int] = ()  # the positions of the columns that hold numbers


# Lines and tables that belong together, such as the breakdown of a log. A screen wraps the lines,
# and the last column of a table. A line that starts with blanks elaborates on the one before. It
# stays whole if it is a command or a problem.
Section = list[str | Table]


class Line(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    marks: Sequence[float] = ()  # the x of the points that the text speaks of


class Plot(NamedTuple):
    title: str
    x_title: str
    y_title: str
    lines: Sequence[Line]
    is_logarithmic: bool = False  # along x
    x_names: Sequence[str] = ()  # for x of 0, 1, 2 and so on, where it is no quantity
    is_detail: bool = False  # only a page has room for it

    @property
    def xs(self) -> list[float]:
        return sorted({x for line in self.lines for x, _ in line.points})


# A section that may also hold plots. It is made from the records, so no file stores it.
Figures = Sequence[str | Table | Plot]


class Answer(NamedTuple):
    headline: str
    sections: Sequence[Figures] = ()
