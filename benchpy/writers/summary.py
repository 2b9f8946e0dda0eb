"""What closes every run: the verdict, the counts, the first failures and the answers."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import exp, log

from benchpy.analysis.totals import ComparedSum, compared_totals
from benchpy.model.answers import Cliff, Closing, Total
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.status import Status
from benchpy.model.table import Answer, Section
from benchpy.model.target import Series
from benchpy.model.verdict import Tally, Verdict, fails
from benchpy.model.wording import counted, joined, number, printable
from benchpy.writers import cells
from benchpy.writers.answers.collection import Answers

_SHOWN_FAILURES = 10
_SHOWN_REASONS = 5
_COUNTED_REASONS = 1000


class Summary:
    """Follows a run's records. There is one for each run, which all its writers share."""

    def __init__(self, info: RunInfo):
        self.info, self.tally = info, Tally(info)
        self.sections: Sequence[Section] = ()
        self._failures: list[Record] = []
        self._known_failures: list[Record] = []
        self._reasons: Counter[str] = Counter()
        self._expectations: Counter[str] = Counter()
        self._too_old: set[str | None] = set()  # libraries that predate some problem
        self._reference_kernels = self._changed_impls = self._timed = 0
        self.disturbed = 0
        self._log_ratio_sum = 0.0
        self._compared = defaultdict[Series, ComparedSum](ComparedSum)
        self._creation_ms = [0.0, 0.0]  # of the base and of the new library
        has_answers = (info.timed or info.variants or info.all_impls) and not info.comparison
        self._answers = Answers(info) if has_answers else None
        self.cliffs: Sequence[Cliff] = ()

    @cached_property
    def verdict(self) -> Verdict:
        """The run's verdict. Ask only once all records were added."""
        return self.tally.verdict()

    @cached_property
    def totals(self) -> list[Total]:
        if self._answers:
            return self._answers.totals.records
        if not (self.info.comparison and self.info.comparison.paired):
            return []
        labels = [library.label for library in self.info.libraries]
        return list(compared_totals(self._compared, labels if len(labels) == 2 else [None, None]))

    @cached_property
    def answers(self) -> list[Answer]:
        return self._answers.sections(self.cliffs) if self._answers else []

    def closing_records(self) -> list[Closing]:
        """What a result file ends with. A run that is not whole has none."""
        if self.verdict.gaps or not self.info.has_totals:
            return []
        return [*self.cliffs, *self.totals]

    def add(self, record: Record) -> None:
        self.tally.add(record)
        if isinstance(record, Comparison):
            self._add_comparison(record)
            return
        if self._answers:
            self._answers.add(record)
        if record.status is not Status.LISTED:
            self._add_result(record)

    def _add_result(self, result: Result) -> None:
        if result.disturbed:
            self.disturbed += 1
        if result.uses_reference_kernel:
            self._reference_kernels += 1
        if result.needs_newer_library:
            self._too_old.add(result.lib)
        if fails(self.info, result):
            shown = self._known_failures if result.known_bug else self._failures
            if len(shown) < _SHOWN_FAILURES:
                shown.append(result)
        elif result.expected_failure:
            self._expectations[f"{result.status} as expected: {result.expected_failure}"] += 1
        elif result.now_passes:
            self._expectations[f"passed, though expected to fail: {result.now_passes}"] += 1
        elif result.reason and not result.known_bug and len(self._reasons) < _COUNTED_REASONS:
            self._reasons[f"{result.status}: {result.reason}"] += 1

    def _add_comparison(self, comparison: Comparison) -> None:
        if comparison.impl_changed:
            self._changed_impls += 1
        if comparison.blocks and comparison.repro and len(self._failures) < _SHOWN_FAILURES:
            self._failures.append(comparison)
        self._compared[comparison.series].add(comparison)
        if comparison.base_create_ms and comparison.new_create_ms:
            self._creation_ms[0] += comparison.base_create_ms
            self._creation_ms[1] += comparison.new_create_ms
        if comparison.ratio and comparison.base_ms:
            self._timed += 1
            self._log_ratio_sum += log(comparison.ratio)

    def overview(self) -> list[str]:
        """The counts, and then indented lines that elaborate on them."""
        if terms := self.info.comparison:
            return self._overview_of_comparisons(terms)
        lines = [self.tally.counts()]
        reasons = *self._reasons.most_common(_SHOWN_REASONS), *self._expectations.items()
        lines += [f"  {count:,} {reason}" for reason, count in reasons]
        lines += self._known_bug_lines()
        if self._reference_kernels:
            lines.append(f"  {self._reference_kernels:,} fell to a slow ref implementation")
        if self.disturbed:
            lines.append(f"  {self.disturbed:,} disturbed by other work on the machine")
        return lines

    def _known_bug_lines(self) -> list[str]:
        bugs, how = self.tally.known_bugs, "allowed" if self.info.allow_known_bugs else "recognised"
        shown = bugs.most_common(_SHOWN_REASONS)
        lines = [f"  {count:,} {how} as {cells.known_bug(bug_id)}" for bug_id, count in shown]
        if others := bugs.total() - sum(count for _, count in shown):
            lines.append(
                f"  {others:,} {how} as {counted(len(bugs) - len(shown), 'other known bug')}"
            )
        return lines

    def _overview_of_comparisons(self, terms: ComparisonTerms) -> list[str]:
        changes = self.tally.changes
        counts = ", ".join(f"{changes[c]:,} {c}" for c in Change if changes[c]) or "no results"
        lines = [f"{counts} (threshold {terms.threshold:g}%)"]
        if self._timed:
            mean = cells.change(exp(self._log_ratio_sum / self._timed))
            lines += [f"  geometric mean of the times: {mean}", *self._total_lines(terms)]
        if all(self._creation_ms):
            lines.append(f"  creation of all: {_from_to(*self._creation_ms)}")
        if self._changed_impls:
            lines.append(f"  {self._changed_impls:,} changed implementation")
        if self._timed and not terms.paired:
            lines.append("  unpaired timings are weaker evidence than `benchpy gate`")
        return lines

    def _total_lines(self, terms: ComparisonTerms) -> Iterator[str]:
        for (_, isa, threads, variant, _), found in self._compared.items():
            if not found.base_ms:
                continue
            total = _from_to(found.base_ms, found.new_ms)
            if terms.paired:
                ends = (cells.change(ms / found.base_ms) for ms in (found.low_ms, found.high_ms))
                total += f", within {' to '.join(ends)}"
            if found.left_out:
                count = counted(found.problems + found.left_out, "problem")
                total += f"; it covers only the {found.problems:,} of {count}"
                total += " that have times on both sides"
            place = joined(" on", isa, f"{threads}t", variant, separator=" ")
            place = place if len(self._compared) > 1 else ""
            yield f"  total{place}, weighted by *N counts: {total}"

    def screen_lines(self) -> list[str]:
        """The overview, the first failures with their commands, and the verdict."""
        if self.info.comparison:
            repros = [line for failure in self._failures for line in (*_told(failure), "")]
            lines = [*repros, *self.overview(), str(self.verdict)]
        else:
            lines = self.overview()
            # Known bugs must not crowd out what is new.
            failures = [*self._failures, *self._known_failures][:_SHOWN_FAILURES]
            for failure in failures:
                lines += ["", *_told(failure)]
            if (hidden := self.tally.failed_results - len(failures)) > 0:
                lines += ["", f"... and {hidden:,} more failures; -o FILE.jsonl keeps them all"]
            if failures:
                lines.append("")
            if self._known_failures and not self._failures:
                lines.append("Every failure is a known bug, which --allow-known-bugs would allow.")
            # The counts say as much for a clean run, and for a listing, which runs nothing.
            if not self.verdict.passed or (self.verdict.caveats and self.info.targets):
                lines.append(str(self.verdict))
        return list(map(printable, [*lines, *self.advice()]))

    def advice(self) -> list[str]:
        """How to get a newer library, where the bundled one is too old for some problem."""
        paths = [each.core_path for each in self.info.libraries if each.label in self._too_old]
        if not paths or self.info.comparison:
            return []
        from benchpy.libraries.discovery import bundled  # slow to import

        found = bundled()
        if not found or os.path.realpath(found.path) not in paths:
            return []
        return [
            "The bundled oneDNN is too old for some problems. To run them with --lib latest:",
            "  benchpy libs install latest",
        ]


def _from_to(before: float, after: float) -> str:
    return f"{cells.change(after / before)} ({number(before)} ms to {number(after)} ms)"


def _told(failure: Record) -> tuple[str, str]:
    if isinstance(failure, Comparison):
        title = f"{failure.verdict.upper()} #{failure.index}"
    else:
        place = joined(f"oneDNN {failure.lib}", failure.isa, failure.impl, separator=", ")
        place = joined(place, failure.known_bug and f"known bug {failure.known_bug}")
        title = f"{failure.status.upper()} #{failure.index} ({place})"
    return f"{title}: {failure.reason}", f"  {failure.repro or failure.problem}"
