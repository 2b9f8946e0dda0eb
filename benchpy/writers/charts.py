"""The page's charts, as plotly figures. However many results there are, they stay small."""

import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, groupby
from math import log
from statistics import geometric_mean
from typing import Any

from benchpy.model.comparison import Change, Comparison
from benchpy.model.result import Peak, Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.table import Plot
from benchpy.model.target import Series
from benchpy.model.wording import number, printable
from benchpy.writers import cells
from benchpy.writers.columns import comparison_rows
from benchpy.writers.labels import SeriesNames, labels_of, short_labels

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


def charts(
    info: RunInfo, results: Sequence[Result], comparisons: Sequence[Comparison]
) -> Iterator[Chart]:
    if info.history:  # its answers have the charts
        return
    named = SeriesNames(info)
    names = {result.series: named[result.series] for result in results if result.time_ms}
    if not info.comparison:
        yield from _speedups([result for result in results if not result.is_alternative], names)
    elif timed := [c for c in comparisons if c.ratio and c.interval]:
        yield _intervals(timed, info.comparison)
    if points := [r for r in results if r.gflops and r.gbps and r.series in names]:
        yield _roofline(points, names)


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
    """plotly reads some HTML in its labels, and knows no entity for quotes."""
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


def _intervals(timed: Sequence[Comparison], terms: ComparisonTerms) -> Chart:
    notable = [row.record for row in comparison_rows(timed)[:_MAX_INTERVALS]]
    rows = sorted(notable, key=lambda comparison: -(comparison.ratio or 1))
    labels = labels_of(rows)
    if len({cells.place(row) for row in timed}) > 1:
        labels = [f"{label} ({cells.place(row)})" for label, row in zip(labels, rows, strict=True)]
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
    if len(timed) > len(rows):
        caption += f" These are the {len(rows)} most notable of {len(timed):,}."
    return {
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


def _speedups(results: Sequence[Result], names: Mapping[Series, str]) -> Iterator[Chart]:
    rows = [list(row) for _, row in groupby(results, lambda result: result.row)]
    # Only problems that the first target ran, so that all bars have one base.
    first = next((result.series for result in results if result.time_ms), None)
    rows = [row for row in rows if _base(row) == first and sum(bool(r.time_ms) for r in row) > 1]
    if not (rows and first):
        return
    shown = sorted(rows, key=lambda row: -max(cells.typical_ms(r) or 0 for r in row))[:_MAX_BARS]
    shown.sort(key=lambda row: row[0].index)
    data: list[dict[str, Any]] = []
    for (series, name), colour in zip(names.items(), cycle(_PALETTE)):
        if not (everywhere := [value for _, value, _ in _over_first(rows, series)]):
            continue
        mean = geometric_mean(everywhere)
        bars = [(-1, mean, None), *_over_first(shown, series)]
        values = [value for _, value, _ in bars]
        whiskers = _whiskers(values, [interval or (value, value) for _, value, interval in bars])
        trace = {
            "name": f"{_plain(name)}: {mean:.2f}x",
            "x": values,
            "y": [y + 1 for y, *_ in bars],
        }
        style = {"type": "bar", "orientation": "h", "marker": {"color": colour}}
        data.append(trace | style | {"error_x": whiskers, "hovertemplate": "%{x:.2f}x"})
    labels = [f"geometric mean of {len(rows):,}", *short_labels(shown, brief=True)[1]]
    caption = "Whiskers are 90% intervals, where they were timed in turns."
    if len(rows) > len(shown):
        caption += f" These are the {len(shown)} longest problems."
    yield {
        "title": f"Speed-up over {names[first]}",
        "caption": caption,
        "data": data,
        "layout": {
            "height": 130 + len(labels) * (12 + 9 * len(data)),
            "xaxis": {"ticksuffix": "x", "range": [0, 1.2 * max(max(t["x"]) for t in data)]},
            "yaxis": _rows_axis(labels),
            "shapes": [_vertical(1)],
        },
    }


def _base(row: Sequence[Result]) -> Series | None:
    return next((result.series for result in row if result.time_ms), None)


def _over_first(rows: Sequence[list[Result]], series: Series) -> list[tuple[int, float, Any]]:
    """The row, the speed-up and its interval, wherever `series` has one."""
    return [
        (position, value, result.speedup_interval)
        for position, row in enumerate(rows)
        for result in row
        if result.series == series and (value := cells.speedup_of(result, row))
    ]


def _roofline(results: Sequence[Result], names: Mapping[Series, str]) -> Chart:
    points = [((r.gflops or 1) / (r.gbps or 1), r.gflops or 1, r) for r in results]
    shown, cell = points, 0.02
    while len(shown) > _MAX_POINTS and (cell := cell * 1.5) < 100:  # one for each cell of a grid
        grid = {(log(p[0]) // cell, log(p[1]) // cell, p[2].series): p for p in points}
        shown = list(grid.values())
    data: list[dict[str, Any]] = []
    for (series, name), colour in zip(names.items(), cycle(_PALETTE)):
        if own := [point for point in shown if point[2].series == series]:
            texts = [
                f"{_plain(r.problem)}<br>{number(r.gflops)} GFLOP/s {cells.peak(r)}"
                for _, _, r in own
            ]
            trace = {"name": _plain(name), "x": [p[0] for p in own], "y": [p[1] for p in own]}
            marks = {"mode": "markers", "marker": {"color": colour, "opacity": 0.75, "size": 7}}
            data.append(trace | marks | {"text": texts, "hoverinfo": "text"})
    roofs = list(_roofs(results, min(p[0] for p in points) / 2, max(p[0] for p in points) * 2))
    caption = cells.PEAK_METHOD if roofs else "This run measured no peaks, so has no roofs."
    if shown is not points:
        caption += f" Of {len(points):,} points, overlapping ones are left out."
    return {
        "title": "Roofline",
        "caption": caption,
        "data": data + roofs,
        "layout": {
            "height": 480,
            "xaxis": {"title": {"text": "operations per byte"}, **_LOG_AXIS},
            "yaxis": {"title": {"text": "GFLOP/s"}, **_LOG_AXIS},
        },
    }


def _roofs(results: Sequence[Result], left: float, right: float) -> Iterator[dict[str, Any]]:
    """A roof for each type and thread count, under the best bandwidth that was measured."""
    peaks: defaultdict[tuple[str, Any], list[Peak]] = defaultdict(list)
    for result in results:
        if (peak := result.peak) and peak.gflops and peak.gbps:
            peaks[peak.type, result.threads].append(peak)
    dashes = cycle(("solid", "dash", "dot", "dashdot"))
    for ((family, threads), found), dash in zip(peaks.items(), dashes, strict=False):
        gflops = max(peak.gflops or 0 for peak in found)
        gbps = max(peak.gbps or 0 for peak in found)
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
