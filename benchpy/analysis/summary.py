"""Follows a run's records, and gathers all that is to be said at its end, for writers to word."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import exp, log

from benchpy.analysis.curves import Curve, curves_of, is_on_curve
from benchpy.analysis.history import History
from benchpy.analysis.ranking import Contests
from benchpy.analysis.rows import Row, RowBuilder
from benchpy.analysis.totals import Adder, Totals
from benchpy.model.answers import Cliff, Closing, Total
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.not_run import why_not_run
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.table import Section
from benchpy.model.target import Series
from benchpy.model.verdict import Tally, Verdict, fails
from benchpy.store.codec import ComparisonSpool

KEPT_FAILURES = 10
_COUNTED_TEXTS = 1000
_VERDICT_ORDER = {change: place for place, change in enumerate(Change)}


class Summary:
    """There is one for each run, which all its writers share. Read it only after `close`."""

    def __init__(self, info: RunInfo):
        self.info, self.tally = info, Tally(info)
        self.sections: Sequence[Section] = ()
        self.cliffs: Sequence[Cliff] = ()
        self.new_failures: list[Record] = []  # the first few of each kind
        self.known_failures: list[Record] = []
        self.reasons: Counter[str] = Counter()  # of the results that do not fail the run
        self.expectations: Counter[str] = Counter()
        self.adjustments: Counter[tuple[str, str]] = Counter()  # the problems, by variant and text
        self.reference_kernels = self.timed = self.disturbed = 0  # results
        self.contests = Contests()
        self.history = History(info) if info.history else None
        self._rows, self._adder = RowBuilder(info), Adder()
        self._swept: list[Result] = []

        self.changed_impls = 0
        self.creation_ms = [0.0, 0.0]  # of the base and of the new library
        self._comparisons = ComparisonSpool()
        self._compared = defaultdict[Series, Adder](Adder)  # for each ISA, thread count and variant
        self._log_ratios = 0.0

    def add(self, record: Record) -> list[Row]:
        """Takes the next record, and gives the Rows that are then whole."""
        self.tally.add(record)
        if isinstance(record, Comparison):
            self._add_comparison(record)
            return []
        self._add_result(record)
        return self._followed(self._rows.add(record))

    def close(self) -> list[Row]:
        """Gives the Row that was still open."""
        return self._followed(self._rows.flush())

    def _add_result(self, result: Result) -> None:
        self.timed += result.time_ms is not None
        self.disturbed += bool(result.disturbed)
        self.reference_kernels += result.uses_reference_kernel
        if fails(self.info, result):
            self._keep_failure(
                result, self.known_failures if result.known_bug else self.new_failures
            )
        elif result.expected_failure:
            self.expectations[f"{result.status} as expected: {result.expected_failure}"] += 1
        elif result.now_passes:
            self.expectations[f"passed, though expected to fail: {result.now_passes}"] += 1
        elif result.reason and not result.known_bug and len(self.reasons) < _COUNTED_TEXTS:
            is_in_verdict = result.reason == why_not_run(result)
            if not is_in_verdict:
                self.reasons[f"{result.status}: {result.reason}"] += 1

    def _keep_failure(self, record: Record, kept: list[Record]) -> None:
        if len(kept) < KEPT_FAILURES:
            kept.append(record)

    def _followed(self, rows: list[Row]) -> list[Row]:
        info = self.info
        if info.comparison or not (info.timed or info.variants or info.all_impls):
            return rows
        for row in rows:
            self._adder.add_row(row)
            if self.history:
                self.history.add(row)
                continue
            self.contests.add(row)
            self._swept += filter(is_on_curve, row.candidates)
            told = {(r.variant or "", text) for r in row.candidates for text in r.adjustments or ()}
            if told and len(self.adjustments) < _COUNTED_TEXTS:
                self.adjustments.update(sorted(told))
        return rows

    def _add_comparison(self, comparison: Comparison) -> None:
        if not self.info.comparison:
            return
        self._comparisons.append(comparison, _badness(comparison))
        self.changed_impls += comparison.impl_changed
        if comparison.blocks and comparison.repro:
            self._keep_failure(comparison, self.new_failures)
        place = comparison.series
        self._compared[place].add_comparison(
            comparison, *(place._replace(lib=s) for s in self._sides)
        )
        if comparison.base_create_ms and comparison.new_create_ms:
            self.creation_ms[0] += comparison.base_create_ms
            self.creation_ms[1] += comparison.new_create_ms
        if comparison.ratio:
            self._log_ratios += log(comparison.ratio)

    @cached_property
    def _sides(self) -> list[str]:
        """The `lib` of the base's totals, and of the new side's."""
        labels = [library.label for library in self.info.libraries]
        return labels if len(labels) == 2 else ["base", "new"]

    @cached_property
    def verdict(self) -> Verdict:
        return self.tally.verdict()

    @cached_property
    def totals(self) -> Totals:
        """The totals of a run without comparisons."""
        return self._adder.totals()

    @cached_property
    def compared_totals(self) -> dict[Series, Totals]:
        """Those of the base and of the new side, for each ISA, thread count and variant."""
        return {place: adder.totals() for place, adder in self._compared.items()}

    @property
    def total_records(self) -> list[Total]:
        each = self.totals, *self.compared_totals.values()
        return [record for totals in each for record in totals.records]

    @cached_property
    def curves(self) -> list[Curve]:
        return curves_of(self._swept)

    @property
    def mean_ratio(self) -> float | None:
        """The geometric mean of the comparisons' ratios of time."""
        return exp(self._log_ratios / self.tally.timed) if self.tally.timed else None

    def comparisons(self) -> Iterator[Comparison]:
        """All comparisons, the worst first."""
        return iter(self._comparisons)

    def closing_records(self) -> list[Closing]:
        """What a result file ends with. A run that is not whole has none."""
        if self.verdict.gaps or not self.info.has_totals:
            return []
        return [*self.cliffs, *self.total_records]


def _badness(comparison: Comparison) -> tuple[int, float]:
    """The key that sorts by verdict, and then from the greatest change to the least."""
    ratio = comparison.ratio or 0
    change = ratio if comparison.verdict is Change.IMPROVED else -ratio
    return _VERDICT_ORDER[comparison.verdict], change
