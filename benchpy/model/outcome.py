"""What running a problem came to, as a worker reports it."""

from typing import Self

from msgspec import Struct

from benchpy.model.errors import FaultFound, ProblemEnded
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.records import Amount, Count, Positive, replace
from benchpy.model.status import FAILURES, SkipCause, Status

_NOTICEABLE_POOL_SHARE = 0.05


class Timing(Struct, frozen=True, omit_defaults=True):
    """The milliseconds of one execution. benchdnn's output and logs give only some of these."""

    min: Positive
    median: Positive | None = None
    mean: Positive | None = None
    max: Positive | None = None
    spread: Amount | None = None  # the interquartile range

    @property
    def typical(self) -> float:
        """The time that every total, speed-up and comparison takes: the first that is known."""
        return self.median or self.mean or self.min


class Creation(Struct, frozen=True, omit_defaults=True):
    """The library's milliseconds in each step: with the primitive cache empty, then from it."""

    descriptor: Amount
    primitive: Amount
    cached_descriptor: Amount | None = None
    cached_primitive: Amount | None = None

    @property
    def total(self) -> float:
        return round(self.descriptor + self.primitive, 4)


class Accuracy(Struct, frozen=True):
    """How far an output lies from the unrounded reference."""

    max_ulp: float
    relative_l2: float


class ColdCopies(Struct, frozen=True):
    """What --cold-cache kept out of the caches."""

    tensors: tuple[str, ...]
    copies: int


class Partition(Struct, frozen=True, omit_defaults=True):
    """Ops of a graph that the library runs as one kernel."""

    ops: tuple[str, ...]  # each as its id and kind, such as `3:SoftMax`
    kernel: str
    primitives: tuple[str, ...] = ()  # those inside it, each as its kind and implementation
    ms: Amount | None = None  # its least time


class Outcome(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    status: Status = Status.UNCHECKED
    reason: str = ""  # for people; programs read `fault` and `skip_cause`
    impl: str = ""
    fault: Fault | None = None
    skip_cause: SkipCause | None = None
    needed_bytes: Count | None = None  # of a problem that was skipped for lack of memory
    ops: Count | None = None
    input_bytes: Count | None = None
    output_bytes: Count | None = None
    create_ms: Creation | None = None
    time_ms: Timing | None = None
    runs: Count | None = None
    gflops: Amount | None = None
    gbps: Amount | None = None
    call_cost_ns: int | None = None
    pool_ms: Amount | None = None  # of each time, what benchpy's own thread pool is likely to take
    process_ms: tuple[Positive, ...] | None = None  # of one timed in turns: each process's median
    fell_behind: bool | None = None  # it was so much slower than another that timing it stopped
    disturbed: bool | None = None  # its threads lacked a core for much of the time
    stolen: Amount | None = None  # that share of the time, where it is `disturbed`
    error: dict[str, Accuracy] | None = None  # by output, with data other than the driver's
    # The least relative error that the check would have seen in every output; 0 if it was exact.
    tightness: Amount | None = None
    dump: str | None = None
    traceback: str | None = None
    worker_pid: int | None = None
    jit_dump: tuple[str, ...] | None = None
    cold_cache: ColdCopies | None = None
    pack_ms: float | None = None
    packed_ms: float | None = None
    unpacked_ms: float | None = None
    break_even_calls: int | None = None
    note: str | None = None
    partitions: tuple[Partition, ...] | None = None  # of a graph, in the order in which they run
    needs_newer_library: bool | None = None  # the likely cause of an `unsupported`
    unimplemented_call: str | None = None  # the function that gave that answer

    @property
    def is_faulty(self) -> bool:
        """Whether it is a failure in any run that does not expect or allow it."""
        return self.status in FAILURES or self.skip_cause is SkipCause.DECLINED

    @property
    def typical_ms(self) -> float:
        """It is 0 without a time."""
        return self.time_ms.typical if self.time_ms else 0

    @property
    def uses_reference_kernel(self) -> bool:
        return "ref" in self.impl

    @property
    def pool_share(self) -> float:
        return min((self.pool_ms or 0) / self.time_ms.typical, 1) if self.time_ms else 0

    @property
    def pool_is_noticeable(self) -> bool:
        return self.pool_share > _NOTICEABLE_POOL_SHARE

    @property
    def breaks_worker(self) -> bool:
        """Whether its worker must be replaced.

        Once oneDNN has failed to generate a kernel, it fails on all later ones in a process.
        """
        fault = self.fault
        if fault is None:
            return False
        generators = "dnnl_primitive_create", "dnnl_brgemm_generate", "dnnl_transform_generate"
        return fault.kind is FaultKind.REFUSED and fault.call in generators

    def failed_with(self, fault: Fault) -> Self:
        return self.ended_by(FaultFound(fault))

    def ended_by(self, ending: ProblemEnded) -> Self:
        return replace(
            self,
            status=ending.status,
            reason=str(ending),
            fault=ending.fault,
            skip_cause=ending.skip_cause,
            unimplemented_call=ending.unimplemented_call,
            needs_newer_library=ending.skip_cause is SkipCause.OLD_LIBRARY or None,
        )

    def with_timing(self, timed: "Outcome") -> Self:
        """This outcome of verification, joined with what timing the same problem came to.

        The timing worker's figures win, since it had the machine to itself. Its status wins only
        if the problem could not be timed.
        """
        known = {
            name: value
            for name in Outcome.__struct_fields__
            if (value := getattr(timed, name)) not in (None, "")
        }
        if timed.status is Status.UNCHECKED:
            del known["status"]
        if timed.time_ms and timed.partitions and len(timed.partitions) == 1:
            known["partitions"] = (replace(timed.partitions[0], ms=timed.time_ms.min),)
        return replace(self, **known)
