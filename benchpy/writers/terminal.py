"""A terminal's output: a progress bar, then a table with a column group per target."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from time import monotonic
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from benchpy.model.result import Result
from benchpy.model.status import FAILURES, Status
from benchpy.writers import cells
from benchpy.writers.base import Writer

MAX_ROWS = 60
_SHOWN_NOTES = 20
_GAP, _GROUP_GAP = "  ", " │ "
_LAST_RANK = 7
_Row = dict[tuple[Any, ...], Result]  # by target
_Cell = Callable[[Result, Sequence[Result]], str | Text]


class _Column(NamedTuple):
    title: str
    texts: list[Text]
    rank: int  # a narrow terminal loses the highest first

    @property
    def width(self) -> int:
        return max(len(self.title), *(text.cell_len for text in self.texts))

    def padded(self, text: Text) -> Text:
        text = text.copy()
        text.align("left" if self.title in ("status", "implementation") else "right", self.width)
        return text


class _Group(NamedTuple):
    name: str
    columns: list[_Column]

    @property
    def width(self) -> int:
        return max(len(self.name), sum(c.width + len(_GAP) for c in self.columns) - len(_GAP))

    def up_to(self, rank: int) -> "_Group":
        return _Group(self.name, [column for column in self.columns if column.rank <= rank])

    def lines(self) -> list[Text]:
        """The name, the titles, and a line for each row."""
        padded = [[*map(c.padded, [Text(c.title, "bold"), *c.texts])] for c in self.columns]
        lines = [Text(self.name, "bold cyan"), *map(Text(_GAP).join, zip(*padded, strict=True))]
        for position, line in enumerate(lines):
            line.align("right" if position else "left", self.width)
        return lines


def _status(result: Result, _: Sequence[Result]) -> Text:
    if result.status in FAILURES and "expected_failure" not in result.details:
        return Text(result.status, "bold red")
    return Text(result.status, "green" if result.status is Status.PASSED else "yellow")


def _impl(result: Result, _: Sequence[Result]) -> Text:
    name = cells.printable(cells.impl(result))
    return Text(name, "yellow" if result.uses_reference_kernel else "dim")


class TerminalWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self._run, self._rows = run, dict[int, _Row]()
        self._console = Console(file=self.stream, highlight=False, markup=False, emoji=False)
        for line in cells.heading(run):
            self._console.print(line, soft_wrap=True)
        # No refresh thread: it would run while a problem is timed.
        self._progress = Progress(
            *(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()),
            console=self._console,
            auto_refresh=False,
            transient=True,
        )
        self._task = self._progress.add_task(
            "", total=run["problems"] * max(1, len(run["targets"]))
        )
        self._progress.start()
        self._count, self._refreshed = 0, 0.0

    def add(self, result: Result) -> None:
        if result.index in self._rows or len(self._rows) < MAX_ROWS:
            self._rows.setdefault(result.index, {})[cells.target_of(result)] = result
        self._count += 1
        if monotonic() - self._refreshed > 0.1:
            self._progress.update(self._task, completed=self._count, refresh=True)
            self._refreshed = monotonic()

    def finish(self) -> None:
        self._progress.stop()
        rows = list(self._rows.values())
        results = [result for row in rows for result in row.values()]
        if not self._run["targets"]:
            for result in results:
                self._console.print(cells.printable(result.problem), soft_wrap=True)
        elif rows:
            self._print_tables(rows)
        if hidden := self._count - len(results):
            self._console.print(f"... {hidden:,} more results; -o FILE or a pipe gets them all")

    def _cells(self, several: bool) -> list[tuple[str, _Cell, int]]:
        if not self._run["timed"]:
            return [("status", _status, 0), ("implementation", _impl, 1)]
        flops: tuple[str, _Cell] = "GFLOP/s", lambda r, _: cells.number(r.gflops)
        bandwidth: tuple[str, _Cell] = "GB/s", lambda r, _: cells.number(r.gbps)
        lead, other = (bandwidth, flops) if self._run["memory_bound"] else (flops, bandwidth)
        return [
            ("status", _status, 0),
            ("min ms", lambda r, _: cells.time(r, "min"), 0),
            ("median", lambda r, _: cells.time(r, "median"), 4),
            ("spread", lambda r, _: cells.spread(r), 5),
            (*lead, int(several)),
            (*other, 6),
            ("of peak", lambda r, _: cells.peak(r), 2),
            ("speed-up", cells.speedup, 0),
            ("create ms", lambda r, _: cells.number(r.creation_ms), _LAST_RANK),
            ("implementation", _impl, 3 if several else 1),
        ]

    def _group(self, rows: list[_Row], target: tuple[Any, ...], name: str) -> _Group:
        columns = []
        for title, cell, rank in self._cells(len(self._run["targets"]) > 1):
            texts = [
                Text.assemble(cell(row[target], [*row.values()]) if target in row else "")
                for row in rows
            ]
            all_passed = all(text.plain == Status.PASSED for text in texts)
            if all_passed and self._run["timed"] and len(self._run["targets"]) > 1:
                rank = 4  # the summary says as much
            if title == "status" or any(map(len, texts)):
                columns.append(_Column(title, texts, rank))
        return _Group(name, columns)

    def _print_tables(self, rows: list[_Row]) -> None:
        """As many targets side by side as fit, and the rest in further tables."""
        console, names = self._console, cells.target_names(self._run["targets"])
        shared, labels = cells.short_labels([next(iter(row.values())) for row in rows])
        longest = max(map(len, ["problem", *labels]))
        room = console.width - min(longest, console.width // (3 if len(names) > 1 else 4))
        whole = [self._group(rows, target, name) for target, name in names.items()]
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
            label_width = max(min(longest, console.width - _width(groups)), min(longest, 12))
            self._print_table(labels, label_width, groups)
        results = [result for row in rows for result in row.values()]
        noted = [
            (label, names.get(target, ""), result.details["note"])
            for label, row in zip(labels, rows, strict=True)
            for target, result in row.items()
            if "note" in result.details
        ]
        for label, name, note in noted[:_SHOWN_NOTES]:
            console.print(cells.printable(f"{label}{f' ({name})' * (len(names) > 1)}: {note}"))
        titles = {column.title for groups in tables for group in groups for column in group.columns}
        for note in cells.footnotes(results):
            if note != cells.PEAK_METHOD or "of peak" in titles:
                console.print(note, style="dim")

    def _print_table(self, labels: list[str], width: int, groups: list[_Group]) -> None:
        console, bar = self._console, Text(_GROUP_GAP, "dim")
        left = [Text(), Text("problem", "bold"), *map(Text, labels)]
        lines = zip(left, *(group.lines() for group in groups), strict=True)
        for position, (label, *parts) in enumerate(lines):
            blank = [Text(" " * group.width) for group in groups]
            for piece, figures in zip_longest(label.wrap(console, width), [parts], fillvalue=blank):
                assert isinstance(piece, Text) and isinstance(figures, list)
                piece.align("left", width)
                line = bar.join([piece, *figures])
                line.rstrip()
                console.print(line, soft_wrap=True)
            if position == 1:
                rules = ("─" * size for size in (width, *(group.width for group in groups)))
                console.print("─┼─".join(rules), style="dim", soft_wrap=True)
        console.print()


def _width(groups: Sequence[_Group]) -> int:
    return sum(group.width + len(_GROUP_GAP) for group in groups)


def _tables(groups: Sequence[_Group], room: int) -> list[list[_Group]]:
    tables: list[list[_Group]] = []
    for group in groups:
        if not tables or _width([*tables[-1], group]) > room:
            tables.append([])
        tables[-1].append(group)
    return tables
