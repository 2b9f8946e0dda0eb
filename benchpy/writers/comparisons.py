"""The screen's table of a gate or a comparison, the worst first."""

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Change, Comparison
from benchpy.model.labels import short_labels
from benchpy.model.wording import joined, printable
from benchpy.store.spool import Spool
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.grid import Cell, fitted_grid
from benchpy.writers.plain import ScreenWriter
from benchpy.writers.text import wrapped

MAX_ROWS = 40  # on a terminal; what blocks is always shown
_COLOURS = {Change.IMPROVED: "green", Change.FIXED: "green", Change.UNCHANGED: ""}


def _columns(summary: Summary) -> list[c.Column[Comparison]]:
    target = [c.COMPARED_TARGET] if len(summary.compared_totals) > 1 else []
    return [c.CHANGE, *c.figures(c.COMPARISON_COLUMNS), *target]


class PipedComparisons(ScreenWriter):
    """A line for every comparison, with all columns and the whole problem."""

    def start(self) -> None:
        self.write_lines(*cells.heading(self.info))

    def finish(self, summary: Summary) -> None:
        columns, rows, lengths = _columns(summary), Spool(), set()
        for each in summary.comparisons():
            texts = [column.text(each) for column in columns]
            problem = joined(printable(each.problem), c.COMPARED_NOTE.text(each), separator="  # ")
            rows.append("\t".join([*texts, problem]))
            lengths.add(tuple(map(len, texts)))
        form = ""  # it aligns a row's cells, and leaves out the columns that are empty
        for position, column in enumerate(columns):
            if longest := max((each[position] for each in lengths), default=0):
                side = ">" if column.is_figure else "<"
                form += f"{{{position}:{side}{max(longest, len(column.title))}}}  "
        form += f"{{{len(columns)}}}\n"
        if rows:
            self.stream.write("\n" + form.format(*(each.title for each in columns), "problem"))
            for row in rows:
                self.stream.write(form.format(*[text or "-" for text in row.split("\t")]))
            self.write_lines("")
        super().finish(summary)


class TerminalComparisons(ScreenWriter):
    """The worst comparisons and all that block, fitted to the terminal."""

    wraps_all = True

    def start(self) -> None:
        self.write_lines(*cells.heading(self.info))

    def finish(self, summary: Summary) -> None:
        numbered = enumerate(summary.comparisons())
        if shown := [each for number, each in numbered if number < MAX_ROWS or each.blocks]:
            shared, labels = short_labels([[each] for each in shown])
            problems = [
                (label, [each], list(filter(None, [c.COMPARED_NOTE.text(each)])))
                for label, each in zip(labels, shown, strict=True)
            ]
            optional = [c.BASE_MS, c.NEW_MS, c.CREATION, c.PAIRS]
            grid = fitted_grid(_columns(summary), optional, problems, _cell, self.width)
            self.write_lines("", *(wrapped(shared, self.width) if shared else ()))
            self.write_lines(*grid.lines(self.width))
            if hidden := summary.tally.changes.total() - len(shown):
                self.write_lines(f"... and {hidden:,} more; a pipe or -o FILE gets them all")
            self.write_lines("")
        super().finish(summary)


def _cell(column: c.Column[Comparison], comparison: Comparison) -> Cell:
    colour = "red" if comparison.blocks else _COLOURS.get(comparison.verdict, "yellow")
    return Cell(column.text(comparison), colour if column is c.CHANGE else "")
