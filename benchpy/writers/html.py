"""One HTML page that needs no network. Its data is JSON, which `page.html` shows as text."""

import json
import shlex
from collections.abc import Sequence
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from benchpy.analysis.rows import Row
from benchpy.analysis.summary import Summary
from benchpy.model.labels import short_labels
from benchpy.model.table import Plot, Table
from benchpy.model.verdict import Verdict, fails
from benchpy.model.wording import joined, printable
from benchpy.store.spool import Spool
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.answers.collection import answer_of
from benchpy.writers.base import Writer
from benchpy.writers.charts import Roofline, Speedups, chart_of, intervals_chart
from benchpy.writers.closing import overview
from benchpy.writers.columns import AnyRecord, Column
from benchpy.writers.series_names import SeriesNames
from benchpy.writers.side_by_side import kernel_legend, series_of, side_by_side

_Cell = str | tuple[float, str] | bool  # a figure is a number to sort by, with its text
_ROWS_SIDE_BY_SIDE, _PAGE_COLUMNS = 60, 200
_encode = json.JSONEncoder(separators=(",", ":")).encode


class HtmlWriter(Writer):
    def start(self) -> None:
        self._names = SeriesNames(self.info)
        self._columns = c.result_table(self._names)
        self._table = Spool()  # the JSON of each row
        self._first_rows: list[Row] = []
        self._footnotes: dict[str, None] = {}
        self._speedups, self._roofline = Speedups(), Roofline()

    def add_row(self, row: Row) -> None:
        if not self.info.history:  # its answer has the charts
            self._roofline.add(row)
        if self.info.comparison:
            return
        if not self.info.history:
            self._speedups.add(row)
            if len(self._first_rows) <= _ROWS_SIDE_BY_SIDE:
                self._first_rows.append(row)
        self._footnotes |= dict.fromkeys(cells.footnotes(row.candidates))
        for result in row.candidates:
            self._table.append(self._json_of_row(self._columns, result))

    def finish(self, summary: Summary) -> None:
        info, can_plot = self.info, find_spec("plotly") is not None
        titles, rows = [column.title for column in self._columns], iter(self._table)
        charts = list(self._speedups.chart(self._names))
        if info.comparison:
            columns = c.comparison_table(len(summary.compared_totals) > 1)
            titles = [column.title for column in columns]
            rows = (self._json_of_row(columns, each) for each in summary.comparisons())
            charts += intervals_chart(summary, info.comparison)
        charts += self._roofline.chart(self._names)
        headline, details = answer_of(summary)
        sections = [*details, *info.opening, *summary.sections]
        parts = [[_part(part, can_plot) for part in section] for section in sections]
        has_charts = bool(charts) or any(isinstance(p, Plot) for each in sections for p in each)
        page = {
            "conclusion": printable(str(summary.verdict)),
            "tone": _tone(summary.verdict),
            "answer": printable(headline),
            "overview": [printable(line.strip()) for line in overview(summary)],
            "facts": cells.facts(info),
            "command": printable(shlex.join(info.command or ())),
            "sections": [list(filter(None, section)) for section in parts if any(section)],
            "sideBySide": self._side_by_side(),
            "footnotes": list(self._footnotes),
            "charts": charts if can_plot else [],
            "lacksPlotly": has_charts and not can_plot,
            "titles": ["#", *titles],
        }
        template = files(__package__).joinpath("page.html").read_text("utf-8")
        head, before_rows, before_script, tail = template.split("/*INSERT*/")
        self.stream.writelines((head, _json(page), before_rows))
        self.stream.writelines(f"{row}\n" for row in rows)
        self.stream.writelines((before_script, _plotly() if has_charts and can_plot else "", tail))

    def _json_of_row(self, columns: Sequence[Column[AnyRecord]], record: AnyRecord) -> str:
        """The record's number, its cells, and whether it fails."""
        found: list[_Cell] = [(record.index, str(record.index))]
        for column in columns:
            if column.is_figure:
                value = column.value(record)
                text = "" if value is None else column.text(record)
                found.append((round(value, 7), text) if text else "")
            elif record.repro and column.title == c.NOTE.title:
                found.append(joined(column.text(record), f"repro: {printable(record.repro)}"))
            else:
                found.append(column.text(record))
        return _json([*found, fails(self.info, record)])

    def _side_by_side(self) -> dict[str, Any] | None:
        rows = self._first_rows[:_ROWS_SIDE_BY_SIDE]
        if len(series_of(rows)) < 2:
            return None
        grid = side_by_side(self.info, rows, self._names, _PAGE_COLUMNS)
        results = [result for row in rows for result in row.candidates]
        caption = [*cells.mark_legend(results), *kernel_legend(rows)]
        if len(self._first_rows) > len(rows):
            caption.append(f"These are the first {len(rows)} problems.")
        return {
            "caption": " ".join(caption),
            "titles": [short_labels([row.candidates for row in rows])[0], *grid.titles],
            "rows": [(each.label, list(zip(*each.lines, strict=True))) for each in grid.entries],
        }


def _json(value: Any) -> str:
    """JSON with nothing in it that could end its script element."""
    return _encode(value).replace("<", "\\u003c")


def _tone(verdict: Verdict) -> str:
    if not verdict.passed:
        return "bad"
    return "qualified" if verdict.caveats else "good"


def _part(part: str | Table | Plot, can_plot: bool) -> str | dict[str, Any]:
    if isinstance(part, Plot):
        return chart_of(part) if can_plot else ""
    if isinstance(part, str):
        return printable(part)
    rows = [list(map(printable, row)) for row in part.rows]
    return {"titles": part.titles, "rows": rows, "numeric": list(part.numeric)}


def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
