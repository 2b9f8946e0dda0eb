"""Short names for the series of a run."""

from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series, TargetId
from benchpy.model.wording import joined, printable


class SeriesNames:
    """Names each series by its variant or its ISA, and by what else tells it from the others."""

    def __init__(self, info: RunInfo):
        several_libs = len({target.lib for target in info.targets}) > 1
        several_counts = len({target.threads for target in info.targets}) > 1
        self.targets: dict[TargetId, str] = {}
        for target in info.targets:
            lib = target.lib if several_libs or not target.isa else ""
            threads = f"{target.threads}t" if several_counts and target.threads else ""
            self.targets[target.id] = printable(joined(lib, target.isa, threads, separator=" "))
        self._has_one_run_a_day = len({start[:10] for start in info.history}) == len(info.history)
        self._names: dict[Series, str] = {}

    def __getitem__(self, series: Series) -> str:
        if (name := self._names.get(series)) is None:
            name = self._names[series] = self._name(series)
        return name

    def _name(self, series: Series) -> str:
        target = self.targets.get(series.target, "")
        if series.variant and len(self.targets) == 1:
            target = ""
        return printable(joined(self.date(series.started), target, series.variant, separator=" "))

    def date(self, started: str | None) -> str:
        return (started or "")[: 10 if self._has_one_run_a_day else 19].replace("T", " ")
