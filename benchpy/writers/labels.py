"""Short names for the series and the problems of a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from benchpy.model.comparison import Record
from benchpy.model.problem import without_name
from benchpy.model.run_info import RunInfo
from benchpy.model.target import Series, TargetId
from benchpy.model.wording import joined, printable

_TYPE_OPTIONS = ("--dt=", "--sdt=", "--ddt=", "--cfg=")


class Named(Struct, frozen=True, gc=False):
    """What a label is made of, where the whole record is too much to keep."""

    index: int
    problem: str
    name: str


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


def short_labels(
    rows: Sequence[Sequence[Record | Named]], brief: bool = False
) -> tuple[str, list[str]]:
    """The options that all problems share, and each one's other options, its shape and its name.

    A row has a problem's records, whose variants may differ in options. A `brief` label has only
    the driver, the types, and the options that tell it from another of the same shape.
    """
    options = [_shared([_words(record)[:-1] for record in row]) for row in rows]
    ends = [(_words(row[0])[-1], printable(row[0].name)) for row in rows]
    shared = _shared(options)
    alike = defaultdict(list)
    for end, own in zip(ends, options, strict=True):
        alike[end[0]].append(own)
    usual = {shape: _shared(lists) for shape, lists in alike.items()}
    labels = []
    for end, own in zip(ends, options, strict=True):
        words = [word for word in own if word not in shared]
        if brief:
            words = [word for word in words if word not in usual[end[0]] or _is_essential(word)]
        labels.append(joined(*words, *end, separator=" "))
    # Such problems differ at most in their settings, and only their numbers tell them apart.
    numbered = [(label, row[0].index) for label, row in zip(labels, rows, strict=True)]
    repeats = Counter(label for label, _ in set(numbered))
    labels = [f"{label} #{index}" if repeats[label] > 1 else label for label, index in numbered]
    return " ".join(shared), labels


def labels_for_screen(rows: Sequence[Sequence[Record]], width: int) -> tuple[str, list[str]]:
    """`short_labels`, which are brief where one would take more than half of the width."""
    shared, labels = short_labels(rows)
    if max(map(len, labels)) > width // 2:
        return short_labels(rows, brief=True)
    return shared, labels


def _words(record: Record | Named) -> list[str]:
    return printable(without_name(record.problem)).split() or [""]


def _shared(lists: Sequence[Sequence[str]]) -> list[str]:
    common = set(lists[0]).intersection(*lists)
    return [word for word in lists[0] if word in common]


def _is_essential(word: str) -> bool:
    return "=" not in word or (word.startswith(_TYPE_OPTIONS) and not word.endswith("=f32"))


def labels_of(records: Sequence[Record | Named]) -> list[str]:
    """A brief label for each."""
    return short_labels([[record] for record in records], brief=True)[1] if records else []
