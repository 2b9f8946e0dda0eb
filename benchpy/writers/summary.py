"""What closes every run: the verdict, the counts and the first failures."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import exp, log

from benchpy.libraries.discovery import bundled
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.problem import repeat_count
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.status import Status
from benchpy.model.table import Section
from benchpy.model.verdict import Tally, Verdict, fails
from benchpy.model.wording import counted, number, printable
from benchpy.writers import cells

_SHOWN_FAILURES = 10
_SHOWN_REASONS = 5
_COUNTED_REASONS = 1000


class Summary:
    """Follows a run's records. There is one for each run, which all its writers share."""

    def __init__(self, info: RunInfo):
        self.info, self.tally = info, Tally(info)
        self.sections: Sequence[Section] = ()
        self._failures: list[Record] = []
        self._reasons: Counter[str] = Counter()
        self._expectations: Counter[str] = Counter()
        self._too_old: set[str | None] = set()  # libraries that predate some problem
        self._reference_kernels = self._changed_impls = self._timed = 0
        self._log_ratio_sum = self._base_total = self._new_total = 0.0

    @cached_property
    def verdict(self) -> Verdict:
        """To be asked once all records were added."""
        return self.tally.verdict()

    def add(self, record: Record) -> None:
        self.tally.add(record)
        if isinstance(record, Comparison):
            self._add_comparison(record)
        elif record.status is not Status.LISTED:
            self._add_result(record)

    def _add_result(self, result: Result) -> None:
        self._reference_kernels += result.uses_reference_kernel
        if result.needs_newer_library:
            self._too_old.add(result.lib)
        if fails(self.info, result):
            if len(self._failures) < _SHOWN_FAILURES:
                self._failures.append(result)
        elif result.expected_failure:
            self._expectations[f"{result.status} as expected: {result.expected_failure}"] += 1
        elif result.now_passes:
            self._expectations[f"passed, though expected to fail: {result.now_passes}"] += 1
        elif result.reason and len(self._reasons) < _COUNTED_REASONS:
            self._reasons[f"{result.status}: {result.reason}"] += 1

    def _add_comparison(self, comparison: Comparison) -> None:
        self._changed_impls += comparison.impl_changed
        if comparison.blocks and comparison.repro and len(self._failures) < _SHOWN_FAILURES:
            self._failures.append(comparison)
        if comparison.ratio and comparison.base_ms:
            self._timed += 1
            self._log_ratio_sum += log(comparison.ratio)
            # The paired ratio is surer than the new side's own time.
            weight = comparison.base_ms * repeat_count(comparison.name)
            self._base_total += weight
            self._new_total += weight * comparison.ratio

    def overview(self) -> list[str]:
        """The counts, and then indented lines that elaborate on them."""
        if terms := self.info.comparison:
            return self._overview_of_comparisons(terms)
        lines = [self.tally.counts()]
        reasons = *self._reasons.most_common(_SHOWN_REASONS), *self._expectations.items()
        lines += [f"  {count:,} {reason}" for reason, count in reasons]
        if self._reference_kernels:
            lines.append(f"  {self._reference_kernels:,} fell to a slow ref implementation")
        return lines

    def _overview_of_comparisons(self, terms: ComparisonTerms) -> list[str]:
        changes = self.tally.changes
        counts = ", ".join(f"{changes[c]:,} {c}" for c in Change if changes[c]) or "no results"
        lines = [f"{counts} (threshold {terms.threshold:g}%)"]
        if self._timed and self._base_total:
            lines += self._totals(changes.total())
        if self._changed_impls:
            lines.append(f"  {self._changed_impls:,} changed implementation")
        if self._timed and not terms.paired:
            advice = "" if terms.times_block else "; they block only with --threshold"
            lines.append(f"  unpaired timings are weaker evidence than `benchpy gate`{advice}")
        return lines

    def _totals(self, problems: int) -> list[str]:
        before, after = self._base_total, self._new_total
        total = f"{cells.change(after / before)} ({number(before)} ms to {number(after)} ms)"
        if self._timed < problems:
            covered = f"{self._timed:,} of {counted(problems, 'problem')}"
            total += f"; it covers only the {covered} that have times on both sides"
        mean = exp(self._log_ratio_sum / self._timed)
        return [
            f"  geometric mean of the times: {cells.change(mean)}",
            f"  total, weighted by *N counts: {total}",
        ]

    def screen_lines(self) -> list[str]:
        """The overview, the first failures with their commands, and the verdict."""
        if self.info.comparison:
            repros = [line for failure in self._failures for line in (*_told(failure), "")]
            lines = [*repros, *self.overview(), str(self.verdict)]
        else:
            lines = self.overview()
            for failure in self._failures:
                lines += ["", *_told(failure)]
            if (hidden := self.tally.failed_results - len(self._failures)) > 0:
                lines += ["", f"... and {hidden:,} more failures; -o FILE.jsonl keeps them all"]
            if self._failures:
                lines.append("")
            # The counts say as much for a clean run, and for a listing, which runs nothing.
            if not self.verdict.passed or (self.verdict.caveats and self.info.targets):
                lines.append(str(self.verdict))
        return list(map(printable, [*lines, *self.advice()]))

    def advice(self) -> list[str]:
        """How to get a newer library, where the bundled one is too old for some problem."""
        paths = [each.core_path for each in self.info.libraries if each.label in self._too_old]
        found = bundled() if paths and not self.info.comparison else None
        if not found or os.path.realpath(found.path) not in paths:
            return []
        return [
            "The bundled oneDNN is too old for some problems. To run them with --lib latest:",
            "  benchpy libs install latest",
        ]


def _told(failure: Record) -> tuple[str, str]:
    if isinstance(failure, Comparison):
        title = f"{failure.verdict.upper()} #{failure.index}"
    else:
        place = cells.joined(f"oneDNN {failure.lib}", failure.isa, failure.impl, separator=", ")
        title = f"{failure.status.upper()} #{failure.index} ({place})"
    return f"{title}: {failure.reason}", f"  {failure.repro or failure.problem}"
