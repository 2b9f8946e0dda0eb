"""Piped output: a line per result as it arrives, with the problem's whole text last."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.writers import cells
from benchpy.writers.base import Writer

# Titles, with the width of their columns.
_TIMED = {"min ms": 8, "median ms": 9, "spread": 6, "GFLOP/s": 7, "GB/s": 6, "create ms": 9}
_SIDE_BY_SIDE = {"of peak": 8, "speed-up": 11}


class PlainWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self._names = cells.target_names(run["targets"])
        self._width = max(map(len, ["target", *self._names.values()]))
        self._columns = _TIMED | (_SIDE_BY_SIDE if len(self._names) > 1 else {})
        if not run["timed"]:
            self._columns = {}
        self._row: list[Result] = []
        self._footnotes: dict[str, None] = {}
        if self._names:
            self.stream.writelines(f"{line}\n" for line in cells.heading(run))
            self._write("status", "target", list(self._columns), "implementation", "problem")

    def add(self, result: Result) -> None:
        if result.status is Status.LISTED:
            self.stream.write(cells.printable(result.problem) + "\n")
            return
        self._row = [*(other for other in self._row if other.index == result.index), result]
        figures = (
            (
                *(cells.time(result, "min"), cells.time(result, "median"), cells.spread(result)),
                *map(cells.number, (result.gflops, result.gbps, result.creation_ms)),
                *(cells.peak(result), cells.speedup(result, self._row)),
            )
            if self._columns
            else ()
        )
        if "speed-up" in self._columns:
            self._footnotes |= dict.fromkeys(cells.footnotes([result]))
        target = self._names.get(cells.target_of(result), "-")
        problem = result.problem + (f"  # {text}" if (text := cells.remarks(result)) else "")
        self._write(result.status, target, figures, cells.impl(result), problem)

    def finish(self) -> None:
        self.stream.writelines(f"{line}\n" for line in self._footnotes)

    def _write(
        self, status: str, target: str, figures: Sequence[str], impl: str, problem: str
    ) -> None:
        aligned = "".join(
            f"{text or '-':>{width}}  "
            for width, text in zip(self._columns.values(), figures, strict=False)
        )
        line = f"{status:11} {target:{self._width}}  {aligned}{impl or '-':28} {problem}"
        self.stream.write(cells.printable(line) + "\n")
