"""Draws a plot in plain characters."""

from itertools import cycle, pairwise
from math import log
from string import ascii_lowercase

from benchpy.model.table import Plot
from benchpy.model.wording import number, printable

_HEIGHT, _MOST_WIDTH, _LEAST_WIDTH = 11, 100, 20
_SYMBOLS = "o+x*#@" + ascii_lowercase.replace("o", "").replace("x", "")


def plot_lines(plot: Plot, width: int) -> list[str]:
    """The curves with their axes. Marks stand under the axis, and a legend follows."""
    low, high = _y_range(plot)
    levels = {0: high, _HEIGHT // 2: (low + high) / 2, _HEIGHT - 1: low}
    margin = max(len(number(level)) for level in levels.values())
    columns = _columns(plot, max(min(width, _MOST_WIDTH) - margin - 3, _LEAST_WIDTH))
    canvas = [[" "] * (max(columns.values()) + 1) for _ in range(_HEIGHT)]

    def row_of(y: float) -> int:
        return round((high - y) / (high - low) * (_HEIGHT - 1))

    for line in plot.lines:
        for (x0, y0), (x1, y1) in pairwise(line.points):
            for column in range(columns[x0] + 1, columns[x1]):
                share = (column - columns[x0]) / (columns[x1] - columns[x0])
                canvas[row_of(y0 + (y1 - y0) * share)][column] = "."
    for line, symbol in zip(plot.lines, cycle(_SYMBOLS)):
        for x, y in line.points:
            canvas[row_of(y)][columns[x]] = symbol
    marks = {columns[x] for line in plot.lines for x in line.marks}
    axis = "".join("^" if column in marks else "-" for column in range(len(canvas[0])))
    lines = [
        f"{number(levels.get(row)):>{margin}} |{''.join(canvas[row])}" for row in range(_HEIGHT)
    ]
    lines += [f"{'':{margin}} +{axis}", f"{'':{margin}}  {_ticks(plot, columns)}"]
    if len(plot.lines) > 1:
        legend = zip(plot.lines, cycle(_SYMBOLS))
        lines += [f"{'':{margin}}  {symbol} {printable(line.name)}" for line, symbol in legend]
    return [line.rstrip() for line in lines]


def _y_range(plot: Plot) -> tuple[float, float]:
    """Rates start at 0. A history shows changes, and enough around them to keep noise flat."""
    values = [y for line in plot.lines for _, y in line.points]
    if plot.x_names:
        return min(min(values), max(values) / 1.3), max(values)
    return 0, max(values) or 1


def _columns(plot: Plot, width: int) -> dict[float, int]:
    xs = plot.xs
    places = [log(x) if plot.is_logarithmic else x for x in xs]
    span = places[-1] - places[0] or 1
    return {x: round((p - places[0]) / span * (width - 1)) for x, p in zip(xs, places, strict=True)}


def _ticks(plot: Plot, columns: dict[float, int]) -> str:
    """As many values as fit, each starting under its point. The last one ends there."""
    names = {x: printable(plot.x_names[int(x)]) if plot.x_names else str(x) for x in columns}
    *others, last = columns
    last_start = max(columns[last] + 1 - len(names[last]), 0)
    text = ""
    for x in others:
        is_clear = not text or len(text) < columns[x] - 1
        if is_clear and columns[x] + len(names[x]) < last_start - 1:
            text = text.ljust(columns[x]) + names[x]
    return text.ljust(last_start) + names[last]
