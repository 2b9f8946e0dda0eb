"""The page's charts, as plotly figures. However many results there are, they stay small."""

import heapq
import html
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from math import log
from statistics import geometric_mean
from sys import intern
from typing import Any

from benchpy.model.comparison import Change, Comparison
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.table import Plot
from benchpy.model.target import Series
from benchpy.model.wording import number, printable
from benchpy.writers import cells
from benchpy.writers.columns import ResultRow
from benchpy.writers.labels import labels_of, short_labels
from benchpy.writers.worst_first import WorstFew

Chart = dict[str, Any]  # title, caption, data, layout
_MAX_INTERVALS, _MAX_BARS, _MAX_POINTS, _MAX_TICKS = 40, 25, 3000, 16
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f")
_VERDICT_COLOURS = {
    Change.REGRESSED: "#c62828",
    Change.INCONCLUSIVE: "#e69f00",
    Change.IMPROVED: "#00875f",
    Change.UNCHANGED: "#7f8c9a",
}
_LOG_AXIS = {"type": "log", "tickformat": "~g", "dtick": "D2"}  # ticks at 1, 2 and 5
_DASHED = {"color": "#7f8c9a", "width": 1, "dash": "dash"}


class Charts:
    """Follows a run, and keeps only what its charts need."""

    def __init__(self, info: RunInfo):
        self._info = info
        self._names: dict[Series, str] = {}  # of those with any time
        self._intervals, self._speedups, self._roofline = _Intervals(), _Speedups(), _Roofline()

    def add_problem(self, rows: Sequence[ResultRow]) -> None:
        if self._info.history:  # its answers have the charts
            return
        for row in rows:
            series = row.record.series
            if row.record.time_ms:
                self._names[series] = row.target
            self._roofline.add(row.record, series)
        if not self._info.comparison:
            self._speedups.add([row.record for row in rows if not row.record.is_alternative])

    def add_comparison(self, comparison: Comparison) -> None:
        if not self._info.history:
            self._intervals.add(comparison)

    def figures(self) -> Iterator[Chart]:
        if self._info.comparison:
            yield from self._intervals.chart(self._info.comparison)
        yield from self._speedups.chart(self._names)
        yield from self._roofline.chart(self._names)


def chart_of(plot: Plot) -> Chart:
    data: list[dict[str, Any]] = []
    for line, colour in zip(plot.lines, cycle(_PALETTE)):
        points = line.points[:: len(line.points) // _MAX_POINTS + 1]
        trace = {"name": _plain(line.name, 70), "x": [x for x, _ in points]}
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


def _plain(text: str, most: int = 160) -> str:
    """The text as a label. plotly reads some HTML there, and knows no entity for quotes."""
    text = printable(text)
    return html.escape(text if len(text) <= most else "…" + text[1 - most :], quote=False)


def _rows_axis(labels: Sequence[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [_plain(label, 60) for label in labels],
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


class _Intervals:
    """The most notable changes of time."""

    def __init__(self) -> None:
        self._worst = WorstFew(_MAX_INTERVALS)
        self._series: set[Series] = set()

    def add(self, comparison: Comparison) -> None:
        if comparison.ratio and comparison.interval:
            self._worst.add(comparison)
            self._series.add(comparison.series)

    def chart(self, terms: ComparisonTerms) -> Iterator[Chart]:
        if not self._worst.count:
            return
        rows = sorted(self._worst.comparisons(), key=lambda comparison: -(comparison.ratio or 1))
        labels = labels_of(rows)
        if cells.are_several_places(self._series):
            labels = [
                f"{label} ({cells.place(row)})" for label, row in zip(labels, rows, strict=True)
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
        if self._worst.count > len(rows):
            caption += f" These are the {len(rows)} most notable of {self._worst.count:,}."
        yield {
            "title": "Change of time",
            "caption": caption,
            "data": data,
            "layout": {
                "height": 130 + 20 * len(rows),
                "xaxis": axis | {"range": [min(span) - 0.05, max(span) + 0.05]},
                "yaxis": _rows_axis(labels),
                "shapes": [_vertical(limit), _vertical(1 / limit)],
            },
        }


class _Speedups:
    """The speed-ups of the longest problems, and their mean over all."""

    def __init__(self) -> None:
        self._first: Series | None = None
        self._speedups = defaultdict[Series, "array[float]"](lambda: array("d"))
        self._longest: list[tuple[float, int, Sequence[Result]]] = []  # a heap
        self._count = 0

    def add(self, row: Sequence[Result]) -> None:
        timed = [result for result in row if result.time_ms]
        if timed and not self._first:
            self._first = timed[0].series
        # Only problems that the first target ran, so that all bars have one base.
        if len(timed) < 2 or timed[0].series != self._first:
            return
        self._count += 1
        for result in row:
            if value := cells.speedup_of(result, row):
                self._speedups[result.series].append(value)
        ms = max(cells.typical_ms(result) or 0 for result in timed)
        heapq.heappush(self._longest, (ms, -self._count, row))
        if len(self._longest) > _MAX_BARS:
            heapq.heappop(self._longest)

    def chart(self, names: Mapping[Series, str]) -> Iterator[Chart]:
        if not (self._count and self._first):
            return
        shown = [row for _, _, row in sorted(self._longest, reverse=True)]
        shown.sort(key=lambda row: row[0].index)
        data: list[dict[str, Any]] = []
        for (series, name), colour in zip(names.items(), cycle(_PALETTE)):
            if not (everywhere := self._speedups.get(series)):
                continue
            mean = geometric_mean(everywhere)
            bars = [(-1, mean, None), *_over_first(shown, series)]
            values = [value for _, value, _ in bars]
            whiskers = _whiskers(
                values, [interval or (value, value) for _, value, interval in bars]
            )
            trace = {
                "name": f"{_plain(name)}: {mean:.2f}x",
                "x": values,
                "y": [y + 1 for y, *_ in bars],
            }
            style = {"type": "bar", "orientation": "h", "marker": {"color": colour}}
            data.append(trace | style | {"error_x": whiskers, "hovertemplate": "%{x:.2f}x"})
        labels = [f"geometric mean of {self._count:,}", *short_labels(shown, brief=True)[1]]
        caption = "Whiskers are 90% intervals, where they were timed in turns."
        if self._count > len(shown):
            caption += f" These are the {len(shown)} longest problems."
        yield {
            "title": f"Speed-up over {names[self._first]}",
            "caption": caption,
            "data": data,
            "layout": {
                "height": 130 + len(labels) * (12 + 9 * len(data)),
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
        if result.series == series and (value := cells.speedup_of(result, row))
    ]


class _Roofline:
    """Each result's rate by its operations per byte, under the roofs of the measured peaks."""

    def __init__(self) -> None:
        self._xs, self._ys = array("d"), array("d")
        self._series: list[Series] = []
        self._problems: list[str] = []
        self._shares: list[str] = []  # of the peak
        self._peaks: dict[tuple[Series, str, float, float], None] = {}  # with the type and rates

    def add(self, result: Result, series: Series) -> None:
        if not (result.gflops and result.gbps):
            return
        self._xs.append(result.gflops / result.gbps)
        self._ys.append(result.gflops)
        self._series.append(series)
        self._problems.append(intern(result.problem))
        self._shares.append(intern(cells.peak(result)))
        if (peak := result.peak) and peak.gflops and peak.gbps:
            self._peaks[series, peak.type, peak.gflops, peak.gbps] = None

    def chart(self, names: Mapping[Series, str]) -> Iterator[Chart]:
        points = array("Q", (n for n, series in enumerate(self._series) if series in names))
        if not points:
            return
        shown = self._thinned(points) if len(points) > _MAX_POINTS else points
        data: list[dict[str, Any]] = []
        for (series, name), colour in zip(names.items(), cycle(_PALETTE)):
            if own := [point for point in shown if self._series[point] == series]:
                xs, ys = [self._xs[n] for n in own], [self._ys[n] for n in own]
                trace = {"name": _plain(name), "x": xs, "y": ys, "mode": "markers"}
                marker = {"color": colour, "opacity": 0.75, "size": 7}
                texts = list(map(self._text, own))
                data.append({**trace, "marker": marker, "text": texts, "hoverinfo": "text"})
        xs = [self._xs[point] for point in points]
        roofs = list(self._roofs(names, left=min(xs) / 2, right=max(xs) * 2))
        caption = cells.PEAK_METHOD if roofs else "This run measured no peaks, so has no roofs."
        if len(points) > _MAX_POINTS:
            caption += f" Of {len(points):,} points, overlapping ones are left out."
        yield {
            "title": "Roofline",
            "caption": caption,
            "data": data + roofs,
            "layout": {
                "height": 480,
                "xaxis": {"title": {"text": "operations per byte"}, **_LOG_AXIS},
                "yaxis": {"title": {"text": "GFLOP/s"}, **_LOG_AXIS},
            },
        }

    def _text(self, point: int) -> str:
        rate = f"{number(self._ys[point])} GFLOP/s {self._shares[point]}"
        return f"{_plain(self._problems[point])}<br>{rate}"

    def _thinned(self, points: Sequence[int]) -> Sequence[int]:
        """One point for each cell of the finest grid that leaves few enough."""
        xs, ys, series = self._xs, self._ys, self._series
        cell = 0.02
        while True:
            cell *= 1.5
            is_coarsest = cell * 1.5 >= 100
            grid = {}
            for point in points:
                grid[log(xs[point]) // cell, log(ys[point]) // cell, series[point]] = point
                if len(grid) > _MAX_POINTS and not is_coarsest:
                    break
            else:
                return list(grid.values())

    def _roofs(
        self, names: Mapping[Series, str], left: float, right: float
    ) -> Iterator[dict[str, Any]]:
        """A roof for each type and thread count, under the best bandwidth that was measured."""
        peaks: defaultdict[tuple[str, Any], list[tuple[float, float]]] = defaultdict(list)
        for series, family, gflops, gbps in self._peaks:
            if series in names:
                peaks[family, series.threads].append((gflops, gbps))
        dashes = cycle(("solid", "dash", "dot", "dashdot"))
        for ((family, threads), found), dash in zip(peaks.items(), dashes, strict=False):
            gflops, gbps = map(max, zip(*found, strict=True))
            ridge = gflops / gbps
            xs = min(left, ridge / 2), ridge, max(right, ridge * 2)
            rates = f"{number(gflops)} GFLOP/s, {number(gbps)} GB/s"
            yield {
                "name": _plain(f"{family} peak, {threads}t: {rates}"),
                "x": xs,
                "y": [min(gflops, gbps * x) for x in xs],
                "mode": "lines",
                "line": {"color": "#44505c", "width": 1.5, "dash": dash},
                "hoverinfo": "name",
            }
