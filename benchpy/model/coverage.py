"""Keeps track of which results of a run have arrived, in little memory."""

from collections import defaultdict

from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.shard import Shard
from benchpy.model.target import TargetId
from benchpy.model.wording import counted

_BLOCK = 1024


class _IndexSet:
    """A set of whole numbers, with a bit for each."""

    def __init__(self) -> None:
        self._blocks: dict[int, int] = {}

    def __contains__(self, number: int) -> bool:
        return bool(self._blocks.get(number // _BLOCK, 0) >> number % _BLOCK & 1)

    def add(self, number: int) -> bool:
        """Returns whether the number is new."""
        block, bit = number // _BLOCK, 1 << number % _BLOCK
        bits = self._blocks.get(block, 0)
        self._blocks[block] = bits | bit
        return not bits & bit


class Coverage:
    def __init__(self, info: RunInfo):
        self._info, self._shard = info, info.shard or Shard()
        self._needed = 1 if info.scattered else len({target.id for target in info.targets})
        self._seen: defaultdict[TargetId, _IndexSet] = defaultdict(_IndexSet)
        self._finished = _IndexSet()
        self._begun: dict[int, int] = {}  # the number of results of each unfinished problem
        self._finished_count = self._results = self._doubled = self._strays = self._end = 0

    def has(self, result: Result) -> bool:
        """Whether that problem already has a result on that target."""
        return result.index in self._seen[result.target]

    def is_finished(self, index: int) -> bool:
        return index in self._finished

    def add(self, result: Result) -> None:
        index, info = result.index, self._info
        if not self._shard.has(index) or (
            index // self._shard.of >= info.problems and not info.drawn
        ):
            self._strays += 1
            return
        if not self._seen[result.target].add(index):
            self._doubled += 1
            return
        self._results += 1
        self._end = max(self._end, index + 1)
        count = self._begun.pop(index, 0) + 1
        if count >= self._needed or self._stands_for_all_targets(result):
            self._finished_count += self._finished.add(index)
        elif index not in self._finished:
            self._begun[index] = count

    def _stands_for_all_targets(self, result: Result) -> bool:
        """A listed problem has no targets, and a cluster's other kinds of CPU have their own."""
        cpu = self._info.cpu
        return result.lib is None or (cpu is not None and result.cpu not in (None, cpu.name))

    def gaps(self) -> list[str]:
        """What keeps the results so far from being the whole run."""
        info, gaps = self._info, []
        expected = max(info.problems, self._end) if info.drawn else info.problems
        if absent := expected - self._finished_count:
            gaps.append(f"the run ended early, with {counted(absent, 'problem')} unfinished")
        elif info.results is not None and info.results > self._results:
            gaps.append(f"{counted(info.results - self._results, 'result')} missing")
        if self._doubled:
            gaps.append(f"{counted(self._doubled, 'result')} doubled")
        if self._strays:
            gaps.append(f"{counted(self._strays, 'result')} beyond what the run set out to do")
        return gaps
