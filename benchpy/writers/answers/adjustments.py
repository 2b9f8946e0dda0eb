"""What had to follow from each variant, and what stayed as it was."""

from collections import Counter
from collections.abc import Sequence

from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Answer, Section, Table
from benchpy.model.variant import STAYS
from benchpy.model.wording import counted

_COUNTED, _SHOWN = 1000, 30


class Adjustments:
    def __init__(self, info: RunInfo):
        self._variants = info.variants
        self._counts = Counter[tuple[str, str]]()

    def add(self, row: Sequence[Result]) -> None:
        told = {(r.variant or "", text): None for r in row for text in r.adjustments or ()}
        self._counts.update(k for k in told if k in self._counts or len(self._counts) < _COUNTED)

    def answers(self) -> list[Answer]:
        if not self._variants:
            return []
        section: Section = []
        shown = {key for key, _ in self._counts.most_common(_SHOWN)}
        rows = [
            (variant, counted(count, "problem"), text)
            for (variant, text), count in sorted(self._counts.items(), key=lambda item: item[0][0])
            if (variant, text) in shown
        ]
        if followed := [row for row in rows if not row[2].startswith(STAYS)]:
            section += ["What had to follow from the variants:", Table(followed)]
        if stayed := [
            (*row[:2], row[2].removeprefix(STAYS)) for row in rows if row not in followed
        ]:
            section += ["Where a variant left the problem as it was:", Table(stayed)]
        if len(self._counts) > len(shown):
            section.append("Each result's `adjustments` in a .jsonl or .csv file have the rest.")
        closing = "The variants left all other options as they were."
        if any("dt=" in variant for variant in self._variants):
            closing += " No scales or conversions were added, which a real model may need."
        return [[*section, closing]]
