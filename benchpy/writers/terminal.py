"""A terminal's output: a progress bar, then a table with a column group per series."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from time import monotonic
from typing import NamedTuple, TextIO

from rich.box import ASCII, SQUARE
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from benchpy.model.comparison import Record
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.status import Status
from benchpy.model.target import Series
from benchpy.model.wording import printable
from benchpy.writers import cells
from benchpy.writers.columns import (
    GBPS,
    GFLOPS,
    IMPL,
    MEDIAN_MS,
    MIN_MS,
    PEAK,
    RESULT_COLUMNS,
    STATUS,
    Column,
    ResultRow,
    figures,
    result_rows,
)
from benchpy.writers.labels import SeriesNames, labels_for_screen
from benchpy.writers.overflow import Overflow
from benchpy.writers.plain import ScreenWriter
from benchpy.writers.summary import Summary

MAX_ROWS = 60
_SHOWN_NOTES = 20
_GAP = "  "
_BAR_WIDTH = 3  # between groups
_LAST_RANK = max(column.rank for column in RESULT_COLUMNS)
_LEAST_LABEL, _LONGEST_WORD = 8, 36
_MARKS = {
    "?": "? marks a time that other work on the machine disturbed.",
    "~": "~ marks a candidate that was so far behind that it was timed only briefly.",
}
_Line = dict[Series, ResultRow]  # one problem


class _ShownColumn(NamedTuple):
    column: Column[ResultRow]
    texts: list[Text]
    rank: int  # a narrow terminal loses the highest first

    @property
    def width(self) -> int:
        return max(len(self.column.title), *(text.cell_len for text in self.texts))

    def padded(self, text: Text) -> Text:
        text = text.copy()
        text.align("right" if self.column.is_figure else "left", self.width)
        return text


class _Group(NamedTuple):
    name: str
    columns: list[_ShownColumn]

    @property
    def width(self) -> int:
        return max(len(self.name), sum(c.width + len(_GAP) for c in self.columns) - len(_GAP))

    def up_to(self, rank: int) -> "_Group":
        return _Group(self.name, [column for column in self.columns if column.rank <= rank])

    def lines(self) -> list[Text]:
        """The name, the titles, and a line for each row."""
        padded = [[*map(c.padded, [Text(c.column.title, "bold"), *c.texts])] for c in self.columns]
        lines = [Text(self.name, "bold cyan"), *map(Text(_GAP).join, zip(*padded, strict=True))]
        for position, line in enumerate(lines):
            line.align("right" if position else "left", self.width)
        return lines


def _styled(column: Column[ResultRow], row: ResultRow) -> Text:
    style = ""
    if column is STATUS:
        style = "green" if row.record.status is Status.PASSED else "yellow"
        style = "bold red" if row.fails else style
    elif column is IMPL:
        style = "yellow" if row.record.uses_reference_kernel else "dim"
    elif column is MEDIAN_MS and (mark := _mark(row.record)):
        return Text.assemble((mark + column.text(row), "yellow"))
    return Text.assemble((column.text(row), style))


def _mark(result: Result) -> str:
    if result.disturbed:
        return "?"
    return "~" if result.fell_behind else ""


class TerminalWriter(ScreenWriter):
    def __init__(self, stream: TextIO, info: RunInfo, kept_in: Sequence[Path] = ()):
        super().__init__(stream, info)
        self._shown: dict[int, list[Result]] = {}  # by row
        self._overflow = Overflow(info, kept_in)

    def start(self) -> None:
        self._console = Console(file=self.stream, highlight=False, markup=False, emoji=False)
        self.write_opening()
        for line in cells.heading(self.info):
            self._console.print(line, soft_wrap=True)
        # No refresh thread: it would run while a problem is timed.
        self._progress = Progress(
            *(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()),
            console=self._console,
            auto_refresh=False,
            transient=True,
        )
        total = (
            self.info.problems * max(1, len(self.info.targets)) * max(1, len(self.info.variants))
        )
        self._task = self._progress.add_task("", total=total)
        self._progress.start()
        self._count, self._refreshed = 0, 0.0

    def add(self, record: Record) -> None:
        if not isinstance(record, Result):
            return
        is_shown = record.row in self._shown or len(self._shown) < MAX_ROWS
        if is_shown and not self.info.history:  # its answers have a row for each problem
            self._shown.setdefault(record.row, []).append(record)
        self._overflow.add(record, is_hidden=not is_shown)
        self._count += 1
        if monotonic() - self._refreshed > 0.1:
            self._progress.update(self._task, completed=self._count, refresh=True)
            self._refreshed = monotonic()

    def finish(self, summary: Summary) -> None:
        self._progress.stop()
        results = [result for siblings in self._shown.values() for result in siblings]
        names, lines = SeriesNames(self.info), []
        for siblings in self._shown.values():
            if siblings[0].status is Status.LISTED:
                self._console.print(printable(siblings[0].problem), soft_wrap=True)
            else:
                rows = result_rows(self.info, names, siblings)
                lines.append({row.record.series: row for row in rows})
        if lines:
            self._print_tables(lines)
        if (hidden := self._count - len(results)) and not self.info.history:
            way_back = printable(self._overflow.way_back(summary))
            self._console.print(f"... {hidden:,} more results; {way_back}", soft_wrap=True)
        super().finish(summary)

    def _ranks(self, several: bool) -> dict[Column[ResultRow], int]:
        """The columns of a group, in order, with the rank that each has in this run."""
        if not self.info.timed:
            return {STATUS: 0, IMPL: 1}
        lead, other = (GBPS, GFLOPS) if self.info.memory_bound else (GFLOPS, GBPS)
        rates = {GFLOPS: lead, GBPS: other}
        ranks = {rates.get(column, column): column.rank for column in figures(RESULT_COLUMNS)}
        if not several:
            ranks |= {lead: 0, MIN_MS: 1}
        if self.info.all_impls:
            return {STATUS: 0, **ranks, lead: 2, IMPL: 0}
        return {STATUS: 0, **ranks, IMPL: 3 if several else 1}

    def _group(self, lines: list[_Line], series: Series, name: str, several: bool) -> _Group:
        columns = []
        has_medians = any(MEDIAN_MS.text(line[series]) for line in lines if series in line)
        for column, rank in self._ranks(several).items():
            texts = [_styled(column, line[series]) if series in line else Text() for line in lines]
            if column is MIN_MS and not has_medians:
                rank = 0
            if self.info.timed and several and all(text.plain == Status.PASSED for text in texts):
                rank = 4  # the summary says as much
            if column is STATUS or any(map(len, texts)):
                columns.append(_ShownColumn(column, texts, rank))
        return _Group(name, columns)

    def _print_tables(self, lines: list[_Line]) -> None:
        """Puts as many series side by side as fit, and the rest in further tables."""
        console = self._console
        names = {series: row.target for line in lines for series, row in line.items()}
        several = len(names) > 1
        records = [[row.record for row in line.values()] for line in lines]
        shared, labels = labels_for_screen(records, console.width)
        longest = max(map(cell_len, ["problem", *labels]))
        # A shape is hard to read once it is broken.
        longest_word = min(max(len(w) for label in labels for w in label.split()), _LONGEST_WORD)
        room = console.width - min(longest, max(console.width // 3, longest_word))
        whole = [self._group(lines, series, name, several) for series, name in names.items()]
        # The most columns that need no more tables than the fewest do.
        layouts = [
            _tables([group.up_to(rank) for group in whole], room)
            for rank in range(_LAST_RANK, -1, -1)
        ]
        fitting = [ts for ts in layouts if all(_width(groups) <= room for groups in ts)]
        tables = min(fitting or layouts[-1:], key=len)
        console.print()
        if shared:
            console.print(shared, soft_wrap=True)
        for groups in tables:
            label_width = max(
                min(longest, console.width - _width(groups)), min(longest, _LEAST_LABEL)
            )
            self._print_table(labels, label_width, groups)
        self._print_notes(labels, lines)
        for mark in sorted({_mark(result) for row in records for result in row} - {""}):
            console.print(_MARKS[mark], style="dim")
        shown = {each.column for groups in tables for group in groups for each in group.columns}
        if shown & {GFLOPS, GBPS} and MIN_MS not in shown:
            console.print("Rates are those of the least time.", style="dim")
        for note in cells.footnotes([row.record for line in lines for row in line.values()]):
            if note not in (cells.PEAK_METHOD, cells.DISTURBED_PEAK) or PEAK in shown:
                console.print(note, style="dim")

    def _print_notes(self, labels: list[str], lines: list[_Line]) -> None:
        subjects = defaultdict(list)  # by note
        for label, line in zip(labels, lines, strict=True):
            for row in line.values():
                subjects[row.record.note].append(
                    f"{label} ({row.target})" if len(line) > 1 else label
                )
        notes = []
        for note, (first, *others) in subjects.items():
            if note:
                notes.append(
                    f"{first} and {len(others):,} more: {note}" if others else f"{first}: {note}"
                )
        for note in notes[:_SHOWN_NOTES]:
            self._console.print(printable(note))
        if len(notes) > _SHOWN_NOTES:
            self._console.print(
                f"... {len(notes) - _SHOWN_NOTES:,} more notes are in a pipe or file"
            )

    def _print_table(self, labels: list[str], width: int, groups: list[_Group]) -> None:
        console = self._console
        box = ASCII if console.options.ascii_only else SQUARE
        bar, dash = Text(f" {box.mid_vertical} ", "dim"), box.row_horizontal
        left = [Text(), Text("problem", "bold"), *map(Text, labels)]
        lines = zip(left, *(group.lines() for group in groups), strict=True)
        for position, (label, *parts) in enumerate(lines):
            blank = [Text(" " * group.width) for group in groups]
            for piece, texts in zip_longest(
                _pieces(label, width, console), [parts], fillvalue=blank
            ):
                assert isinstance(piece, Text) and isinstance(texts, list)
                piece.align("left", width)
                line = bar.join([piece, *texts])
                line.rstrip()
                console.print(line, soft_wrap=True)
            if position == 1:
                rules = (dash * size for size in (width, *(group.width for group in groups)))
                console.print(
                    f"{dash}{box.row_cross}{dash}".join(rules), style="dim", soft_wrap=True
                )
        console.print()


def _pieces(label: Text, width: int, console: Console) -> list[Text]:
    """The lines of a label. Those after the first are indented, so that a row's start shows."""
    if label.cell_len <= width:
        return [label]
    first, *rest = label.wrap(console, width - 1)
    return [first, *(Text(" ") + piece for piece in rest)]


def _width(groups: Sequence[_Group]) -> int:
    return sum(group.width + _BAR_WIDTH for group in groups)


def _tables(groups: Sequence[_Group], room: int) -> list[list[_Group]]:
    tables: list[list[_Group]] = []
    for group in groups:
        if not tables or _width([*tables[-1], group]) > room:
            tables.append([])
        tables[-1].append(group)
    return tables
