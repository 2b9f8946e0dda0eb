"""Tables and sections as plain text."""

from collections.abc import Iterable

from benchpy.model.table import Section, Table
from benchpy.model.wording import printable


def table_lines(table: Table, blank: str = "-", pads_last: bool = False) -> list[str]:
    """Lines with the cells aligned. `blank` stands for an empty cell under a title."""
    rows = [[printable(cell) for cell in row] for row in table.rows]
    if table.titles:
        rows = [list(table.titles), *([cell or blank for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = (
            cell.rjust(width) if position in table.numeric else cell.ljust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        line = "  ".join(padded)
        lines.append(line if pads_last else line.rstrip())
    return lines


def section_lines(sections: Iterable[Section]) -> list[str]:
    """Each section after an empty line. A table without titles is indented, as a list."""
    lines = []
    for section in sections:
        lines.append("")
        for part in section:
            if isinstance(part, str):
                lines.append(printable(part))
            else:
                indent = "" if part.titles else "  "
                lines += [indent + line for line in table_lines(part)]
    return lines
