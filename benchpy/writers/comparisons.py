"""The screen's table of a gate or a comparison, the worst first."""

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Change, Comparison
from benchpy.model.labels import short_labels
from benchpy.model.wording import joined, printable
from benchpy.writers import cells
from benchpy.writers import columns as c
from benchpy.writers.grid import Cell, fitted_grid
from benchpy.writers.plain import ScreenWriter
from benchpy.writers.text import wrapped

MAX_ROWS = 40  # on a terminal; what blocks is always shown
_COLOURS = {Change.IMPROVED: "green", Change.FIXED: "green", Change.UNCHANGED: ""}


class PipedComparisons(ScreenWriter):
    """A line for every comparison, with all columns and the whole problem."""

    def start(self) -> None:
        self.write_lines(*cells.heading(self.info))

    def finish(self, summary: Summary) -> None:
        is_gate = bool(self.info.comparison and self.info.comparison.paired)
        unused = (c.RANGE,) if is_gate else (c.INTERVAL, c.PAIRS, c.CREATION)
        figures = [
            each for each in c.COMPARISON_FIGURES if summary.tally.timed and each not in unused
        ]
        form = "{:12}  " + "".join(f"{{:>{column.width}}}  " for column in figures)
        columns = [c.CHANGE, *figures]
        if len(places := summary.compared_totals) > 1:
            form += f"{{:{max(len(cells.place(each)) for each in places)}}}  "
            columns.append(c.COMPARED_TARGET)
        self.write_lines("", form.format(*(column.title for column in columns)) + "problem")
        for each in summary.comparisons():
            problem = joined(printable(each.problem), c.COMPARED_NOTE.text(each), separator="  # ")
            self.write_lines(
                form.format(*(column.text(each) or "-" for column in columns)) + problem
            )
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
            target = [c.COMPARED_TARGET] if len(summary.compared_totals) > 1 else []
            columns = [c.CHANGE, *c.COMPARISON_FIGURES, *target]
            optional = [c.BASE_MS, c.NEW_MS, c.CREATION, c.PAIRS]
            grid = fitted_grid(columns, optional, problems, _cell, self.width)
            self.write_lines("", *(wrapped(shared, self.width) if shared else ()))
            self.write_lines(*grid.lines(self.width))
            if hidden := summary.tally.changes.total() - len(shown):
                self.write_lines(f"... and {hidden:,} more; a pipe or -o FILE gets them all")
            self.write_lines("")
        super().finish(summary)


def _cell(column: c.Column[Comparison], comparison: Comparison) -> Cell:
    colour = "red" if comparison.blocks else _COLOURS.get(comparison.verdict, "yellow")
    return Cell(column.text(comparison), colour if column is c.CHANGE else "")
