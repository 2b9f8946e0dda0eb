"""One HTML page that needs no network. Its data is JSON, which `page.html` shows as text."""

import json
import shlex
from importlib.resources import files
from importlib.util import find_spec
from itertools import groupby
from typing import Any

from benchpy.writers import cells
from benchpy.writers.base import DocumentWriter
from benchpy.writers.charts import charts
from benchpy.writers.verdicts import worst_first

# A cell is a text, or a number to sort by with its text.
_Table = dict[str, list[Any]]


class HtmlWriter(DocumentWriter):
    def finish(self) -> None:
        run, can_plot = self.run, find_spec("plotly") is not None
        figures = list(charts(run, self.results, self.comparisons))
        compares = "comparison" in run
        table = self._comparisons() if compares else self._results()
        rows = worst_first(self.comparisons)
        page = {
            "conclusion": cells.printable(self.summary.conclusion()),
            "overview": [cells.printable(line.strip()) for line in self.summary.overview()],
            "facts": cells.heading(run),
            "command": cells.printable(shlex.join(run.get("command") or ())),
            "footnotes": cells.footnotes(self.results),
            "charts": figures if can_plot else [],
            "lacksPlotly": bool(figures) and not can_plot,
            "columns": {
                title: [cells.printable(c) if isinstance(c, str) else c for c in column]
                for title, column in table.items()
                if any(cell not in (None, "") for cell in column)
            },
            "bad": [c.blocks for c in rows]
            if compares
            else [*map(self.summary.fails, self.results)],
        }
        data = json.dumps(page, separators=(",", ":")).replace("<", "\\u003c")
        template = files(__package__).joinpath("page.html").read_text("utf-8")
        head, middle, tail = template.split("/*INSERT*/")
        self.stream.writelines((head, data, middle, _plotly() if page["charts"] else "", tail))

    def _results(self) -> _Table:
        results, names = self.results, cells.target_names(self.run["targets"])
        rows = [list(row) for _, row in groupby(results, lambda result: result.index)]
        peaks = [(result.details.get("peak") or {}).get("share") for result in results]
        return {
            "#": [_shown(result.index, str(result.index)) for result in results],
            "status": [result.status for result in results],
            "target": [names.get(cells.target_of(result), "") for result in results],
            "problem": [result.problem for result in results],
            "min ms": [_figure((result.time_ms or {}).get("min")) for result in results],
            "median ms": [_figure((result.time_ms or {}).get("median")) for result in results],
            "GFLOP/s": [_figure(result.gflops) for result in results],
            "GB/s": [_figure(result.gbps) for result in results],
            "of peak": list(map(_shown, peaks, map(cells.peak, results))),
            "speed-up": [
                _shown(cells.speedup_of(r, row), cells.speedup(r, row)) for row in rows for r in row
            ],
            "implementation": [cells.impl(result) for result in results],
            "note": [_with_repro(cells.remarks(result), result.repro) for result in results],
        }

    def _comparisons(self) -> _Table:
        rows = worst_first(self.comparisons)
        several = len(set(map(cells.place, rows))) > 1
        return {
            "#": [_shown(row.index, str(row.index)) for row in rows],
            "verdict": [row.verdict for row in rows],
            "target": [cells.place(row) * several for row in rows],
            "problem": [row.problem for row in rows],
            "time": [_shown(row.ratio, cells.change(row.ratio)) for row in rows],
            "interval": [
                _shown(min(row.interval or [0]) or None, cells.interval(row)) for row in rows
            ],
            "base ms": [_figure(row.base_ms) for row in rows],
            "new ms": [_figure(row.new_ms) for row in rows],
            "pairs": [_shown(row.pairs or None, str(row.pairs)) for row in rows],
            "implementation": [row.new_impl for row in rows],
            "note": [_with_repro(cells.comparison_remarks(row), row.repro) for row in rows],
        }


def _shown(value: float | None, text: str) -> tuple[float, str] | None:
    return None if value is None else (round(value, 7), text)


def _figure(value: float | None) -> tuple[float, str] | None:
    return _shown(value, cells.number(value))


def _with_repro(remarks: str, repro: str | None) -> str:
    return f"{remarks}; repro: {repro}" if repro else remarks


def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
