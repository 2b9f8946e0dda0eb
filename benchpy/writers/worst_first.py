"""Puts comparisons in the order of tables, the worst first, without holding them all."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from benchpy.model.comparison import Change, Comparison
from benchpy.store.spool import Spool

T = TypeVar("T")
_RANKS = {change: rank for rank, change in enumerate(Change)}


def table_order(comparison: Comparison) -> tuple[int, float]:
    """The key that sorts by verdict, and then from the greatest change to the least."""
    ratio = comparison.ratio or 0
    return _RANKS[comparison.verdict], ratio if comparison.verdict is Change.IMPROVED else -ratio


class WorstFew:
    """Keeps the worst comparisons, and counts all."""

    def __init__(self, most: int):
        self._most = most
        self._kept: list[tuple[tuple[int, float], int, Comparison]] = []
        self.count = 0

    def add(self, comparison: Comparison) -> None:
        self._kept.append((table_order(comparison), self.count, comparison))
        self.count += 1
        if len(self._kept) > 2 * self._most:
            self._kept = sorted(self._kept)[: self._most]

    def comparisons(self) -> list[Comparison]:
        return [comparison for _, _, comparison in sorted(self._kept)[: self._most]]


class WorstFirst(Generic[T]):
    """Keeps the cells of every comparison's row, and gives them back in order."""

    def __init__(self) -> None:
        self._rows = Spool[T](Any, block_size=1)
        self._changes = array("d")
        self._positions = defaultdict[int, "array[int]"](lambda: array("Q"))  # by verdict

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, comparison: Comparison, cells: T) -> None:
        rank, change = table_order(comparison)
        self._positions[rank].append(self._rows.append(cells))
        self._changes.append(change)

    def __iter__(self) -> Iterator[T]:
        for rank in sorted(self._positions):
            positions = sorted(self._positions[rank], key=self._changes.__getitem__)
            yield from map(self._rows.__getitem__, positions)
