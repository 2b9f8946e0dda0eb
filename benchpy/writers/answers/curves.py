"""How the problems of a sweep scale."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from benchpy.analysis.curves import SMALLER_IS_SLOWER, Curve, joint_rates
from benchpy.model.answers import Cliff
from benchpy.model.labels import labels_of
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Answer, Line, Plot, Section
from benchpy.model.wording import counted, joined, number
from benchpy.writers import cells
from benchpy.writers.series_names import SeriesNames

_PLOTS_ON_SCREEN, _PLOTS_IN_PAGE = 4, 24


def curve_answer(
    curves: Sequence[Curve], cliffs: Sequence[Cliff], info: RunInfo, names: SeriesNames
) -> Answer | None:
    if not curves:
        return None
    problems: defaultdict[Hashable, list[Curve]] = defaultdict(list)
    for curve in curves:
        problems[curve.problem].append(curve)
    groups = list(problems.values())
    has_ops = not info.memory_bound and all(r.gflops for curve in curves for r in curve.results)
    plotter = _Plotter(names, cliffs, has_ops)
    labels = labels_of([group[0].results[0] for group in groups])
    plots = [
        plotter.of_problem(group, label if len(groups) > 1 else "")
        for group, label in zip(groups[:_PLOTS_IN_PAGE], labels, strict=False)
    ]
    if len(groups) > _PLOTS_ON_SCREEN:
        plots = [*plotter.of_all(curves), *(plot._replace(is_detail=True) for plot in plots)]
    lead = plotter.peak(curves, len(groups) > 1)
    if cliffs:
        lead += f" Timing in pairs confirmed {counted(len(cliffs), 'cliff')}."
    return Answer(lead, [[*_told(cliffs, names, len(curves) > 1), *plots]])


def _told(cliffs: Sequence[Cliff], names: SeriesNames, has_several_curves: bool) -> Section:
    section: Section = []
    for cliff in cliffs:
        smaller, larger = map(cells.point, cliff.sweep)
        factor = f"{cliff.factor:.2f}x ({cells.factors(cliff.interval)})"
        if cliff.kind == SMALLER_IS_SLOWER:
            text = f"{smaller} takes {factor} as long as the larger {larger}"
        else:
            text = f"the rate falls by {factor} from {smaller} to {larger}"
        text += f": {number(cliff.ms[0])} and {number(cliff.ms[1])} ms"
        before, after = cliff.impl
        text += f", both in {before}" if before == after else f"; {before} gives way to {after}"
        if has_several_curves:
            section += [f"Cliff in {names[cliff.series]}: {text}.", f"  {_slow_side(cliff)}"]
        else:
            section.append(f"Cliff: {text}.")
    return section


class _Plotter:
    def __init__(self, names: SeriesNames, cliffs: Sequence[Cliff], has_ops: bool):
        self._names, self._has_ops = names, has_ops
        self._unit = "GFLOP/s" if has_ops else "GB/s"
        self._at_cliffs = {(cliff.series, _slow_side(cliff)) for cliff in cliffs}

    def _rate(self, result: Result) -> float:
        return (result.gflops if self._has_ops else result.gbps) or 0

    def peak(self, curves: Sequence[Curve], has_several_problems: bool) -> str:
        curve = max(curves, key=lambda curve: max(map(self._rate, curve.results)))
        first, best = curve.results[0], max(curve.results, key=self._rate)
        has_several_series = len({curve.series for curve in curves}) > 1
        text = f"With {self._names[best.series]}, the" if has_several_series else "The"
        text += (
            f" rate peaks at {number(self._rate(best))} {self._unit} for {cells.point(best.sweep)}"
        )
        if has_several_problems:
            text += f" ({labels_of([best])[0]})"
        if best is not first:
            text += f", from {number(self._rate(first))} for {curve.name}={curve.x(first)}"
        return text + "."

    def of_problem(self, curves: Sequence[Curve], label: str) -> Plot:
        lines = [
            Line(
                self._names[curve.series],
                [(curve.x(result), self._rate(result)) for result in curve.results],
                [curve.x(r) for r in curve.results if (r.series, r.problem) in self._at_cliffs],
            )
            for curve in curves
        ]
        return self._plot(curves[0].name, label and f"from {label} on", lines)

    def of_all(self, curves: Sequence[Curve]) -> Iterator[Plot]:
        """The rate of all problems together, for each name along which curves run."""
        for name in dict.fromkeys(curve.name for curve in curves):
            along = [curve for curve in curves if curve.name == name]
            lines = []
            for series in dict.fromkeys(curve.series for curve in along):
                own = [curve for curve in along if curve.series == series]
                lines.append(Line(self._names[series], list(joint_rates(own, self._rate).items())))
            yield self._plot(name, "for all problems together; an .html page draws each", lines)

    def _plot(self, name: str, which: str, lines: Sequence[Line]) -> Plot:
        title = joined(f"{self._unit} by {name}", which, separator=", ")
        plot = Plot(title, name, self._unit, lines)
        xs = plot.xs
        steps = [after - before for before, after in pairwise(xs)]
        return plot._replace(is_logarithmic=xs[0] > 0 and steps[-1] >= 4 * steps[0])


def _slow_side(cliff: Cliff) -> str:
    return cliff.problem[0] if cliff.kind == SMALLER_IS_SLOWER else cliff.problem[1]
