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
    """Why a problem did not run."""

    # It was `skipped`:
    MEANINGLESS = "meaningless"  # a sweep's combination that means nothing
    FILTER = "filter"  # no implementation passes --impl or --skip-impl
    MEMORY = "memory"
    ABSENT_ISA = "absent_isa"
    BEFORE_START = "before_start"
    UNUSABLE_GRAPH = "unusable_graph"  # its file lacks a shape or a type, or its strides overlap
    # It was `unsupported`:
    DATA_TYPE = "data_type"  # the ISA cannot compute in one of its types
    OLD_LIBRARY = "old_library"
    FEATURE = "feature"  # this build, its API or benchpy lacks something that it needs
    NO_KERNEL = "no_kernel"  # the library answered `unimplemented`, as it may
    DECLINED = "declined"  # the same answer to a problem that it must run, which is a failure
