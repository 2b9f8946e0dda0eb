"""Which variant or implementation is the fastest."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchpy.analysis.ranking import is_clearly_faster, lead, ranked
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.status import FAILURES, Status
from benchpy.model.table import Answer, Section
from benchpy.model.target import TargetId
from benchpy.model.wording import counted, joined, number
from benchpy.writers import cells
from benchpy.writers.labels import SeriesNames

_SHOWN_RANKINGS, _SHOWN_OBJECTIONS = 5, 20


class Ranking:
    """Follows the contests between the variants or implementations of a problem on one target."""

    def __init__(self, info: RunInfo, names: SeriesNames):
        self._info, self._names = info, names
        self._costliest: list[tuple[float, int, list[Result]]] = []  # a heap
        self._ranked = self._choices = self._objected = 0
        self._wins = Counter[str]()
        self._objections: Section = []
        self._is_verified = True

    def add(self, row: Sequence[Result]) -> None:
        if len({(result.lib, result.isa, result.threads) for result in row}) == len(row):
            return  # no target has two candidates
        contests: defaultdict[TargetId, list[Result]] = defaultdict(list)
        for result in row:
            if result.impl:
                contests[result.target].append(result)
        for contest in contests.values():
            # Where a run was resumed or made of shards, only now do all candidates meet.
            first, *others = ranked(contest) if len(contest) > 1 else contest
            if others and self._info.all_impls and not first.is_alternative:
                self._judge_default(first, others)
            if len(placed := [result for result in (first, *others) if result.rank]) > 1:
                self._add_ranking(sorted(placed, key=lambda result: result.rank or 0))

    def _add_ranking(self, placed: list[Result]) -> None:
        self._ranked += 1
        self._wins[_name(placed[0])] += 1
        if placed[0].status is not Status.PASSED:
            self._is_verified = False
        cost = cells.weighted_ms(placed[0])
        heapq.heappush(self._costliest, (cost, -self._ranked, placed))
        if len(self._costliest) > _SHOWN_RANKINGS:
            heapq.heappop(self._costliest)

    def _judge_default(self, default: Result, others: Sequence[Result]) -> None:
        self._choices += 1
        if not (better := better_than(default, others)):
            return
        self._objected += 1
        if default.status in FAILURES:
            text = f"{default.impl} {default.status}, but {better.impl} passed"
        else:
            text = f"{better.impl} is {lead(default, better):.2f}x as fast as {default.impl}"
        if self._objected <= _SHOWN_OBJECTIONS:
            self._objections += [f"{text}{self._place(default)}:", f"  {_line(better)}"]

    def _place(self, result: Result) -> str:
        targets = self._names.targets
        return f" on {targets[result.target]}" if len(targets) > 1 else ""

    def answers(self) -> list[Answer]:
        section: Section = []
        if self._info.all_impls and self._info.targets:
            section += [
                f"{self._choices:,} with a choice of implementations; "
                f"the default is wrong or clearly slower in {self._objected:,}",
                *self._objections,
            ]
            if (hidden := self._objected - _SHOWN_OBJECTIONS) > 0:
                section.append(f"... and {hidden:,} more, whose default has no `rank` of 1")
        if self._ranked:
            section += self._rankings()
        return [section] if section else []

    def _rankings(self) -> Section:
        kind = "verified candidate" if self._is_verified else "candidate, which is unverified,"
        wins = [f"{name} in {counted(count, 'case')}" for name, count in self._wins.most_common()]
        opening = f"The fastest {kind} is {', '.join(wins if self._ranked > 1 else self._wins)}."
        if self._ranked > len(self._costliest):
            opening += " Each result has its rank; these are the costliest."
        section: Section = [opening]
        for _, _, placed in sorted(self._costliest, reverse=True):
            times = [f"{r.rank}. {_name(r)} ({number(cells.typical_ms(r))} ms)" for r in placed]
            section += [f"{', '.join(times)}{self._place(placed[0])}", f"  {_line(placed[0])}"]
        return section


def better_than(default: Result, others: Sequence[Result]) -> Result | None:
    """An implementation that is right where the default is not, or else one clearly faster."""
    if default.status in FAILURES:
        right = [other for other in others if other.status is Status.PASSED]
        return min(right, key=lambda other: other.rank or 0, default=None)
    fastest = next((other for other in others if other.rank == 1), None)
    if fastest and fastest.impl != default.impl and is_clearly_faster(fastest, default):
        return fastest
    return None


def _name(result: Result) -> str:
    return result.variant or result.impl


def _line(result: Result) -> str:
    """The problem's line, with the settings that make it this candidate."""
    driver, _, rest = result.problem.partition(" ")
    nth_impl = f"--nth-impl={result.nth_impl}" if result.nth_impl else ""
    cold = [f"--{word}" for word in (result.variant or "").split() if word.startswith("cold-cache")]
    return joined(driver, nth_impl, *cold, rest, separator=" ")
