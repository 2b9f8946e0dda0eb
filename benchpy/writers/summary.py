"""The count of statuses and the failures, which close every run."""

from collections import Counter
from collections.abc import Collection

from benchpy.model.result import Result
from benchpy.model.status import FAILURES, SUCCESSES, Status

_SHOWN_FAILURES = 10
_SHOWN_REASONS = 5
_COUNTED_REASONS = 1000


class Summary:
    def __init__(self, also_failing: Collection[Status] = ()):
        self.failing = FAILURES | set(also_failing)
        self.counts: Counter[Status] = Counter()
        self._failures: list[Result] = []
        self._reasons: Counter[str] = Counter()
        self._reference_kernels = 0

    def add(self, result: Result) -> None:
        self.counts[result.status] += 1
        self._reference_kernels += result.uses_reference_kernel
        if result.status in self.failing:
            if len(self._failures) < _SHOWN_FAILURES:
                self._failures.append(result)
        elif result.reason and len(self._reasons) < _COUNTED_REASONS:
            self._reasons[f"{result.status}: {result.reason}"] += 1

    @property
    def failures(self) -> int:
        return sum(self.counts[status] for status in self.failing)

    @property
    def nothing_ran(self) -> bool:
        return not self.failures and not any(self.counts[status] for status in SUCCESSES)

    @property
    def exit_status(self) -> int:
        return int(self.failures > 0 or self.nothing_ran)

    def lines(self) -> list[str]:
        counts = [f"{self.counts[status]:,} {status}" for status in Status if self.counts[status]]
        lines = [", ".join(counts) or "no results"]
        lines += [f"  {n:,} {reason}" for reason, n in self._reasons.most_common(_SHOWN_REASONS)]
        if self._reference_kernels:
            lines.append(f"  {self._reference_kernels:,} fell to a slow ref implementation")
        if self.nothing_ran and self.counts:
            lines.append("Nothing could run.")
        for result in self._failures:
            place = f"oneDNN {result.lib}, {result.isa}" + (
                f", {result.impl}" if result.impl else ""
            )
            lines += ["", f"{result.status.upper()} #{result.index} ({place}): {result.reason}"]
            lines.append(f"  {result.repro or result.problem}")
        if (hidden := self.failures - len(self._failures)) > 0:
            lines += ["", f"... and {hidden:,} more failures; -o FILE.jsonl keeps them all"]
        return lines
