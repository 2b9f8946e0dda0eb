"""The one verdict on a run. The exit status, the screen and every file take it from here."""

from collections import Counter
from dataclasses import dataclass

from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.coverage import ComparedPlaces, Coverage
from benchpy.model.not_run import not_run_clause, why_not_run
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.status import SUCCESSES, SkipCause, Status
from benchpy.model.wording import counted

_DECIDED = (Change.BROKEN, Change.REGRESSED, Change.FIXED, Change.IMPROVED, Change.UNCHANGED)
_WITHOUT_BASE = (Change.FAILING, Change.ADDED, Change.SKIPPED)
_NOTHING_VERIFIED = "nothing was verified"


@dataclass(frozen=True)
class Verdict:
    failures: tuple[str, ...] = ()  # the records that fail the run, counted
    gaps: tuple[str, ...] = ()  # what is missing, doubled or unfinished
    objections: tuple[str, ...] = ()  # why a whole run still shows too little
    caveats: tuple[str, ...] = ()  # what was unverified or allowed; these do not fail the run
    not_run: tuple[str, ...] = ()  # those of the caveats that a failed run states too

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the run did not pass."""
        return (*self.failures, *self.gaps, *self.objections)

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else 1

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if not self.passed:
            return f"FAILED: {'; '.join((*self.reasons, *self.not_run))}"
        return f"PASSED, but {'; '.join(self.caveats)}" if self.caveats else "PASSED"


def fails(info: RunInfo, record: Record) -> bool:
    """Whether this record fails its run. Where there are comparisons, only those can."""
    if isinstance(record, Result):
        return is_failure(info, record) and not _is_allowed(info, record)
    return record.blocks


def _is_allowed(info: RunInfo, result: Result) -> bool:
    return info.allow_known_bugs and result.known_bug is not None


def is_failure(info: RunInfo, record: Result) -> bool:
    """Whether this result would fail its run if no known bug were allowed."""
    if not record.is_faulty and record.status not in info.fail_on:
        return False
    if info.comparison or record.expected_failure is not None:
        return False
    # A problem that was refused before any implementation took it was badly drawn.
    return not (info.drawn and record.status is Status.INVALID and not record.impl)


class Tally:
    """Counts a run's records as they arrive, so that a verdict needs none of them kept."""

    def __init__(self, info: RunInfo):
        self.info = info
        self.statuses: Counter[Status] = Counter()
        self.changes: Counter[Change] = Counter()
        self.failed_results = 0
        self.known_bugs: Counter[str] = Counter()  # the failures of each, allowed or not
        self.coverage = Coverage(info)
        self._expected_failures = self._lost_verification = self._declined = 0
        self.timed = self._open = 0  # comparisons with times, and those inconclusive but let pass
        self._not_run: Counter[str] = Counter()  # by cause; none of them fails the run
        self._blocking: Counter[Change] = Counter()
        self._new_statuses: Counter[Status | None] = Counter()
        self._compared = ComparedPlaces()

    def add(self, record: Record) -> None:
        if isinstance(record, Result):
            self._add_result(record)
        else:
            self._add_comparison(record)

    def _add_result(self, result: Result) -> None:
        self.coverage.add(result)
        self.statuses[result.status] += 1
        if result.known_bug is not None and is_failure(self.info, result):
            self.known_bugs[result.known_bug] += 1
        if fails(self.info, result):
            self.failed_results += 1
            if result.skip_cause is SkipCause.DECLINED:
                self._declined += 1
            return
        if result.expected_failure is not None:
            self._expected_failures += 1
        if not self.info.comparison and (cause := why_not_run(result)):
            self._not_run[cause] += 1

    def _add_comparison(self, record: Comparison) -> None:
        self.changes[record.verdict] += 1
        self._new_statuses[record.new_status] += 1
        self._compared.add(record.index, record.series, record.new_status is not None)
        if record.blocks:
            self._blocking[record.verdict] += 1
        elif record.verdict is Change.INCONCLUSIVE:
            self._open += 1
        elif record.why_not_run:
            self._not_run[record.why_not_run] += 1
        if record.ratio:
            self.timed += 1
        if record.lost_verification:
            self._lost_verification += 1

    def counts(self) -> str:
        """The results so far, as in `8 passed, 2 failed`."""
        found = self.statuses
        return ", ".join(f"{found[s]:,} {s}" for s in Status if found[s]) or "no results"

    def verdict(self) -> Verdict:
        if terms := self.info.comparison:
            return self._of_comparisons(terms)
        return self._of_results()

    def _of_results(self) -> Verdict:
        info, statuses = self.info, self.statuses
        gaps = (*info.gaps, *self.coverage.gaps())
        failures, objections, caveats = [], [], []
        if self.failed_results:
            failures.append(f"{self.failed_results:,} of {counted(statuses.total(), 'result')}")
        if self._declined:
            failures.append(f"the library declined {self._declined:,} that it should run")
        failed = self.failed_results or self._expected_failures or self.known_bugs
        ran = failed or any(statuses[s] for s in SUCCESSES)
        # A shard may be empty, and that is no fault.
        if not (ran or gaps or info.may_skip_all) and (info.problems or info.drawn):
            objections.append("nothing could run")
        if statuses and not (statuses[Status.PASSED] or self.known_bugs):
            caveats.append(_NOTHING_VERIFIED)
        elif unverified := statuses[Status.UNCHECKED] + statuses[Status.LISTED]:
            caveats.append(f"{unverified:,} of {statuses.total():,} results went unverified")
        if weak := statuses[Status.MISTRUSTED]:
            caveats.append(f"{counted(weak, 'check')} could show too little to be trusted")
        if not self._not_run and (idle := statuses[Status.SKIPPED] + statuses[Status.UNSUPPORTED]):
            caveats.append(f"{idle:,} of {statuses.total():,} did not run")  # no causes are stored
        caveats += self._unguarded()
        if allowed := self.allowance():
            caveats.append(allowed)
        not_run = self._what_did_not_run(statuses.total())
        return Verdict(tuple(failures), gaps, tuple(objections), (*caveats, *not_run), not_run)

    def _what_did_not_run(self, total: int) -> tuple[str, ...]:
        return tuple(filter(None, (not_run_clause(self._not_run, total), *self.info.omissions)))

    def allowance(self) -> str:
        """Says how many known bugs were allowed, if any were."""
        if not (self.info.allow_known_bugs and self.known_bugs):
            return ""
        bugs, failures = len(self.known_bugs), counted(self.known_bugs.total(), "failure")
        return f"{counted(bugs, 'known bug')} {'was' if bugs == 1 else 'were'} allowed ({failures})"

    def _unguarded(self) -> list[str]:
        settings = self.info.settings
        if settings and not settings.guard_pages and self.statuses[Status.PASSED]:
            return ["reads past the end of a tensor went unchecked"]
        return []

    def _of_comparisons(self, terms: ComparisonTerms) -> Verdict:
        failures = [f"{self._blocking[c]:,} {c}" for c in Change if self._blocking[c]]
        gaps = self._gaps_of_comparisons(terms)
        objections = [] if gaps else self._undecided(terms)
        caveats = []
        if self._lost_verification:
            count = counted(self._lost_verification, "problem")
            lost = f"{count} verified in the base went unverified in the new run"
            if terms.only_times:
                caveats.append(lost)
            else:
                objections.append(f"{lost} (give --mode=P if only times matter)")
        elif not self._new_statuses[Status.PASSED]:
            caveats.append(_NOTHING_VERIFIED)
        if failing := self.changes[Change.FAILING]:
            caveats.append(f"{failing:,} failed on the base too, or as expected")
        if not self._not_run and (idle := self.changes[Change.SKIPPED]):
            caveats.append(f"{idle:,} ran on neither side")  # no causes are stored
        caveats += [*self._unjudged_times(terms), *self._unguarded()]
        not_run = self._what_did_not_run(self.changes.total())
        return Verdict(
            failures=tuple(failures),
            gaps=(*self.info.gaps, *gaps),
            objections=tuple(objections),
            caveats=(*caveats, *not_run),
            not_run=not_run,
        )

    def _unjudged_times(self, terms: ComparisonTerms) -> list[str]:
        if terms.times_block and self._open:
            return [f"the times of {counted(self._open, 'problem')} were inconclusive"]
        if terms.times_block or not self.timed:
            return []
        if slower := self.changes[Change.REGRESSED]:
            return [f"times were not judged, and {slower:,} regressed (give --threshold)"]
        return ["times were not judged (give --threshold)"]

    def _gaps_of_comparisons(self, terms: ComparisonTerms) -> list[str]:
        count = self.changes.total()
        distinct = min(count, terms.count) if self.info.scattered else self._compared.count
        if distinct < terms.count:
            absent = counted(terms.count - distinct, "comparison")
            return [f"the run ended early, with {absent} to go"]
        if count > terms.count:
            return [f"{counted(count - terms.count, 'comparison')} doubled"]
        return self.coverage.gaps() if terms.paired else []

    def _undecided(self, terms: ComparisonTerms) -> list[str]:
        changes = self.changes
        decided = sum(changes[change] for change in _DECIDED)
        if not terms.times_block:
            decided += changes[Change.UNTIMED] + changes[Change.INCONCLUSIVE]
        # Where the base has no result to hold the new side to, there is nothing to decide.
        due = changes.total() - sum(changes[change] for change in _WITHOUT_BASE)
        if not decided:
            return ["no problem was decided"]
        if 2 * decided < due:
            return [f"only {decided:,} of {due:,} problems were decided"]
        return []
