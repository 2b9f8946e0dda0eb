"""One HTML page that needs no network. Its data is JSON, which `page.html` shows as text."""

import json
import shlex
from collections.abc import Sequence
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from benchpy.model.table import Plot, Table
from benchpy.model.verdict import Verdict
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers.base import DocumentWriter
from benchpy.writers.charts import chart_of, charts
from benchpy.writers.columns import (
    COMPARED_NOTE,
    COMPARISON_COLUMNS,
    NOTE,
    RESULT_COLUMNS,
    Column,
    Row,
    comparison_rows,
    result_rows,
    titled,
)
from benchpy.writers.summary import Summary

_Cell = str | tuple[float, str] | None  # a text, or a number to sort by with its text


class HtmlWriter(DocumentWriter):
    def finish(self, summary: Summary) -> None:
        info, can_plot = self.info, find_spec("plotly") is not None
        figures = list(charts(info, self.results, self.comparisons))
        if info.comparison:
            table = _table(COMPARISON_COLUMNS, comparison_rows(self.comparisons))
        else:
            table = _table(RESULT_COLUMNS, result_rows(info, self.results))
        sections = [*summary.answers, *info.opening, *summary.sections]
        parts = [[_part(part, can_plot) for part in section] for section in sections]
        has_charts = bool(figures) or any(isinstance(p, Plot) for each in sections for p in each)
        page = {
            "conclusion": printable(str(summary.verdict)),
            "tone": _tone(summary.verdict),
            "answer": parts[0].pop(0) if summary.answers else "",
            "overview": [printable(line.strip()) for line in summary.overview()],
            "facts": cells.facts(info),
            "command": printable(shlex.join(info.command or ())),
            "sections": [list(filter(None, section)) for section in parts if any(section)],
            "footnotes": cells.footnotes(self.results),
            "charts": figures if can_plot else [],
            "lacksPlotly": has_charts and not can_plot,
            **table,
        }
        data = json.dumps(page, separators=(",", ":")).replace("<", "\\u003c")
        template = files(__package__).joinpath("page.html").read_text("utf-8")
        head, middle, tail = template.split("/*INSERT*/")
        script = _plotly() if has_charts and can_plot else ""
        self.stream.writelines((head, data, middle, script, tail))


def _tone(verdict: Verdict) -> str:
    if not verdict.passed:
        return "bad"
    return "qualified" if verdict.caveats else "good"


def _table(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> dict[str, Any]:
    by_title: dict[str, list[_Cell]] = {"#": [(r.record.index, str(r.record.index)) for r in rows]}
    for column in titled(columns):
        if any(texts := [_cell(column, row) for row in rows]):
            by_title[column.title] = texts
    return {"columns": by_title, "bad": [row.fails for row in rows]}


def _cell(column: Column[Row], row: Row) -> _Cell:
    text = column.text(row)
    if column.is_figure:
        return (round(column.value(row), 7), text) if text else None
    if column.title in (NOTE.title, COMPARED_NOTE.title) and row.record.repro:
        return f"{text}; repro: {printable(row.record.repro)}"
    return text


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
