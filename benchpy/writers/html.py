"""One HTML page that needs no network. Its data is JSON, which `page.html` shows as text."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from benchpy.model.comparison import Comparison
from benchpy.model.table import Plot, Table
from benchpy.model.verdict import Verdict
from benchpy.model.wording import printable
from benchpy.store.spool import Spool
from benchpy.writers import cells
from benchpy.writers.charts import Charts, chart_of
from benchpy.writers.columns import (
    COMPARED_NOTE,
    COMPARED_TARGET,
    COMPARISON_COLUMNS,
    NOTE,
    RESULT_COLUMNS,
    Column,
    ComparisonRow,
    ResultRow,
    Row,
    titled,
)
from benchpy.writers.document import DocumentWriter
from benchpy.writers.summary import Summary
from benchpy.writers.worst_first import WorstFirst

_Cell = str | tuple[float, str] | bool | None  # a figure is a number to sort by, with its text
_ROWS_AT_ONCE = 200
_RESULT_COLUMNS, _COMPARISON_COLUMNS = titled(RESULT_COLUMNS), titled(COMPARISON_COLUMNS)


class _TableData:
    """Takes a table by rows, and gives it by columns as JSON. The text waits in a file."""

    def __init__(self, titles: Sequence[str]):
        self._titles = ["#", *titles]
        self._rows: list[Sequence[_Cell]] = []
        self._texts = Spool[str](str, block_size=1)
        # For each column, and last for whether the rows fail, the positions of its texts.
        self._pieces: defaultdict[int, list[int]] = defaultdict(list)
        self._filled = {0}  # the columns that have any text

    def add(self, row: Sequence[_Cell]) -> None:
        self._rows.append(row)
        if len(self._rows) == _ROWS_AT_ONCE:
            self._encode_rows()

    def _encode_rows(self) -> None:
        for position, column in enumerate(zip(*self._rows, strict=True)):
            self._pieces[position].append(self._texts.append(_json(column)[1:-1]))
            if any(column):
                self._filled.add(position)
        self._rows.clear()

    def members(self, hidden_title: str = "") -> Iterator[str]:
        """The text of the page's `columns` and `bad`, in pieces."""
        self._encode_rows()
        yield '"columns":{'
        for position, title in enumerate(self._titles):
            if position in self._filled and title != hidden_title:
                yield f"{',' if position else ''}{_json(title)}:"
                yield from self._column(position)
        yield '},"bad":'
        yield from self._column(len(self._titles))

    def _column(self, position: int) -> Iterator[str]:
        yield "["
        for number, piece in enumerate(self._pieces[position]):
            if number:
                yield ","
            yield self._texts[piece]
        yield "]"


class HtmlWriter(DocumentWriter):
    def start(self) -> None:
        columns = _COMPARISON_COLUMNS if self.info.comparison else _RESULT_COLUMNS
        self._table = _TableData([column.title for column in columns])
        self._compared = WorstFirst[Sequence[_Cell]]()
        self._charts = Charts(self.info)

    def add_problem(self, rows: Sequence[ResultRow]) -> None:
        self._charts.add_problem(rows)
        if not self.info.comparison:
            for row in rows:
                self._table.add(_cells(_RESULT_COLUMNS, row))

    def add_comparison(self, comparison: Comparison) -> None:
        self._charts.add_comparison(comparison)
        row = ComparisonRow(comparison, cells.place(comparison))
        self._compared.add(comparison, _cells(_COMPARISON_COLUMNS, row))

    def write(self, summary: Summary) -> None:
        for row in self._compared:
            self._table.add(row)
        info, can_plot = self.info, find_spec("plotly") is not None
        figures = list(self._charts.figures())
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
            "footnotes": self.footnotes,
            "charts": figures if can_plot else [],
            "lacksPlotly": has_charts and not can_plot,
        }
        has_one_target = info.comparison and not self.compares_several_targets
        table = self._table.members(COMPARED_TARGET.title if has_one_target else "")
        template = files(__package__).joinpath("page.html").read_text("utf-8")
        head, middle, tail = template.split("/*INSERT*/")
        script = _plotly() if has_charts and can_plot else ""
        self.stream.writelines((head, _json(page).removesuffix("}"), ","))
        self.stream.writelines(table)
        self.stream.writelines(("}", middle, script, tail))


def _json(value: Any) -> str:
    """JSON with nothing in it that could end its script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _tone(verdict: Verdict) -> str:
    if not verdict.passed:
        return "bad"
    return "qualified" if verdict.caveats else "good"


def _cells(columns: Sequence[Column[Row]], row: Row) -> list[_Cell]:
    """The row's number, its cells, and whether it fails."""
    record = row.record
    found: list[_Cell] = [(record.index, str(record.index))]
    for column in columns:
        if column.is_figure:
            value = column.value(row)
            text = "" if value is None else column.text(row)
            found.append((round(value, 7), text) if text else None)
        elif record.repro and column.title in (NOTE.title, COMPARED_NOTE.title):
            found.append(f"{column.text(row)}; repro: {printable(record.repro)}")
        else:
            found.append(column.text(row))
    found.append(row.fails)
    return found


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
