"""A terminal's output: a progress bar, then a table with a column group per target."""

from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from benchpy.model.result import Result
from benchpy.model.status import FAILURES, Status
from benchpy.writers import cells
from benchpy.writers.base import Writer

MAX_ROWS = 60
_Row = list[Result]
_Column = tuple[str, Callable[[Result, _Row], str | Text], int]  # title, cell, priority


def _status(result: Result, _: _Row) -> Text:
    colour = "green" if result.status is Status.PASSED else "yellow"
    return Text(result.status, "bold red" if result.status in FAILURES else colour)


def _impl(result: Result, _: _Row) -> Text:
    return Text(cells.impl(result), "yellow" if result.uses_reference_kernel else "dim")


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
            self._rows.setdefault(result.index, []).append(result)
        self._count += 1
        if monotonic() - self._refreshed > 0.1:
            self._progress.update(self._task, completed=self._count, refresh=True)
            self._refreshed = monotonic()

    def finish(self) -> None:
        self._progress.stop()
        rows = list(self._rows.values())
        if not self._run["targets"]:
            for row in rows:
                self._console.print(row[0].problem, soft_wrap=True)
        elif rows:
            self._print_tables(rows)
        if hidden := self._count - sum(map(len, rows)):
            self._console.print(f"... {hidden:,} more results; -o FILE or a pipe gets them all")

    def _columns(self) -> list[_Column]:
        """A narrow terminal loses those with the highest priority number first."""
        if not self._run["timed"]:
            return [("status", _status, 0), ("implementation", _impl, 1)]
        flops: _Column = ("GFLOP/s", lambda r, _: cells.number(r.gflops), 0)
        bandwidth: _Column = ("GB/s", lambda r, _: cells.number(r.gbps), 0)
        lead, other = (bandwidth, flops) if self._run["memory_bound"] else (flops, bandwidth)
        return [
            ("status", _status, 0),
            ("min ms", lambda r, _: cells.time(r, "min"), 0),
            ("median", lambda r, _: cells.time(r, "median"), 2),
            ("spread", lambda r, _: cells.spread(r), 3),
            lead,
            (other[0], other[1], 4),
            ("speed-up", cells.speedup, 0),
            ("create ms", lambda r, _: cells.number(r.creation_ms), 5),
            ("implementation", _impl, 1),
        ]

    def _print_tables(self, rows: list[_Row]) -> None:
        """As many targets side by side as fit, and the rest in further tables."""
        shared, labels = _labels(rows)
        names = cells.target_names(self._run["targets"])
        if shared:
            self._console.print(shared, soft_wrap=True)
        label_width = min(max(map(len, labels)), self._console.width // 3)
        room = self._console.width - label_width - 2
        least = 0 if len(names) > 1 else 1
        for priority in range(5, least - 1, -1):
            groups = [self._group(rows, i, name, priority) for i, name in enumerate(names)]
            if sum(width for width, _ in groups) <= room:
                break
        while groups:
            table = Table(
                box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False
            )
            table.add_column("\nproblem", overflow="fold")
            lines: list[list[str | Text]] = [[Text(label)] for label in labels]
            used = 0
            while groups and (not used or used + groups[0][0] <= room):
                width, columns = groups.pop(0)
                used += width
                for title, texts in columns:
                    is_text = title.endswith(("status", "implementation"))
                    table.add_column(title, justify="left" if is_text else "right", no_wrap=True)
                    for line, text in zip(lines, texts, strict=True):
                        line.append(text)
            for line in lines:
                table.add_row(*line)
            self._console.print(table)
            self._console.print()

    def _group(
        self, rows: list[_Row], target: int, name: str, priority: int
    ) -> tuple[int, list[tuple[str, list[str | Text]]]]:
        """The width of a target's columns, and the title and cells of each that has any."""
        columns: list[tuple[str, list[str | Text]]] = []
        width = 0
        for title, cell, rank in self._columns():
            texts = [cell(row[target], row) if target < len(row) else "" for row in rows]
            if rank <= priority and any(map(len, texts)):
                above = "" if columns else name
                columns.append((f"{above}\n{title}", texts))
                width += max(len(above), len(title), *map(len, texts)) + 2
        return width, columns


def _labels(rows: list[_Row]) -> tuple[str, list[str]]:
    """The options that all rows share, and each row's other options and its name or shape."""
    words = [row[0].problem.split() for row in rows]
    shared = [word for word in words[0][:-1] if all(word in other for other in words)]
    descriptors = {line[-1] for line in words}
    by_name = len({row[0].name for row in rows} - {""}) == len(descriptors)
    return " ".join(shared), [
        " ".join([*(w for w in line[:-1] if w not in shared), row[0].name if by_name else line[-1]])
        for row, line in zip(rows, words, strict=True)
    ]
