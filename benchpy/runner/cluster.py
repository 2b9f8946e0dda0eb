"""Spreads a run over a Dask cluster. Each task is a few problems on all their targets."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from platform import node
from typing import Any, NamedTuple

from msgspec import Struct, field

from benchpy.drivers import parse_problem
from benchpy.machine.resources import cpu_name, usable_cores
from benchpy.model.ending import WrapperFailure
from benchpy.model.errors import InputError, RunError
from benchpy.model.problem import Controls, Problem
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import Cpu
from benchpy.model.status import SkipCause
from benchpy.model.target import Selection, Target
from benchpy.parsers.settings import settings_from
from benchpy.runner.candidates import Candidates
from benchpy.runner.engine import Engine
from benchpy.runner.environment import recorded_environment
from benchpy.runner.host import client_variables, host_lock, variables_applied

_MOST_UNTIMED, _MOST_TIMED = 1024, 32  # problems in a task
_TASKS_PER_WORKER = 4
_CONNECT_SECONDS = 10


class HostOrder(Struct, frozen=True):
    """A task for a host. It is no tuple, which Dask would search for other tasks."""

    selection: Selection  # each host resolves the targets for itself
    candidates: Candidates
    jobs: int | None
    variables: Mapping[str, str] = field(default_factory=client_variables)
    entries: Sequence[tuple[int, str, Controls]] = ()
    builds: Sequence[tuple[str, str]] = ()
    workers_by_host: Mapping[str, int] = {}


class HostFacts(NamedTuple):
    targets: list[Target]
    cpu: Cpu
    environment: dict[str, str]  # the recorded variables, as they are applied there


class _Finished(NamedTuple):
    results: list[Result]
    wrapper_failures: tuple[WrapperFailure, ...]


class Cluster:
    def __init__(
        self, address: str, order: HostOrder, note_failure: Callable[[WrapperFailure], None]
    ):
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: install benchpy's [dask] extra") from None
        self._order, self._note_failure = order, note_failure
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: {error}") from None
        self._submit: Any = self._client.submit

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def describe(self) -> HostFacts:
        """Asks one host. Waits until the cluster has a worker."""
        facts: HostFacts = _answer(self._submit(_describe, self._order, pure=False))
        return facts

    def run(
        self, problems: Iterable[tuple[int, Problem]], count: int, targets: Sequence[Target]
    ) -> Generator[Result, None, None]:
        """Yields the results in problem order. Dask runs a lost worker's tasks again."""
        builds = _builds(targets)
        most = (
            _MOST_TIMED
            if settings_from(self._order.candidates.controls).mode.times
            else _MOST_UNTIMED
        )
        entries = ((index, str(problem), problem.controls) for index, problem in problems)
        futures: deque[Any] = deque()
        while True:
            addresses = self._client.nthreads()  # type: ignore[no-untyped-call]
            workers = Counter(map(_host_of, addresses))
            window = _TASKS_PER_WORKER * max(1, len(addresses))
            size = max(1, min(most, count // window))
            while len(futures) < window and (taken := tuple(islice(entries, size))):
                order = replace(self._order, entries=taken, builds=builds, workers_by_host=workers)
                futures.append(self._submit(_run, order, pure=False))
            if not futures:
                return
            finished: _Finished = _answer(futures.popleft())
            for failure in finished.wrapper_failures:
                self._note_failure(failure)
            yield from finished.results


def _answer(future: Any) -> Any:
    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:  # whatever a host or the scheduler raised
        raise RunError(f"the cluster could not run a task: {error!r}") from None


def _builds(targets: Sequence[Target]) -> list[tuple[str, str]]:
    return [library.build for library in dict.fromkeys(t.library for t in targets)]


def _targets_here(engine: Engine, order: HostOrder) -> list[Target]:
    try:
        return engine.targets(order.selection)
    except InputError as error:
        raise type(error)(f"on {node()}: {error}") from None


def _host_of(address: str) -> str:
    from distributed.comm.addressing import get_address_host

    return get_address_host(address)


def _workers_here(order: HostOrder) -> int:
    """How many Dask workers share this host. One that has only just joined is like the fullest."""
    from distributed import get_worker

    counts = order.workers_by_host
    return counts.get(_host_of(get_worker().address)) or max(counts.values(), default=1)


@contextmanager
def _engine(order: HostOrder, alone: bool, sharers: int = 1) -> Iterator[Engine]:
    warn = logging.getLogger("benchpy").warning
    with (
        variables_applied(order.variables),
        host_lock(alone),
        closing(Engine(order.jobs, warn, sharers)) as engine,
    ):
        yield engine


def _describe(order: HostOrder) -> HostFacts:
    with _engine(order, alone=False) as engine:
        targets = _targets_here(engine, order)
        return HostFacts(targets, Cpu(cpu_name(), usable_cores()), recorded_environment())


def _run(order: HostOrder) -> _Finished:
    """Runs a task's problems on this host.

    A task has its host to itself while it times, and for what exceeds its share of memory.
    """
    problems = [(i, parse_problem(line).replace(controls=c)) for i, line, c in order.entries]
    if any(settings_from(p.controls + order.candidates.controls).mode.times for _, p in problems):
        return _results(order, problems, alone=True)
    results, failures = _results(order, problems, alone=False)
    if large := {result.index for result in results if result.skip_cause is SkipCause.MEMORY}:
        results = [result for result in results if result.index not in large]
        again = _results(order, [each for each in problems if each[0] in large], alone=True)
        results += again.results
        failures += again.wrapper_failures
        results.sort(key=lambda result: result.index)
    return _Finished(results, failures)


def _results(order: HostOrder, problems: Sequence[tuple[int, Problem]], alone: bool) -> _Finished:
    with _engine(order, alone, sharers=1 if alone else _workers_here(order)) as engine:
        targets = _targets_here(engine, order)
        if _builds(targets) != order.builds:
            raise InputError(f"on {node()}, --lib means another build than on the first host")
        results = list(engine.run(problems, order.candidates._replace(targets=targets)))
        failures = engine.workers.end_wrappers()
    return _Finished([replace(each, host=node(), cpu=cpu_name()) for each in results], failures)
