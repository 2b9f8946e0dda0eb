"""Spreads a run over a Dask cluster. Each task is a few problems on all their targets."""

import fcntl
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from platform import node
from typing import Any, NamedTuple

from benchpy.drivers import parse_problem
from benchpy.model.errors import InputError, RunError
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import Cpu
from benchpy.model.target import Selection, Target
from benchpy.model.variant import Variant
from benchpy.parsers.settings import settings_from
from benchpy.runner.engine import Engine
from benchpy.runner.machine import cpu_name, usable_cores
from benchpy.runner.side_by_side import Lineup

_MOST_UNTIMED, _MOST_TIMED = 1024, 32  # problems in a task
_TASKS_PER_WORKER = 4
_CONNECT_SECONDS = 10


class HostOrder(NamedTuple):
    """What each host resolves for itself."""

    selection: Selection
    controls: Controls
    jobs: int | None
    variants: Sequence[Variant] = ()
    first_rivals: Mapping[int, int] = {}


class Cluster:
    def __init__(self, address: str, order: HostOrder):
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: install benchpy's [dask] extra") from None
        self._order = order
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: {error}") from None
        self._submit: Any = self._client.submit

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def describe(self) -> tuple[list[Target], Cpu]:
        """The targets and the CPU of one host. Waits until the cluster has a worker."""
        targets, cpu = _answer(self._submit(_describe, self._order, pure=False))
        return targets, cpu

    def run(
        self, problems: Iterable[tuple[int, Problem]], count: int, targets: Sequence[Target]
    ) -> Generator[Result, None, None]:
        """Yields the results in problem order. Dask runs a lost worker's tasks again."""
        builds = _builds(targets)
        most = _MOST_TIMED if settings_from(self._order.controls).mode.times else _MOST_UNTIMED
        entries = ((index, str(problem), problem.controls) for index, problem in problems)
        futures: deque[Any] = deque()
        while True:
            window = _TASKS_PER_WORKER * max(1, len(self._client.nthreads()))  # type: ignore[no-untyped-call]
            size = max(1, min(most, count // window))
            while len(futures) < window and (chunk := tuple(islice(entries, size))):
                futures.append(self._submit(_run, _Chunk(chunk, self._order, builds), pure=False))
            if not futures:
                return
            yield from _answer(futures.popleft())


class _Chunk:
    """A plain object, which Dask passes on without searching it for tasks."""

    def __init__(
        self, entries: Sequence[tuple[int, str, Controls]], order: HostOrder, builds: list[str]
    ):
        self.entries, self.order, self.builds = entries, order, builds


def _answer(future: Any) -> Any:
    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:  # whatever a host or the scheduler raised
        raise RunError(f"the cluster could not run a task: {error!r}") from None


def _builds(targets: Sequence[Target]) -> list[str]:
    return [library.content_hash for library in dict.fromkeys(t.library for t in targets)]


def _targets_here(engine: Engine, order: HostOrder) -> list[Target]:
    try:
        return engine.targets(order.selection)
    except InputError as error:
        raise InputError(f"on {node()}: {error}") from None


def _engine(order: HostOrder) -> closing[Engine]:
    import logging  # slow to import, and only a cluster's host needs it

    return closing(Engine(order.jobs, logging.getLogger("benchpy").warning))


def _describe(order: HostOrder) -> tuple[list[Target], Cpu]:
    with _host_lock(alone=False), _engine(order) as engine:
        return _targets_here(engine, order), Cpu(cpu_name(), usable_cores())


def _run(chunk: _Chunk) -> list[Result]:
    order = chunk.order
    problems = [(i, parse_problem(line).replace(controls=c)) for i, line, c in chunk.entries]
    times = any(settings_from(p.controls + order.controls).mode.times for _, p in problems)
    with _host_lock(alone=times), _engine(order) as engine:
        targets = _targets_here(engine, order)
        if _builds(targets) != chunk.builds:
            raise InputError(f"on {node()}, --lib means another build than on the first host")
        lineup = Lineup(targets, order.controls, order.variants, first_rivals=order.first_rivals)
        results = list(engine.run(problems, lineup))
    return [replace(result, host=node(), cpu=cpu_name()) for result in results]


@contextmanager
def _host_lock(alone: bool) -> Iterator[None]:
    """A task that times has its host to itself, however many Dask workers live there."""
    descriptor = os.open("/tmp", os.O_RDONLY)  # unlike TMPDIR, the same for all jobs and users
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
