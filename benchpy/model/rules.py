"""What a suite says about problems that match a pattern."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from benchpy.model.isas import is_x86
from benchpy.model.pattern import Pattern
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.status import SkipCause, Status
from benchpy.model.target import LibraryInfo, Target, version_numbers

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


class MustRun(NamedTuple):
    """From which version on the library may not answer these problems with `unimplemented`."""

    pattern: Pattern
    since: str | None  # None if no version has to run them


@dataclass(frozen=True)
class Rules:
    """A suite's rules. The first that matches a problem's canonical line holds."""

    threshold: float = DEFAULT_THRESHOLD
    thresholds: tuple[Threshold, ...] = ()
    expected_failures: tuple[ExpectedFailure, ...] = ()
    must_run: tuple[MustRun, ...] = ()

    @property
    def patterns(self) -> list[Pattern]:
        rules = self.thresholds, self.expected_failures, self.must_run
        return [rule.pattern for rule in chain[Threshold | ExpectedFailure | MustRun](*rules)]

    def threshold_for(self, line: str) -> float:
        matching = (rule.percent for rule in self.thresholds if rule.pattern.is_in(line))
        return next(matching, self.threshold)

    def marked(self, result: Result, libraries: Iterable[LibraryInfo]) -> Result:
        """Marks `result` with what these rules expect of it, in place of any earlier marks."""
        if result.expected_failure or result.now_passes:
            result = replace(result, expected_failure=None, now_passes=None)
        library = next((each for each in libraries if each.label == result.lib), None)
        if library and result.skip_cause is SkipCause.NO_KERNEL:
            result = self._declined_if_due(result, library)
        for rule in self.expected_failures:
            if rule.covers(result, library.version if library else ""):
                if result.status in (rule.statuses or EXPECTABLE):
                    return replace(result, expected_failure=rule.reason)
                if result.status is Status.PASSED:
                    return replace(result, now_passes=rule.reason)
        return result

    def _declined_if_due(self, result: Result, library: LibraryInfo) -> Result:
        matching = (rule.since for rule in self.must_run if rule.pattern.is_in(result.problem))
        since, isa = next(matching, None), result.isa or ""
        # Other architectures have other kernels.
        if since is None or not is_x86(isa):
            return result
        if version_numbers(library.version) < version_numbers(since):
            return result
        flags = Target(library, isa, result.threads or 1, isa_cap=isa).flags
        words = [result.driver, *flags, "--fail-on=unsupported", *result.problem.split()[1:]]
        return replace(
            result,
            skip_cause=SkipCause.DECLINED,
            reason=f"{result.reason}, though oneDNN {since} ran it",
            repro=shlex.join(["benchpy", *words]),
        )
