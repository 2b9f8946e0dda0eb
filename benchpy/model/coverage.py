"""Keeps track of which results of a run have arrived, in little memory."""

from collections import defaultdict
from collections.abc import Hashable
from math import inf
from typing import Protocol

from benchpy.model.ending import Ending
from benchpy.model.run_info import RunInfo
from benchpy.model.shard import Shard
from benchpy.model.target import Series
from benchpy.model.wording import counted

_BLOCK = 4096


class _IndexSet:
    """A set of whole numbers, with a byte for each."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(_BLOCK))

    def __contains__(self, number: int) -> bool:
        return bool(self._blocks[number // _BLOCK][number % _BLOCK])

    def add(self, number: int) -> bool:
        """Returns whether the number is new."""
        block, place = self._blocks[number // _BLOCK], number % _BLOCK
        if block[place]:
            return False
        block[place] = True
        return True


class Covered(Protocol):
    """What tells a result's place in its run."""

    @property
    def index(self) -> int: ...

    @property
    def series(self) -> Series: ...

    @property
    def cpu(self) -> str | None: ...


class ComparedPlaces:
    """Counts distinct comparisons. Unless their run is `scattered`, each has a place of its own."""

    def __init__(self) -> None:
        self._seen: defaultdict[Hashable, _IndexSet] = defaultdict(_IndexSet)
        self.count = 0

    def add(self, index: int, series: Series, has_new_side: bool) -> None:
        if self._seen[series.isa, series.threads, series.variant, has_new_side].add(index):
            self.count += 1


class Coverage:
    def __init__(self, info: RunInfo):
        self._info, self._shard = info, info.shard
        self._limit = inf if info.drawn else info.problems * (info.shard or Shard()).of
        self._needed = 1 if info.scattered else info.results_per_problem
        self._seen: defaultdict[Series, _IndexSet] = defaultdict(_IndexSet)
        self._finished = _IndexSet()
        if self._needed <= 1 and not info.scattered:  # then one set serves for both
            self._seen.default_factory = lambda: self._finished
        self._begun: dict[int, int] = {}  # the number of results of each unfinished problem
        self._finished_count = self._results = self._doubled = self._strays = self._end = 0
        self.ending: Ending | None = None  # until the run has come to its end

    def has(self, result: Covered) -> bool:
        """Whether that problem already has a result on that target, in that variant."""
        return result.index in self._seen_like(result)

    def _seen_like(self, result: Covered) -> _IndexSet:
        series = result.series
        if series.variant is not None and not self._info.variants:
            series = series._replace(variant=None)
        return self._seen[series]

    def is_finished(self, index: int) -> bool:
        return index in self._finished

    def add(self, result: Covered) -> None:
        index = result.index
        if index >= self._limit or (self._shard and not self._shard.has(index)):
            self._strays += 1
            return
        seen = self._seen_like(result)
        if not seen.add(index):
            self._doubled += 1
            return
        self._results += 1
        if index >= self._end:
            self._end = index + 1
        if seen is self._finished:
            self._finished_count += 1
            return
        count = self._begun.pop(index, 0) + 1
        if count >= self._needed or self._stands_for_all_targets(result):
            if self._finished.add(index):
                self._finished_count += 1
        elif index not in self._finished:
            self._begun[index] = count

    def _stands_for_all_targets(self, result: Covered) -> bool:
        """Whether its problem needs no other result.

        A listed problem has no targets, and a cluster's other kinds of CPU have their own.
        """
        if result.series.lib is None:
            return True
        cpu = self._info.cpu
        return cpu is not None and result.cpu not in (None, cpu.name)

    def gaps(self) -> list[str]:
        """What keeps the results so far from being the whole run."""
        info, gaps = self._info, []
        expected = max(info.problems, self._end) if info.drawn else info.problems
        if absent := expected - self._finished_count:
            gaps.append(f"the run ended early, with {counted(absent, 'problem')} unfinished")
        elif info.results is not None and info.results > self._results:
            gaps.append(f"{counted(info.results - self._results, 'result')} missing")
        elif info.has_ending and self.ending is None:
            what = "the search was finished" if info.drawn else "the program of --wrap had ended"
            gaps.append(f"the run ended early, before {what}")
        if self.ending:
            gaps += dict.fromkeys(map(str, self.ending.wrapper_failures))
        if self._doubled:
            gaps.append(f"{counted(self._doubled, 'result')} doubled")
        if self._strays:
            gaps.append(f"{counted(self._strays, 'result')} beyond what the run set out to do")
        return gaps
