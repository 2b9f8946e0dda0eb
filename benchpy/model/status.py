"""How a problem can end."""

from enum import StrEnum


class Status(StrEnum):
    PASSED = "passed"
    MISTRUSTED = "mistrusted"
    UNCHECKED = "unchecked"
    LISTED = "listed"
    SKIPPED = "skipped"
    UNSUPPORTED = "unsupported"
    INVALID = "invalid"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    ERROR = "error"


FAILURES = frozenset({Status.INVALID, Status.FAILED, Status.CRASHED, Status.TIMEOUT, Status.ERROR})
SUCCESSES = frozenset({Status.PASSED, Status.MISTRUSTED, Status.UNCHECKED, Status.LISTED})
RAN_WELL = SUCCESSES - {Status.LISTED}


class SkipCause(StrEnum):
    """Why a problem was `skipped`."""

    MEANINGLESS = "meaningless"  # a sweep's combination that means nothing
    FILTER = "filter"  # no implementation passes --impl or --skip-impl
    MEMORY = "memory"
    ABSENT_ISA = "absent_isa"
    BEFORE_START = "before_start"
