"""What settings add to the creation of a kernel, in a worker."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import Any

from benchpy.model.attributes import NO_ATTRIBUTES, Depthwise
from benchpy.model.errors import Fault, Unsupported
from benchpy.model.operation import Operation
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.settings import Settings
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.kernel import Kernel
from benchpy.native.primitive import ImplFilter
from benchpy.native.switches import Switches
from benchpy.parsers.options import CTX_EXE, CTX_INIT, impl_filter


@contextmanager
def switched(
    api: Api, owner: ExitStack, problem: Problem, settings: Settings, outcome: dict[str, Any]
) -> Iterator[None]:
    """Surrounds creation. What it changes is restored when `owner` closes."""
    switches, details = Switches(api.library), {}
    if settings.primitive_cache_capacity is not None:
        owner.callback(switches.set_cache_capacity, switches.cache_capacity)
        switches.set_cache_capacity(settings.primitive_cache_capacity)
    # The cache may hand out an earlier problem's kernel, and so hide a fault of this one's own.
    switches.empty_cache()
    if settings.jit_profile:
        switches.set_profiler(settings.jit_profile)
        details["worker_pid"] = os.getpid()  # which names the profiler's files
    threads = 0
    if problem[CTX_INIT] or problem[CTX_EXE]:
        owner.callback(switches.set_threads, threads := api.library.threads())
        switches.set_threads(problem[CTX_INIT] or threads)
    with ExitStack() as stack:
        if settings.jit_dump:
            stack.enter_context(_dumping(switches, Path(settings.jit_dump), problem, details))
        yield
    if threads:
        switches.set_threads(problem[CTX_EXE] or threads)
    if details:
        outcome["details"] = outcome.get("details", {}) | details


@contextmanager
def _dumping(
    switches: Switches, parent: Path, problem: Problem, details: dict[str, Any]
) -> Iterator[None]:
    """The library writes to the current folder, under names that repeat between workers."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{problem.driver}-", dir=parent)).absolute()
    switches.set_jit_dump(True)
    try:
        with chdir(folder):
            yield
    finally:
        switches.set_jit_dump(False)
        details["jit_dump"] = sorted(map(str, folder.iterdir()))
        if details["jit_dump"]:
            (folder / "problem.txt").write_text(f"{problem}\n", encoding="utf-8")
        else:
            folder.rmdir()


def _measures_creation(settings: Settings) -> bool:
    return settings.mode in ("P", "CP", "F", "I")


def create_again(
    api: Api, problem: Problem, plan: Plan, settings: Settings, hint: Kernel | None, impl: str
) -> dict[str, float]:
    """The milliseconds of a second creation, which the primitive cache serves. Raises `Fault`."""
    if settings.attr_same_pd_check:
        _check_same_implementation(api, plan.operation, impl_filter(problem), hint, impl)
    if not _measures_creation(settings) or not Switches(api.library).cache_capacity:
        return {}
    operation, accepts = plan.operation, impl_filter(problem, settings.nth_impl)
    with ExitStack() as owner:
        start = perf_counter()
        kernel = make_kernel(api, owner, operation, accepts, hint)
        described = perf_counter()
        kernel.create()
        created = perf_counter()
    return {
        "cached_descriptor": round((described - start) * 1e3, 4),
        "cached_primitive": round((created - described) * 1e3, 4),
    }


def _check_same_implementation(
    api: Api, operation: Operation, accepts: ImplFilter, hint: Kernel | None, impl: str
) -> None:
    """Raises `Fault` if the operation gets another implementation without its attributes."""
    attributes = operation.attributes
    if attributes == NO_ATTRIBUTES or any(isinstance(op, Depthwise) for op in attributes.post_ops):
        return
    bare = replace(operation, attributes=NO_ATTRIBUTES)
    with ExitStack() as owner:
        try:
            usual = make_kernel(api, owner, bare, accepts, hint).impl
        except Unsupported:  # it exists only with its attributes, as weights decompression does
            return
    if usual != impl:
        raise Fault(f"the attributes change {usual} to {impl} (--attr-same-pd-check)")
