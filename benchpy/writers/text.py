"""Tables and sections as plain text."""

import textwrap
from collections.abc import Iterable

from benchpy.model.table import Figures, Plot, Table
from benchpy.model.wording import printable
from benchpy.writers.text_plot import plot_lines

_GAP = "  "
_LEAST_LAST_COLUMN = 24
USUAL_WIDTH = 80


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """`indent` starts each line after the first."""
    room = max(width, len(indent) + 1)
    return textwrap.wrap(text, room, subsequent_indent=indent, break_on_hyphens=False) or [""]


def is_command(line: str) -> bool:
    """Whether a line of a section is there to be copied, and so must stay whole."""
    return line.startswith(("  --", "  benchpy "))


def table_lines(table: Table, width: int | None = None) -> list[str]:
    """Lines with the cells aligned. The last column wraps where they would exceed `width`."""
    rows = [[printable(cell) for cell in row] for row in table.rows]
    if table.titles:
        rows = [list(table.titles), *([cell or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lead = sum(size + len(_GAP) for size in widths[:-1])
    lines = []
    for row in rows:
        *first, last = (
            cell.rjust(size) if position in table.numeric else cell.ljust(size)
            for position, (cell, size) in enumerate(zip(row, widths, strict=True))
        )
        rest: list[str] = []
        if width and lead + len(last.rstrip()) > width:
            last, *rest = wrapped(last, max(width - lead, _LEAST_LAST_COLUMN))
        lines.append(_GAP.join([*first, last]).rstrip())
        lines += [" " * lead + piece for piece in rest]
    return lines


def section_lines(sections: Iterable[Figures], width: int | None = None) -> list[str]:
    """Each section after an empty line. A table without titles is indented, as a list."""
    lines = []
    for section in sections:
        lines.append("")
        for part in section:
            if isinstance(part, Plot):
                if not part.is_detail:
                    title = wrapped(printable(part.title), width or USUAL_WIDTH)
                    lines += ["", *title, *plot_lines(part, width or USUAL_WIDTH)]
            elif isinstance(part, Table):
                indent = "" if part.titles else _GAP
                room = width and width - len(indent)
                lines += [indent + line for line in table_lines(part, width=room)]
            elif width and not is_command(part):
                lines += wrapped(printable(part), width, "    " if part.startswith(" ") else "")
            else:
                lines.append(printable(part))
    return lines
