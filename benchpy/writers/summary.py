"""The counts, the failures and the exit status, which close every run."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import exp, log
from typing import Any

from benchpy.model.comparison import Comparison, Verdict
from benchpy.model.problem import repeat_count
from benchpy.model.result import Result
from benchpy.model.status import FAILURES, SUCCESSES, Status
from benchpy.writers import cells

_SHOWN_FAILURES = 10
_SHOWN_REASONS = 5
_COUNTED_REASONS = 1000
_DECIDED = (Verdict.BROKEN, Verdict.REGRESSED, Verdict.FIXED, Verdict.IMPROVED, Verdict.UNCHANGED)


def summary_for(run: Mapping[str, Any]) -> "Summary":
    if "comparison" in run:
        return ComparisonSummary(run["comparison"])
    return Summary(run.get("fail_on", ()), run["problems"])


class Summary:
    def __init__(self, also_failing: Collection[Status] = (), problems: int = 0):
        self.failing = FAILURES | set(also_failing)
        self.counts: Counter[Status] = Counter()
        self.failures = 0
        self._failures: list[Result] = []
        self._reasons: Counter[str] = Counter()
        self._expectations: Counter[str] = Counter()
        self._reference_kernels = 0
        self._missing, self._last_index = problems, -1

    def fails(self, result: Result) -> bool:
        return result.status in self.failing and "expected_failure" not in result.details

    def add(self, result: Result | Comparison) -> None:
        if not isinstance(result, Result):
            return
        self.counts[result.status] += 1
        self._missing -= result.index != self._last_index
        self._last_index = result.index
        self._reference_kernels += result.uses_reference_kernel
        if self.fails(result):
            self.failures += 1
            if len(self._failures) < _SHOWN_FAILURES:
                self._failures.append(result)
        elif expectation := result.details.get("expected_failure"):
            self._expectations[f"{result.status} as expected: {expectation}"] += 1
        elif expectation := result.details.get("now_passes"):
            self._expectations[f"passed, though expected to fail: {expectation}"] += 1
        elif result.reason and len(self._reasons) < _COUNTED_REASONS:
            self._reasons[f"{result.status}: {result.reason}"] += 1

    @property
    def nothing_ran(self) -> bool:
        ran = self.failures or self._expectations or any(self.counts[s] for s in SUCCESSES)
        return not ran

    @property
    def exit_status(self) -> int:
        return int(self.failures > 0 or self.nothing_ran)

    def objections(self) -> list[str]:
        """What is wrong with the run as a whole, apart from any one problem."""
        if self._missing > 0:
            return [f"the run ended early, with {self._missing:,} problems to go"]
        return ["nothing could run"] * self.nothing_ran

    def overview(self) -> list[str]:
        counts = [f"{self.counts[status]:,} {status}" for status in Status if self.counts[status]]
        lines = [", ".join(counts) or "no results"]
        reasons = *self._reasons.most_common(_SHOWN_REASONS), *self._expectations.items()
        lines += [f"  {count:,} {reason}" for reason, count in reasons]
        if self._reference_kernels:
            lines.append(f"  {self._reference_kernels:,} fell to a slow ref implementation")
        return lines

    def conclusion(self) -> str:
        causes = self._culprits() + self.objections()
        return f"FAILED: {', '.join(causes)}" if causes else "PASSED"

    def _culprits(self) -> list[str]:
        return [f"{self.failures:,} of {self.counts.total():,} results"] * bool(self.failures)

    def lines(self) -> list[str]:
        lines = self.overview()
        if self.nothing_ran and self.counts:
            lines.append("Nothing could run.")
        for result in self._failures:
            place = ", ".join(filter(None, (f"oneDNN {result.lib}", result.isa, result.impl)))
            lines += ["", f"{result.status.upper()} #{result.index} ({place}): {result.reason}"]
            lines.append(f"  {result.repro or result.problem}")
        if (hidden := self.failures - len(self._failures)) > 0:
            lines += ["", f"... and {hidden:,} more failures; -o FILE.jsonl keeps them all"]
        return lines


class ComparisonSummary(Summary):
    """`terms` is the run record's `comparison`. Only comparisons count, not their results."""

    def __init__(self, terms: Mapping[str, Any]):
        super().__init__()
        self._terms = terms
        self.verdicts: Counter[Verdict] = Counter()
        self._blocking: Counter[Verdict] = Counter()
        self._repros: list[Comparison] = []
        self._log_ratios: list[float] = []
        self._base_total = self._new_total = 0.0
        self._new_impls = 0

    def add(self, result: Result | Comparison) -> None:
        if not isinstance(result, Comparison):
            return
        self.verdicts[result.verdict] += 1
        self._new_impls += result.impl_changed
        if result.blocks:
            self._blocking[result.verdict] += 1
            if result.repro and len(self._repros) < _SHOWN_FAILURES:
                self._repros.append(result)
        if result.ratio and result.base_ms:
            self._log_ratios.append(log(result.ratio))
            # The paired ratio is surer than the new side's own time.
            weight = result.base_ms * repeat_count(result.name)
            self._base_total += weight
            self._new_total += weight * result.ratio

    @property
    def exit_status(self) -> int:
        return int(bool(self._blocking or self.objections()))

    def objections(self) -> list[str]:
        if (absent := self._terms["count"] - self.verdicts.total()) > 0:
            return [f"the run ended early, with {absent:,} comparisons to go"]
        by_status = (
            () if self._terms.get("times_block") else (Verdict.UNTIMED, Verdict.INCONCLUSIVE)
        )
        decided = sum(self.verdicts[verdict] for verdict in (*_DECIDED, *by_status))
        # What fails on both sides must not block, and nor must a stored run's new problems.
        exempt = (Verdict.FAILING, *(() if self._terms.get("paired") else [Verdict.ADDED]))
        due = self.verdicts.total() - sum(self.verdicts[verdict] for verdict in exempt)
        if not decided:
            return ["no problem was decided"]
        return [f"only {decided:,} of {due:,} problems were decided"] * (2 * decided < due)

    def overview(self) -> list[str]:
        counts = [f"{self.verdicts[v]:,} {v}" for v in Verdict if self.verdicts[v]]
        lines = [
            (", ".join(counts) or "no results") + f" (threshold {self._terms['threshold']:g}%)"
        ]
        if self._log_ratios and self._base_total:
            mean = cells.change(exp(sum(self._log_ratios) / len(self._log_ratios)))
            before, after = self._base_total, self._new_total
            lines.append(f"  geometric mean of the times: {mean}")
            lines.append(
                f"  total, weighted by *N counts: {cells.change(after / before)} "
                f"({cells.number(before)} ms to {cells.number(after)} ms)"
            )
        if self._new_impls:
            lines.append(f"  {self._new_impls:,} changed implementation")
        if self._log_ratios and not self._terms.get("paired"):
            advice = "" if self._terms.get("times_block") else "; they block only with --threshold"
            lines.append(f"  unpaired timings are weaker evidence than `benchpy gate`{advice}")
        return lines

    def _culprits(self) -> list[str]:
        return [f"{self._blocking[v]:,} {v}" for v in Verdict if self._blocking[v]]

    def lines(self) -> list[str]:
        repros = [
            line
            for found in self._repros
            for line in (
                f"{found.verdict.upper()} #{found.index}: {found.reason}",
                f"  {found.repro}",
                "",
            )
        ]
        return [*repros, *self.overview(), self.conclusion()]
