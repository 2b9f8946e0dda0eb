"""What settings add to the creation of a kernel, in a worker."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from benchpy.drivers import get_driver
from benchpy.model.attributes import NO_ATTRIBUTES, Depthwise
from benchpy.model.errors import FaultFound, ProblemEnded, Skipped, Unsupported
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.operation import Operation
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.settings import Mode, Settings
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.kernel import Kernel
from benchpy.native.primitive import ImplFilter
from benchpy.native.switches import Switches
from benchpy.parsers.options import CTX_EXE, CTX_INIT, impl_filter
from benchpy.verify.case import Case

_USUAL_CACHE_CAPACITY = 1024
_MODES_THAT_TIME_CREATION = (Mode.TIME, Mode.VERIFY_AND_TIME, Mode.TIME_BRIEFLY, Mode.CREATE)


def planned(problem: Problem, guards_scratchpad: bool) -> Plan:
    """The plan of a problem, with benchpy's own scratchpad if that is to be guarded.

    Only a scratchpad that benchpy provides can be guarded. The kernels are the same.
    """
    plan = get_driver(problem.driver).plan_with_offsets(problem)
    if not guards_scratchpad:
        return plan
    forward = plan.forward and plan.forward.with_user_scratchpad()
    return replace(plan, operation=plan.operation.with_user_scratchpad(), forward=forward)


def leave_in_cache(api: Api, owner: ExitStack, problem: Problem, settings: Settings) -> None:
    """Leaves another problem's kernel in the primitive cache. Raises `Skipped` if it has none."""
    switches = Switches(api.library)
    if not switches.cache_capacity:
        owner.callback(switches.set_cache_capacity, 0)
        switches.set_cache_capacity(_USUAL_CACHE_CAPACITY)
    try:
        plan = planned(problem, guards_scratchpad=True)
        forward = make_kernel(api, owner, plan.forward) if plan.forward else None
        accepts = impl_filter(problem, settings.nth_impl)
        kernel = make_kernel(api, owner, plan.operation, accepts, forward)
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        # Once a thread has failed to generate a kernel, it fails on all later ones.
        with ThreadPoolExecutor(1, initializer=api.threads.prepare_thread) as thread:
            thread.submit(kernel.create).result()
    except ProblemEnded as ending:
        raise Skipped(f"{problem} has no kernel: {ending}") from None


def create_and_destroy(
    api: Api, problem: Problem, case: Case, addresses: Mapping[str, int]
) -> None:
    """A kernel's whole life, with one execution on the buffers of another like it."""
    with ExitStack() as owner:
        accepts = impl_filter(problem, case.settings.nth_impl)
        kernel = make_kernel(api, owner, case.plan.operation, accepts, case.forward)
        kernel.create()
        # By design a thread keeps an entry for each address at which it has run a partition.
        # That stops growing only after thousands, and would look like a leak.
        if not kernel.partitions:
            kernel.bind(owner, addresses).run()
    Switches(api.library).empty_cache()


@contextmanager
def library_switches(
    api: Api, owner: ExitStack, problem: Problem, settings: Settings
) -> Iterator[list[str]]:
    """Sets the library up for creation. What it changes is restored when `owner` closes.

    The list that it gives holds the files of --jit-dump afterwards.
    """
    switches, capacity = Switches(api.library), settings.primitive_cache_capacity
    if capacity or "cache" in settings.check:
        switches.require_cache()
    if capacity is not None and capacity != switches.cache_capacity:
        owner.callback(switches.set_cache_capacity, switches.cache_capacity)
        switches.set_cache_capacity(capacity)
    # The cache may hand out an earlier problem's kernel, and so hide a fault of this one's own.
    switches.empty_cache()
    if settings.jit_profile:
        switches.set_profiler(settings.jit_profile)
    threads, changes_threads = api.threads, problem[CTX_INIT] or problem[CTX_EXE]
    if changes_threads:
        owner.callback(threads.change, threads.count)
        threads.change(problem[CTX_INIT] or threads.count)
    if settings.jit_dump:
        with _dumping(switches, Path(settings.jit_dump), problem) as files:
            yield files
    else:
        yield []
    if changes_threads:
        threads.change(problem[CTX_EXE] or threads.count)


@contextmanager
def _dumping(switches: Switches, parent: Path, problem: Problem) -> Iterator[list[str]]:
    """Dumps code into a folder of its own, since the library's names repeat between workers."""
    switches.set_jit_dump(False)  # a build that lacks the switch must leave no folder behind
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{problem.driver}-", dir=parent)).absolute()
    files: list[str] = []
    switches.set_jit_dump(True)
    try:
        with chdir(folder):
            yield files
    finally:
        switches.set_jit_dump(False)
        files += sorted(map(str, folder.iterdir()))
        if files:
            (folder / "problem.txt").write_text(f"{problem}\n", encoding="utf-8")
        else:
            folder.rmdir()


def milliseconds(start: int, described: int, created: int) -> tuple[float, float]:
    """The durations of the two steps of creation, from three readings of `creation_ns`."""
    return round((described - start) / 1e6, 4), round((created - described) / 1e6, 4)


def time_creation(api: Api, problem: Problem, case: Case) -> int:
    """The nanoseconds that the library takes to create the kernel anew, with its cache empty."""
    Switches(api.library).empty_cache()
    accepts, start = impl_filter(problem, case.settings.nth_impl), api.library.creation_ns
    with ExitStack() as owner:
        make_kernel(api, owner, case.plan.operation, accepts, case.forward).create()
        return api.library.creation_ns - start


def create_again(
    api: Api, problem: Problem, plan: Plan, settings: Settings, hint: Kernel | None, impl: str
) -> tuple[float, float] | tuple[None, None]:
    """The milliseconds of a second creation, which the cache serves. Raises `FaultFound`."""
    if settings.attr_same_pd_check:
        _check_same_implementation(api, plan.operation, impl_filter(problem), hint, impl)
    if settings.mode not in _MODES_THAT_TIME_CREATION or not Switches(api.library).cache_capacity:
        return None, None
    operation, accepts = plan.operation, impl_filter(problem, settings.nth_impl)
    with ExitStack() as owner:
        start = api.library.creation_ns
        kernel = make_kernel(api, owner, operation, accepts, hint)
        described = api.library.creation_ns
        kernel.create()
        return milliseconds(start, described, api.library.creation_ns)


def _check_same_implementation(
    api: Api, operation: Operation, accepts: ImplFilter, hint: Kernel | None, impl: str
) -> None:
    """Raises `FaultFound` if the operation gets another implementation without its attributes."""
    attributes = replace(operation.attributes, scratchpad=NO_ATTRIBUTES.scratchpad)
    if attributes == NO_ATTRIBUTES or any(isinstance(op, Depthwise) for op in attributes.post_ops):
        return
    bare = replace(operation, attributes=NO_ATTRIBUTES)
    with ExitStack() as owner:
        try:
            usual = make_kernel(api, owner, bare, accepts, hint).impl
        except Unsupported:  # it exists only with its attributes, as weights decompression does
            return
    if usual != impl:
        raise FaultFound(Fault(FaultKind.ATTRIBUTES_CHANGE_IMPL, detail=f"{usual} to {impl}"))
