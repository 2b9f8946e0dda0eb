"""A terminal's tables. Each problem has a label, and one or more lines of cells."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple
from unicodedata import east_asian_width

from benchpy.writers.columns import AnyRecord, Column
from benchpy.writers.text import wrapped

_GAP = "  "
_AMPLE_LABEL = 48  # no further column is shown at the cost of this
_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


class Cell(NamedTuple):
    text: str = ""
    style: str = ""


class Entry(NamedTuple):
    label: str
    lines: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()


class Grid(NamedTuple):
    titles: Sequence[str]
    entries: Sequence[Entry]
    numeric: Sequence[int] = ()  # the positions of the columns that hold numbers

    def widths(self) -> list[int]:
        lines = [line for entry in self.entries for line in entry.lines]
        return [
            max(len(title), *(len(line[position].text) for line in lines))
            for position, title in enumerate(self.titles)
        ]

    def room_for_labels(self, width: int) -> int:
        return width - sum(size + len(_GAP) for size in self.widths())

    @property
    def longest_label(self) -> int:
        return max(len("problem"), *(_length(entry.label) for entry in self.entries))

    def lines(self, width: int) -> list[str]:
        """Labels stand beside their cells, or above them if that takes fewer lines.

        Nothing is left out: a label or a cell that is too long goes on in the next line.
        """
        room = min(self.room_for_labels(width), self.longest_label)
        words = (word for entry in self.entries for word in ["problem", *entry.label.split()])
        above = list(self._lines(width, room=0))
        if room < max(map(_length, words)):
            return above
        return min(list(self._lines(width, room)), above, key=len)

    def _lines(self, width: int, room: int) -> Iterator[str]:
        widths, is_beside = self.widths(), room > 0
        while sum(size + len(_GAP) for size in widths) > width and max(widths) > 1:
            widths[widths.index(max(widths))] -= 1
        titles = [Cell(title, "bold") for title in self.titles]
        rule = [Cell("-" * size, "dim") for size in widths]
        lead = [styled("problem".ljust(room), "bold"), styled("-" * room, "dim")]
        yield from self._joined(lead if is_beside else [], room, [titles, rule], widths)
        for label, lines, notes in self.entries:
            pieces = wrapped(label, room or width, " ")
            if not is_beside:
                yield from pieces
            padded = [piece + " " * (room - _length(piece)) for piece in pieces if is_beside]
            yield from self._joined(padded, room, lines, widths)
            for note in notes:
                yield from (styled(piece, "dim") for piece in wrapped(_GAP + note, width, _GAP))

    def _joined(
        self, labels: Sequence[str], room: int, lines: Sequence[Sequence[Cell]], widths: list[int]
    ) -> Iterator[str]:
        texts = []
        for line in lines:
            columns = [_broken(cell.text, size) for cell, size in zip(line, widths, strict=True)]
            for pieces in zip_longest(*columns, fillvalue=""):
                cells = []
                for position, piece in enumerate(pieces):
                    blanks = " " * (widths[position] - len(piece))
                    text = styled(piece, line[position].style)
                    cells.append(blanks + text if position in self.numeric else text + blanks)
                texts.append(_GAP.join(cells))
        for label, text in zip_longest(labels, texts, fillvalue=""):
            yield f"{label or ' ' * room}{_GAP}{text}".rstrip()


def fitted_grid(
    columns: Sequence[Column[AnyRecord]],
    optional: Sequence[Column[AnyRecord]],
    problems: Sequence[tuple[str, Sequence[AnyRecord], Sequence[str]]],
    cell: Callable[[Column[AnyRecord], AnyRecord], Cell],
    width: int,
) -> Grid:
    """A grid of problems, each a label, records and notes, with a line for each record.

    Empty columns are left out. So are `optional` ones, from the last on, until the labels fit.
    """
    records = [record for _, own, _ in problems for record in own]
    shown = [column for column in columns if any(map(column.text, records))]
    dispensable = [column for column in optional if column in shown]
    while True:
        entries = [
            Entry(label, [[cell(column, record) for column in shown] for record in own], notes)
            for label, own, notes in problems
        ]
        numeric = [position for position, column in enumerate(shown) if column.is_figure]
        grid = Grid([column.title for column in shown], entries, numeric)
        if not dispensable or grid.room_for_labels(width) >= min(grid.longest_label, _AMPLE_LABEL):
            return grid
        shown.remove(dispensable.pop())


def styled(text: str, style: str) -> str:
    if not (text and style) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m"


def _length(text: str) -> int:
    """The columns that a text takes. A name may be in a script with wide characters."""
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)


def _broken(text: str, width: int) -> list[str]:
    """The lines of a cell. A kernel's name breaks after a colon or a plus, where it can."""
    if len(text) <= width:
        return [text]
    fitting = rf".{{1,{width}}}$|.{{0,{width - 1}}}[ :+]|.{{{width}}}"
    return [piece.strip() for piece in re.findall(fitting, text)]
