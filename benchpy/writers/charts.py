"""The page's charts, as plotly figures. However many results there are, they stay small."""

import heapq
import html
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from math import log
from statistics import geometric_mean
from typing import Any

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Change
from benchpy.model.labels import labels_of, short_labels
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms
from benchpy.model.table import Plot
from benchpy.model.target import Series
from benchpy.model.wording import number, printable
from benchpy.writers import cells
from benchpy.writers.series_names import SeriesNames
from benchpy.writers.text import wrapped

Chart = dict[str, Any]  # title, caption, data, layout
_MAX_INTERVALS, _MAX_BARS, _MAX_POINTS, _MAX_TICKS = 40, 25, 3000, 16
_LABEL_WIDTH, _LINE_HEIGHT = 50, 16  # in characters, and in pixels
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f")
_VERDICT_COLOURS = {
    Change.REGRESSED: "#c62828",
    Change.INCONCLUSIVE: "#e69f00",
    Change.IMPROVED: "#00875f",
    Change.UNCHANGED: "#7f8c9a",
}
_LOG_AXIS = {"type": "log", "tickformat": "~g", "dtick": "D2"}  # ticks at 1, 2 and 5
_DASHED = {"color": "#7f8c9a", "width": 1, "dash": "dash"}


def chart_of(plot: Plot) -> Chart:
    data: list[dict[str, Any]] = []
    for line, colour in zip(plot.lines, cycle(_PALETTE)):
        points = line.points[:: len(line.points) // _MAX_POINTS + 1]
        trace = {"name": _plain(line.name), "x": [x for x, _ in points]}
        data.append(trace | {"y": [y for _, y in points], "mode": "lines+markers"})
        data[-1] |= {"line": {"color": colour}, "hovertemplate": "%{x}: %{y:.3~g}"}
    marked = [point for line in plot.lines for point in line.points if point[0] in line.marks]
    if marked:
        ring = {"symbol": "circle-open", "size": 16, "color": "#c62828", "line": {"width": 2}}
        trace = {"name": "lasting step" if plot.x_names else "cliff", "mode": "markers"}
        data.append(trace | {"x": [x for x, _ in marked], "y": [y for _, y in marked]})
        data[-1] |= {"marker": ring, "hoverinfo": "skip"}
    x_axis: dict[str, Any] = {"title": {"text": _plain(plot.x_title)}, "zeroline": False}
    xs = plot.xs
    if plot.is_logarithmic or plot.x_names:
        ticks = xs[:: len(xs) // _MAX_TICKS + 1]
        texts = [_plain(plot.x_names[int(x)]) if plot.x_names else str(x) for x in ticks]
        x_axis |= {"tickvals": ticks, "ticktext": texts, "automargin": True}
    x_axis["type"] = "log" if plot.is_logarithmic else "linear"
    y_axis = {"title": {"text": plot.y_title}, "rangemode": "tozero"}
    layout = {"height": 380, "xaxis": x_axis, "yaxis": y_axis}
    return {"title": printable(plot.title), "caption": "", "data": data, "layout": layout}


def _plain(text: str) -> str:
    """The text as a label. plotly reads some HTML there, and knows no entity for quotes."""
    lines = wrapped(printable(text), _LABEL_WIDTH)
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def _label_height(labels: Sequence[str]) -> int:
    return 4 + _LINE_HEIGHT * max(len(wrapped(label, _LABEL_WIDTH)) for label in labels)


def _rows_axis(labels: Sequence[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(_plain, labels)),
        "range": [len(labels) - 0.5, -0.5],
        "automargin": True,
        "zeroline": False,
    }


def _vertical(x: float) -> dict[str, Any]:
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": _DASHED}


def _whiskers(values: Sequence[float], intervals: Sequence[Sequence[float]]) -> dict[str, Any]:
    pairs = list(zip(values, intervals, strict=True))
    return {
        "array": [high - value for value, (_, high) in pairs],
        "arrayminus": [value - low for value, (low, _) in pairs],
        "thickness": 1.2,
        "width": 2,
    }


def intervals_chart(summary: Summary, terms: ComparisonTerms) -> Iterator[Chart]:
    """The most notable changes of time."""
    timed = (each for each in summary.comparisons() if each.ratio and each.interval)
    if not (worst := list(islice(timed, _MAX_INTERVALS))):
        return
    rows = sorted(worst, key=lambda comparison: -(comparison.ratio or 1))
    labels = labels_of(rows)
    if len(summary.compared_totals) > 1:
        labels = [
            f"{label} ({cells.place(row.series)})" for label, row in zip(labels, rows, strict=True)
        ]
    data = []
    for verdict, colour in _VERDICT_COLOURS.items():
        if chosen := {y: row for y, row in enumerate(rows) if row.verdict is verdict}:
            ratios = [row.ratio or 1 for row in chosen.values()]
            texts = [
                f"{_plain(row.problem)}<br>{cells.change(row.ratio)} ({cells.interval(row)})"
                for row in chosen.values()
            ]
            whiskers = _whiskers(ratios, [row.interval or () for row in chosen.values()])
            trace = {"name": verdict, "x": ratios, "y": list(chosen), "error_x": whiskers}
            marks = {"mode": "markers", "marker": {"color": colour, "size": 8}}
            data.append(trace | marks | {"text": texts, "hoverinfo": "text"})
    limit = 1 + terms.threshold / 100
    # One vague interval must not squeeze all the others.
    span = [log(value, 10) for value in (limit, 1 / limit, *(row.ratio or 1 for row in rows))]
    axis = {"title": {"text": "new time / base time"}, "type": "log"}
    meaning = "confidence intervals" if terms.paired else "unpaired: least and typical times"
    caption = f"Right is slower. Dashed lines are the threshold; whiskers are {meaning}."
    if summary.tally.timed > len(rows):
        caption += f" These are the {len(rows)} most notable of {summary.tally.timed:,}."
    yield {
        "title": "Change of time",
        "caption": caption,
        "data": data,
        "layout": {
            "height": 130 + _label_height(labels) * len(rows),
            "xaxis": axis | {"range": [min(span) - 0.05, max(span) + 0.05]},
            "yaxis": _rows_axis(labels),
            "shapes": [_vertical(limit), _vertical(1 / limit)],
        },
    }


class Speedups:
    """The speed-ups of the longest problems, and their mean over all."""

    def __init__(self) -> None:
        self._first: Series | None = None
        self._speedups = defaultdict[Series, "array[float]"](lambda: array("d"))
        self._longest: list[tuple[float, int, Sequence[Result]]] = []  # a heap
        self._count = 0

    def add(self, row: Row) -> None:
        timed = [result for result in row.as_written if result.time_ms]
        if timed and not self._first:
            self._first = timed[0].series
        # Only problems that the first target ran, so that all bars have one base.
        if len(timed) < 2 or timed[0].series != self._first:
            return
        self._count += 1
        for result in timed[1:]:
            self._speedups[result.series].append(result.speedup or 1)
        ms = max(result.typical_ms for result in timed)
        heapq.heappush(self._longest, (ms, -self._count, timed))
        if len(self._longest) > _MAX_BARS:
            heapq.heappop(self._longest)

    def chart(self, names: SeriesNames) -> Iterator[Chart]:
        if not (self._count and self._first):
            return
        shown = [row for _, _, row in sorted(self._longest, reverse=True)]
        shown.sort(key=lambda row: row[0].index)
        data: list[dict[str, Any]] = []
        for (series, everywhere), colour in zip(self._speedups.items(), cycle(_PALETTE[1:])):
            mean = geometric_mean(everywhere)
            bars = [(-1, mean, None), *_over_first(shown, series)]
            values = [value for _, value, _ in bars]
            whiskers = _whiskers(
                values, [interval or (value, value) for _, value, interval in bars]
            )
            trace = {
                "name": f"{_plain(names[series])}: {mean:.2f}x",
                "x": values,
                "y": [y + 1 for y, *_ in bars],
            }
            style = {"type": "bar", "orientation": "h", "marker": {"color": colour}}
            data.append(trace | style | {"error_x": whiskers, "hovertemplate": "%{x:.2f}x"})
        labels = [f"geometric mean of {self._count:,}", *short_labels(shown)[1]]
        caption = "Whiskers are 90% intervals, where they were timed in turns."
        if self._count > len(shown):
            caption += f" These are the {len(shown)} longest problems."
        yield {
            "title": f"Speed-up over {names[self._first]}",
            "caption": caption,
            "data": data,
            "layout": {
                "height": 130 + len(labels) * max(12 + 9 * len(data), _label_height(labels)),
                "xaxis": {"ticksuffix": "x", "range": [0, 1.2 * max(max(t["x"]) for t in data)]},
                "yaxis": _rows_axis(labels),
                "shapes": [_vertical(1)],
            },
        }


def _over_first(rows: Sequence[Sequence[Result]], series: Series) -> list[tuple[int, float, Any]]:
    """The row, the speed-up and its interval, wherever `series` has one."""
    return [
        (position, value, result.speedup_interval)
        for position, row in enumerate(rows)
        for result in row
        if result.series == series and (value := result.speedup)
    ]


class Roofline:
    """Each result's rate by its operations per byte, under the roofs of the measured peaks."""

    def __init__(self) -> None:
        self._count, self._stride = 0, 1
        self._rows: list[list[Result]] = []  # evenly spread over the run

    def add(self, row: Row) -> None:
        if not (results := [result for result in row.candidates if result.gflops and result.gbps]):
            return
        if self._count % self._stride == 0:
            self._rows.append(results)
        self._count += 1
        if len(self._rows) > 1 and len(self._rows) * len(results) > _MAX_POINTS:
            self._stride *= 2
            del self._rows[1::2]

    @property
    def _results(self) -> list[Result]:
        return [result for row in self._rows for result in row]

    def chart(self, names: SeriesNames) -> Iterator[Chart]:
        if not self._results:
            return
        by_series = defaultdict(list)
        for result in self._results:
            by_series[result.series].append(result)
        data: list[dict[str, Any]] = []
        for (series, own), colour in zip(by_series.items(), cycle(_PALETTE)):
            trace = {"name": _plain(names[series]), "mode": "markers", "hoverinfo": "text"}
            texts = [
                f"{_plain(r.problem)}<br>{number(r.gflops)} GFLOP/s {cells.peak(r)}" for r in own
            ]
            points = {"x": list(map(_intensity, own)), "y": [r.gflops for r in own], "text": texts}
            data.append(
                {**trace, **points, "marker": {"color": colour, "opacity": 0.75, "size": 7}}
            )
        roofs = list(self._roofs())
        caption = cells.PEAK_METHOD if roofs else "This run measured no peaks, so has no roofs."
        if self._stride > 1:
            caption += f" The points are a sample of {self._count:,} problems."
        yield {
            "title": "Roofline",
            "caption": caption,
            "data": data + roofs,
            "isFolded": True,
            "layout": {
                "height": 480,
                "xaxis": {"title": {"text": "operations per byte"}, **_LOG_AXIS},
                "yaxis": {"title": {"text": "GFLOP/s"}, **_LOG_AXIS},
            },
        }

    def _roofs(self) -> Iterator[dict[str, Any]]:
        """A roof for each type and thread count, under the best bandwidth that was measured."""
        intensities = list(map(_intensity, self._results))
        peaks: defaultdict[tuple[str, Any], list[tuple[float, float]]] = defaultdict(list)
        for result in self._results:
            if (peak := result.peak) and peak.gflops and peak.gbps:
                peaks[peak.type, result.threads].append((peak.gflops, peak.gbps))
        dashes = cycle(("solid", "dash", "dot", "dashdot"))
        for ((family, threads), found), dash in zip(peaks.items(), dashes, strict=False):
            gflops, gbps = map(max, zip(*found, strict=True))
            ridge = gflops / gbps
            xs = min(*intensities, ridge) / 2, ridge, max(*intensities, ridge) * 2
            rates = f"{number(gflops)} GFLOP/s, {number(gbps)} GB/s"
            yield {
                "name": _plain(f"{family} peak, {threads}t: {rates}"),
                "x": xs,
                "y": [min(gflops, gbps * x) for x in xs],
                "mode": "lines",
                "line": {"color": "#44505c", "width": 1.5, "dash": dash},
                "hoverinfo": "name",
            }


def _intensity(result: Result) -> float:
    """The operations for each byte."""
    return (result.gflops or 0) / (result.gbps or 1)
