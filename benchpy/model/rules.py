"""What a suite says about problems that match a pattern."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from benchpy.model.pattern import Pattern
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.model.target import LibraryInfo

DEFAULT_THRESHOLD = 5.0  # percent
# A bug in benchpy is never expected.
EXPECTABLE = (Status.FAILED, Status.CRASHED, Status.TIMEOUT, Status.INVALID, Status.UNSUPPORTED)


class Threshold(NamedTuple):
    pattern: Pattern
    percent: float


class ExpectedFailure(NamedTuple):
    pattern: Pattern
    reason: str
    versions: tuple[str, ...] = ()  # empty: any, as with the next two
    isas: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()

    def covers(self, result: Result, version: str) -> bool:
        return (
            self.pattern.is_in(result.problem)
            and (not self.versions or any(f"{version}.".startswith(f"{v}.") for v in self.versions))
            and (not self.isas or result.isa in self.isas)
        )


@dataclass(frozen=True)
class Rules:
    """A suite's rules. The first that matches a problem's canonical line holds."""

    threshold: float = DEFAULT_THRESHOLD
    thresholds: tuple[Threshold, ...] = ()
    expected_failures: tuple[ExpectedFailure, ...] = ()

    @property
    def patterns(self) -> list[Pattern]:
        return [r.pattern for r in self.thresholds] + [r.pattern for r in self.expected_failures]

    def threshold_for(self, line: str) -> float:
        matching = (rule.percent for rule in self.thresholds if rule.pattern.is_in(line))
        return next(matching, self.threshold)

    def marked(self, result: Result, libraries: Iterable[LibraryInfo]) -> Result:
        """Marks `result` with what these rules expect of it, in place of any earlier marks."""
        if result.expected_failure or result.now_passes:
            result = replace(result, expected_failure=None, now_passes=None)
        if not self.expected_failures:
            return result
        version = next((each.version for each in libraries if each.label == result.lib), "")
        for rule in self.expected_failures:
            if rule.covers(result, version):
                if result.status in (rule.statuses or EXPECTABLE):
                    return replace(result, expected_failure=rule.reason)
                if result.status is Status.PASSED:
                    return replace(result, now_passes=rule.reason)
        return result
