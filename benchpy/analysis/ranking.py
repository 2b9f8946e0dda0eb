"""Which variant is the fastest, and where the library's choice of implementation is not."""

from collections import Counter
from collections.abc import Sequence

from benchpy.analysis.ratios import speedup_between
from benchpy.analysis.rows import Row
from benchpy.model.result import Result
from benchpy.model.status import FAILURES, Status

_CLEARLY_FASTER = 1.1
_KEPT_POOR_CHOICES = 20


class Contests:
    """Follows the contests between the variants or implementations of a problem on one target."""

    def __init__(self) -> None:
        self.wins = Counter[str]()  # by variant
        self.choices = 0  # the contests between implementations
        self.poor_choices = 0
        self.examples: list[tuple[Result, Result]] = []  # a poor choice, and a better one

    def add(self, row: Row) -> None:
        for contest in row.contests():
            first, *others = contest
            if others[0].is_other_impl:
                if not first.is_other_impl:  # a shard may lack the library's choice
                    self._judge_choice(first, others)
            elif winner := next((each for each in contest if each.rank == 1), None):
                self.wins[winner.variant or winner.impl] += 1

    def _judge_choice(self, chosen: Result, others: Sequence[Result]) -> None:
        self.choices += 1
        if better := better_than(chosen, others):
            self.poor_choices += 1
            if len(self.examples) < _KEPT_POOR_CHOICES:
                self.examples.append((chosen, better))


def better_than(chosen: Result, others: Sequence[Result]) -> Result | None:
    """An implementation that is right where the chosen one is not, or else one clearly faster."""
    if chosen.status in FAILURES:
        right = [other for other in others if other.status is Status.PASSED]
        return min(right, key=lambda other: other.rank or 0, default=None)
    fastest = next((other for other in others if other.rank == 1), None)
    if fastest and fastest.impl != chosen.impl and _is_clearly_faster(fastest, chosen):
        return fastest
    return None


def _is_clearly_faster(faster: Result, other: Result) -> bool:
    """By an interval where they were timed in turns. Otherwise their least times must agree."""
    if not (faster.time_ms and other.time_ms):
        return False
    speedup, interval = speedup_between(other, faster)
    if speedup < _CLEARLY_FASTER:
        return False
    if interval:
        return interval[0] > 1
    return other.time_ms.min / faster.time_ms.min >= _CLEARLY_FASTER
