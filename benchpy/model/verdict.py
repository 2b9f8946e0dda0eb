"""The one verdict on a run. The exit status, the screen and every file take it from here."""

from collections import Counter
from dataclasses import dataclass

from benchpy.model.comparison import Change, Record
from benchpy.model.coverage import ComparedPlaces, Coverage
from benchpy.model.result import Result
from benchpy.model.run_info import ComparisonTerms, RunInfo
from benchpy.model.status import FAILURES, SUCCESSES, Status
from benchpy.model.wording import counted

_DECIDED = (Change.BROKEN, Change.REGRESSED, Change.FIXED, Change.IMPROVED, Change.UNCHANGED)
_NOTHING_VERIFIED = "nothing was verified"


@dataclass(frozen=True)
class Verdict:
    failures: tuple[str, ...] = ()  # the records that fail the run, counted
    gaps: tuple[str, ...] = ()  # what is missing, doubled or unfinished
    objections: tuple[str, ...] = ()  # why a whole run still shows too little
    caveats: tuple[str, ...] = ()  # what was unverified or allowed; these do not fail the run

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
            return f"FAILED: {'; '.join(self.reasons)}"
        return f"PASSED, but {' and '.join(self.caveats)}" if self.caveats else "PASSED"


def fails(info: RunInfo, record: Record) -> bool:
    """Whether this record fails its run. Where there are comparisons, only those can."""
    if isinstance(record, Result):
        return is_failure(info, record) and not _is_allowed(info, record)
    return record.blocks


def _is_allowed(info: RunInfo, result: Result) -> bool:
    return info.allow_known_bugs and result.known_bug is not None


def is_failure(info: RunInfo, record: Result) -> bool:
    """Whether this result would fail its run if no known bug were allowed."""
    if record.status not in FAILURES and record.status not in info.fail_on:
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
        self._expected_failures = self._lost_verification = 0
        self._blocking: Counter[Change] = Counter()
        self._new_statuses: Counter[Status | None] = Counter()
        self._compared = ComparedPlaces()

    def add(self, record: Record) -> None:
        if isinstance(record, Result):
            self.coverage.add(record)
            self.statuses[record.status] += 1
            if record.known_bug is not None and is_failure(self.info, record):
                self.known_bugs[record.known_bug] += 1
            if fails(self.info, record):
                self.failed_results += 1
            elif record.expected_failure is not None:
                self._expected_failures += 1
            return
        self.changes[record.verdict] += 1
        self._new_statuses[record.new_status] += 1
        self._compared.add(record.index, record.isa, record.threads, record.new_status is not None)
        if record.blocks:
            self._blocking[record.verdict] += 1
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
        failed = self.failed_results or self._expected_failures or self.known_bugs
        ran = failed or any(statuses[s] for s in SUCCESSES)
        # A shard may be empty, and that is no fault.
        if not (ran or gaps or info.may_skip_all) and (info.problems or info.drawn):
            objections.append("nothing could run")
        if statuses and not statuses[Status.PASSED]:
            caveats.append(_NOTHING_VERIFIED)
        elif unverified := statuses[Status.UNCHECKED] + statuses[Status.LISTED]:
            caveats.append(f"{unverified:,} of {statuses.total():,} results went unverified")
        caveats += [*self.info.omissions, *self._unguarded()]
        if allowed := self.allowance():
            caveats.append(allowed)
        return Verdict(tuple(failures), gaps, tuple(objections), tuple(caveats))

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
            lost = counted(self._lost_verification, "problem")
            caveats.append(f"{lost} verified in the base went unverified in the new run")
        elif not self._new_statuses[Status.PASSED]:
            caveats.append(_NOTHING_VERIFIED)
        caveats += [*self.info.omissions, *self._unguarded()]
        return Verdict(tuple(failures), (*self.info.gaps, *gaps), tuple(objections), tuple(caveats))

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
        # What fails on both sides must not block, and nor must a stored run's new problems.
        due = changes.total() - changes[Change.FAILING]
        if not terms.paired:
            due -= changes[Change.ADDED]
        if not decided:
            return ["no problem was decided"]
        if 2 * decided < due:
            return [f"only {decided:,} of {due:,} problems were decided"]
        return []
