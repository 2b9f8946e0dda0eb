"""What a suite says about problems that match a pattern."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from benchpy.model.result import Result
from benchpy.model.status import Status

DEFAULT_THRESHOLD = 5.0  # percent
# A bug in benchpy is never expected.
EXPECTABLE = (Status.FAILED, Status.CRASHED, Status.TIMEOUT, Status.INVALID, Status.UNSUPPORTED)


class Threshold(NamedTuple):
    pattern: re.Pattern[str]
    percent: float
    place: str = ""


class ExpectedFailure(NamedTuple):
    pattern: re.Pattern[str]
    reason: str
    versions: tuple[str, ...] = ()  # empty: any, as with the next two
    isas: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    place: str = ""

    def covers(self, result: Result) -> bool:
        version = (result.lib or "").partition("#")[0] + "."
        return (
            bool(self.pattern.search(result.problem))
            and (not self.versions or any(version.startswith(f"{v}.") for v in self.versions))
            and (not self.isas or result.isa in self.isas)
        )


@dataclass(frozen=True)
class Rules:
    """The first rule that matches a problem's canonical line holds."""

    threshold: float | None = None
    thresholds: tuple[Threshold, ...] = ()
    expected_failures: tuple[ExpectedFailure, ...] = ()

    @property
    def usual_threshold(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    def threshold_for(self, line: str) -> float:
        matching = (rule.percent for rule in self.thresholds if rule.pattern.search(line))
        return next(matching, self.usual_threshold)

    def mark(self, result: Result) -> Result:
        """Notes in `result` that it failed as expected, or passes against expectation."""
        for rule in (rule for rule in self.expected_failures if rule.covers(result)):
            if result.status in (rule.statuses or EXPECTABLE):
                result.details["expected_failure"] = rule.reason
                break
            if result.status is Status.PASSED:
                result.details["now_passes"] = rule.reason
                break
        return result
