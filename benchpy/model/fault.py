"""What went wrong with a problem, as data. Its text is rendered from that, and never read back."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from benchpy.model.records import replace
from benchpy.model.status import Status


class FaultKind(StrEnum):
    WRONG_RESULT = "wrong_result"
    NAN = "nan"
    SATURATION = "saturation"
    HALVED_WEIGHTS = "halved_weights"
    LOST_PRECISION = "lost_precision"
    ERROR_NORM = "error_norm"
    UNWRITTEN = "unwritten"
    READS_OLD_OUTPUT = "reads_old_output"
    READS_OLD_SCRATCHPAD = "reads_old_scratchpad"
    READS_OLD_REGISTERS = "reads_old_registers"
    NOT_REPEATABLE = "not_repeatable"
    CHANGED_INPUT = "changed_input"
    WRITE_BEFORE_START = "write_before_start"
    WRITE_PAST_END = "write_past_end"
    WRITE_INTO_GAPS = "write_into_gaps"
    DIRTY_PADDING = "dirty_padding"
    WRONG_DESCRIPTOR = "wrong_descriptor"
    STALE_CACHE = "stale_cache"
    LEAK = "leak"
    REFERENCE_IMPL = "reference_impl"
    ATTRIBUTES_CHANGE_IMPL = "attributes_change_impl"
    PARTITION_COUNT = "partition_count"
    REFUSED = "refused"
    CRASH = "crash"
    EXCEPTION = "exception"
    DAMAGED_HEAP = "damaged_heap"
    TIMEOUT = "timeout"
    WORKER_KILLED = "worker_killed"
    WORKER_STOPPED = "worker_stopped"
    WORKER_DIED = "worker_died"
    WRAPPER_ENDED = "wrapper_ended"
    BENCHPY_BUG = "benchpy_bug"


_DIFFER = "{wrong} of {total} elements differ; {detail}"
_TEXTS = {
    FaultKind.WRONG_RESULT: "wrong result in {tensor}: " + _DIFFER,
    FaultKind.NAN: "NaN in {tensor}: " + _DIFFER,
    FaultKind.SATURATION: (
        "wrong result in {tensor}, most likely because int8 kernels without VNNI saturate "
        "16-bit intermediate sums, by design: " + _DIFFER
    ),
    FaultKind.HALVED_WEIGHTS: (
        "wrong result in {tensor}, because kernels without VNNI halve and round the weights of an "
        "s8 source, by design (it is right once they are even): " + _DIFFER
    ),
    FaultKind.ERROR_NORM: "wrong result in {tensor} as a whole: the norm of its error is {detail}",
    FaultKind.LOST_PRECISION: (
        "precision of {tensor} is below what its types promise ({evidence}): " + _DIFFER
    ),
    FaultKind.UNWRITTEN: "unwritten elements in {tensor}: {wrong} of {total}, {detail}",
    FaultKind.READS_OLD_OUTPUT: (
        "elements of {tensor} depend on its old contents: {wrong} of {total}, {detail}"
    ),
    FaultKind.READS_OLD_SCRATCHPAD: "{tensor} depends on the old contents of the scratchpad",
    FaultKind.READS_OLD_REGISTERS: "{tensor} depends on what the registers held before the call",
    FaultKind.NOT_REPEATABLE: "a second execution gives another {tensor} from the same inputs",
    FaultKind.CHANGED_INPUT: "changed input: the library wrote to {tensor}",
    FaultKind.WRITE_BEFORE_START: "write before the start of {tensor}, {detail}",
    FaultKind.WRITE_PAST_END: "write past the end of {tensor}, {detail}",
    FaultKind.WRITE_INTO_GAPS: "write into the gaps of strided {tensor}, {detail}",
    FaultKind.DIRTY_PADDING: "padding of {tensor} is not zero: {wrong} elements, {detail}",
    FaultKind.WRONG_DESCRIPTOR: "the library describes {tensor} as {detail}",
    FaultKind.STALE_CACHE: "the primitive cache confuses it with {evidence}: {detail}",
    FaultKind.LEAK: "memory leak in {call}: {detail}",
    FaultKind.REFERENCE_IMPL: "fell to the reference implementation {detail} (--check-ref-impl)",
    FaultKind.ATTRIBUTES_CHANGE_IMPL: "the attributes change {detail} (--attr-same-pd-check)",
    FaultKind.PARTITION_COUNT: "the graph has {detail} (--expected-n-partitions; 0 takes any)",
    FaultKind.REFUSED: "{call} answered {answer}",
    FaultKind.CRASH: "{answer} in {call}: {detail}",
    FaultKind.EXCEPTION: "a C++ exception escaped from the C API in {call}: {detail} ({answer})",
    FaultKind.DAMAGED_HEAP: (
        "{answer} after the library had run, most likely since it damaged the heap, "
        "for this problem or an earlier one"
    ),
    FaultKind.TIMEOUT: "the library was still in {call} at the --timeout",
    FaultKind.WORKER_KILLED: "the worker was killed, most likely for lack of memory",
    FaultKind.WORKER_STOPPED: "the worker was stopped from outside, and stayed so for {detail}",
    FaultKind.WORKER_DIED: "the worker died outside the library: {answer}",
    FaultKind.WRAPPER_ENDED: (
        "{detail} ended with {answer} in {call}, and does not tell whether it, a crash or the "
        "--timeout ended the worker; try without --wrap"
    ),
    FaultKind.BENCHPY_BUG: "bug in benchpy: {detail} at {call}",
}
_STATUSES = {
    FaultKind.REFUSED: Status.INVALID,
    FaultKind.CRASH: Status.CRASHED,
    FaultKind.EXCEPTION: Status.CRASHED,
    FaultKind.DAMAGED_HEAP: Status.CRASHED,
    FaultKind.TIMEOUT: Status.TIMEOUT,
    FaultKind.WORKER_KILLED: Status.ERROR,
    FaultKind.WORKER_STOPPED: Status.ERROR,
    FaultKind.WORKER_DIED: Status.ERROR,
    FaultKind.WRAPPER_ENDED: Status.ERROR,
    FaultKind.BENCHPY_BUG: Status.ERROR,
}
# Each of these says that a tensor's elements are wrong, and tells how.
_KINDS_OF_WRONG_VALUES = {
    FaultKind.WRONG_RESULT,
    FaultKind.NAN,
    FaultKind.SATURATION,
    FaultKind.HALVED_WEIGHTS,
    FaultKind.LOST_PRECISION,
    FaultKind.ERROR_NORM,
    FaultKind.UNWRITTEN,
    FaultKind.READS_OLD_OUTPUT,
    FaultKind.READS_OLD_SCRATCHPAD,
    FaultKind.READS_OLD_REGISTERS,
    FaultKind.NOT_REPEATABLE,
    FaultKind.STALE_CACHE,
}


def general_kind(kind: FaultKind) -> FaultKind:
    """The kind of fault, with a NaN taken as a wrong result.

    Stray data is a NaN in one problem and a wrong number in the next.
    """
    return FaultKind.WRONG_RESULT if kind is FaultKind.NAN else kind


class Fault(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    kind: FaultKind
    tensor: str = ""
    wrong: int | None = None  # elements
    total: int | None = None
    call: str = ""  # a function of the library, a phase such as "execution", or our file and line
    answer: str = ""  # the status that the call returned, or the signal that ended it
    evidence: str = ""  # what tells this kind from a similar one, for people
    detail: str = ""  # the particulars, for people
    unpromised: str = ""  # what oneDNN's guide leaves open, if that alone is wrong
    own_scratchpad: bool = False  # it showed only when the library provided the scratchpad
    also: tuple["Fault", ...] = ()  # the problem's other faults, if this is its first

    @property
    def status(self) -> Status:
        return _STATUSES.get(self.kind, Status.FAILED)

    @property
    def all_faults(self) -> tuple["Fault", ...]:
        """This fault alone, and then the problem's others."""
        return replace(self, also=()), *self.also

    @property
    def signature(self) -> frozenset[tuple[FaultKind, str]]:
        """The general kind and the tensor of each of the problem's faults."""
        return frozenset((general_kind(each.kind), each.tensor) for each in self.all_faults)

    def __str__(self) -> str:
        values = {name: getattr(self, name) for name in self.__struct_fields__}
        text = _TEXTS[self.kind].format_map(values).rstrip(":, ")  # the detail may be empty
        if self.own_scratchpad:
            text += "; only with the library's own scratchpad"
        if self.also:
            text += f"; also {_in_brief(self.also)}"
        if all(each.unpromised for each in self.all_faults):
            return f"{text}; but oneDNN's guide does not promise {self.unpromised}"
        return text


def _in_brief(faults: Iterable[Fault]) -> str:
    places: dict[FaultKind, list[str]] = {}
    for fault in faults:
        places.setdefault(fault.kind, []).append(fault.tensor or fault.call)
    clauses = (f"{kind.replace('_', ' ')} in {', '.join(names)}" for kind, names in places.items())
    return ", and ".join(clauses)


def combined(faults: Iterable[Fault]) -> Fault:
    """The first of a problem's faults, with the others as its `also`.

    A tensor's wrong elements count once, as the first check described them. Unwritten ones, for
    example, are sure to differ from the reference too.
    """
    distinct: dict[tuple[FaultKind, str, str], Fault] = {}
    for fault in faults:
        for each in fault.all_faults:
            kind = FaultKind.WRONG_RESULT if each.kind in _KINDS_OF_WRONG_VALUES else each.kind
            distinct.setdefault((kind, each.tensor, each.call), each)
    first, *others = distinct.values()
    return replace(first, also=tuple(others))
