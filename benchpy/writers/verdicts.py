"""The screen's table of a gate or a comparison, the worst first."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import click

from benchpy.model.comparison import Comparison, Verdict
from benchpy.model.result import Result
from benchpy.writers import cells
from benchpy.writers.base import Writer

MAX_ROWS = 40  # on a terminal; what blocks is always shown
_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}
_COLOURS = {Verdict.IMPROVED: "green", Verdict.FIXED: "green", Verdict.UNCHANGED: None}
_LEAST_LABEL = 24


def worst_first(comparisons: Iterable[Comparison]) -> list[Comparison]:
    def order(comparison: Comparison) -> tuple[int, float]:
        sign = 1 if comparison.verdict is Verdict.IMPROVED else -1
        return _RANKS[comparison.verdict], sign * (comparison.ratio or 0)

    return sorted(comparisons, key=order)


def columns(comparisons: list[Comparison], paired: bool) -> dict[str, list[str]]:
    """The cells under each title, without the problem and without empty columns."""
    places = [cells.printable(cells.place(c)) for c in comparisons]
    found = {
        "verdict": [c.verdict.value for c in comparisons],
        "time": [cells.change(c.ratio) for c in comparisons],
        "interval" if paired else "range": list(map(cells.interval, comparisons)),
        "base ms": [cells.number(c.base_ms) for c in comparisons],
        "new ms": [cells.number(c.new_ms) for c in comparisons],
        "pairs": [str(c.pairs or "") for c in comparisons],
        "target": places if len(set(places)) > 1 else [],
    }
    return {title: texts for title, texts in found.items() if any(texts)}


class VerdictWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self._paired = bool(run["comparison"].get("paired"))
        self._comparisons: list[Comparison] = []
        self.stream.writelines(f"{line}\n" for line in cells.heading(run))

    def add(self, result: Result) -> None:
        pass

    def add_comparison(self, comparison: Comparison) -> None:
        self._comparisons.append(comparison)

    def finish(self) -> None:
        if not (rows := worst_first(self._comparisons)):
            return
        self.stream.write("\n")
        if self.stream.isatty():
            self._for_terminal([c for i, c in enumerate(rows) if i < MAX_ROWS or c.blocks])
        else:
            title, *leads = _aligned(columns(rows, self._paired), "-")
            self.stream.write(f"{title}problem\n")
            for lead, row in zip(leads, rows, strict=True):
                remarks = f"  # {text}" if (text := cells.comparison_remarks(row)) else ""
                self.stream.write(lead + cells.printable(row.problem + remarks) + "\n")
        self.stream.write("\n")

    def _for_terminal(self, rows: list[Comparison]) -> None:
        width, table = shutil.get_terminal_size().columns, columns(rows, self._paired)
        shared, labels = cells.short_labels(rows)
        wanted = min(max(map(len, labels)), 2 * _LEAST_LABEL)
        for dispensable in ("pairs", "new ms", "base ms"):
            if len(_aligned(table)[0]) + wanted > width:
                table.pop(dispensable, None)
        title, *leads = _aligned(table)
        lines = [shared] * bool(shared) + [click.style(f"{title}problem", bold=True)]
        for lead, label, row in zip(leads, labels, rows, strict=True):
            colour = "red" if row.blocks else _COLOURS.get(row.verdict, "yellow")
            first, *rest = _wrapped(label, max(width - len(lead), _LEAST_LABEL))
            lines += [click.style(lead, fg=colour) + first, *(" " * len(lead) + t for t in rest)]
            if remarks := cells.printable(cells.comparison_remarks(row)):
                lines += [click.style(f"  {t}", dim=True) for t in _wrapped(remarks, width - 2)]
        if hidden := len(self._comparisons) - len(rows):
            lines.append(f"... {hidden:,} more; -o FILE or a pipe gets them all")
        click.echo("\n".join(lines), self.stream)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 1), break_on_hyphens=False) or [""]


def _aligned(table: Mapping[str, list[str]], blank: str = "") -> list[str]:
    padded = []
    for title, texts in table.items():
        width = max(map(len, [title, *texts]))
        pad = str.ljust if title in ("verdict", "target") else str.rjust
        padded.append([pad(text or blank, width) + "  " for text in (title, *texts)])
    return list(map("".join, zip(*padded, strict=True)))
