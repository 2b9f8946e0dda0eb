"""Piped output: a line per result as it arrives, with the problem's whole text last."""

from collections.abc import Mapping
from typing import Any

from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.writers import cells
from benchpy.writers.base import Writer

_TIMED = ("min ms", "median ms", "spread", "GFLOP/s", "GB/s", "create ms", "speed-up")


class PlainWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        names = cells.target_names(run["targets"])
        keys = ((t["lib"], t["isa"], t["threads"]) for t in run["targets"])
        self._names = dict(zip(keys, names, strict=True))
        self._width = max(map(len, ["target", *names]))
        self._columns = _TIMED[: len(_TIMED) - (len(names) == 1)] if run["timed"] else ()
        self._row: list[Result] = []
        if names:
            self.stream.writelines(f"{line}\n" for line in cells.heading(run))
            self._write("status", "target", self._columns, "implementation", "problem")

    def add(self, result: Result) -> None:
        if result.status is Status.LISTED:
            self.stream.write(result.problem + "\n")
            return
        self._row = [*(other for other in self._row if other.index == result.index), result]
        figures = (
            (
                *(cells.time(result, "min"), cells.time(result, "median"), cells.spread(result)),
                *map(cells.number, (result.gflops, result.gbps, result.creation_ms)),
                cells.speedup(result, self._row),
            )
            if self._columns
            else ()
        )
        target = self._names[result.lib, result.isa, result.threads]
        problem = result.problem + (f"  # {result.reason}" if result.reason else "")
        self._write(result.status, target, figures, cells.impl(result), problem)

    def _write(
        self, status: str, target: str, figures: tuple[str, ...], impl: str, problem: str
    ) -> None:
        aligned = "".join(
            f"{text or '-':>{max(len(title), 7)}}  "
            for title, text in zip(self._columns, figures, strict=False)
        )
        self.stream.write(
            f"{status:11} {target:{self._width}}  {aligned}{impl or '-':28} {problem}\n"
        )
