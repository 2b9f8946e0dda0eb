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
