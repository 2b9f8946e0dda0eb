"""The weights behind a log's problems: how many a pass reads, and which reorders pack them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchpy.drivers import get_driver
from benchpy.machine.caches import is_weights
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.operation import Role, Tensor
from benchpy.model.shapes import Dims
from benchpy.parsers.log.steady_state import SteadyState
from benchpy.parsers.log.tensors import read_tensors
from benchpy.replay.workload import LoggedProblem, Workload

_NEARLY_EVERY_CALL = 0.9  # a log may begin or end within a pass


class _Form(NamedTuple):
    """All that a log tells of a tensor. Without names, equal forms are taken for one tensor."""

    dtype: str
    tag: str
    sizes: Dims  # sorted and without ones, since frameworks reshape and transpose weights


class WeightReorders(NamedTuple):
    on_every_call: list[LoggedProblem]
    one_time: list[LoggedProblem]


def calls_per_pass(entry: LoggedProblem, steady: SteadyState) -> float:
    return sum(steady.calls_per_pass.get(record.kind, 0) for record in entry.records)


def weights_per_pass(workload: Workload) -> float:
    """The bytes of weights that one pass reads.

    Without a steady state it is a lower bound, in which each size counts once.
    """
    if steady := workload.log.steady:
        return sum(
            tensor.nbytes * calls_per_pass(entry, steady)
            for entry in workload.entries
            for tensor in _weights(entry)
        )
    tensors = (tensor for entry in workload.entries for tensor in _weights(entry))
    return sum({(t.dtype, _sizes(t.dims)): t.nbytes for t in tensors}.values())


def weight_reorders(workload: Workload) -> WeightReorders:
    """The reorders whose result has the form of some problem's weights."""
    steady, found = workload.log.steady, WeightReorders([], [])

    def calls(entry: LoggedProblem) -> float:
        return calls_per_pass(entry, steady) if steady else entry.count

    reorders: defaultdict[_Form, list[LoggedProblem]] = defaultdict(list)
    for entry in workload.entries:
        if entry.problem.driver == "reorder" and entry.count:
            for form in _forms(entry, "dst", [entry.problem.shape]):
                reorders[form].append(entry)
    if not reorders:
        return found
    uses: defaultdict[_Form, float] = defaultdict(float)
    for entry in workload.entries:
        for form in _forms_of_weights(entry):
            uses[form] += calls(entry)
    for form, entries in reorders.items():
        if form not in uses:
            continue
        # Outside a steady state, one reorder for one use shows nothing.
        least = max(_NEARLY_EVERY_CALL * uses[form], 0 if steady else 2)
        is_repeated = uses[form] and sum(map(calls, entries)) >= least
        for entry in entries:
            if is_repeated and calls(entry):
                found.on_every_call.append(entry)
            elif not steady or not calls(entry):
                found.one_time.append(entry)
    return found


def _tensors(entry: LoggedProblem) -> tuple[Tensor, ...]:
    """The tensors of a problem that has weights."""
    record = entry.records[0]
    if "wei" not in record.tensors or record.has_batched_weights:
        return ()
    try:
        return get_driver(entry.problem.driver).plan(entry.problem).operation.tensors
    except (InputError, ProblemEnded):
        return ()


def _weights(entry: LoggedProblem) -> list[Tensor]:
    if entry.tally.nested:  # they belong to the primitive that made this gemm call
        return []
    return [t for t in _tensors(entry) if is_weights(t) and t.role is Role.IN]


def _forms_of_weights(entry: LoggedProblem) -> set[_Form]:
    """The forms of its weights, except any that its source has too, as square matrices may."""
    weights = [tensor.dims for tensor in _weights(entry)]
    sources = [tensor.dims for tensor in _tensors(entry) if tensor.name == "src"]
    return set(_forms(entry, "wei", weights)) - set(_forms(entry, "src", sources))


def _forms(entry: LoggedProblem, name: str, all_dims: Iterable[Dims]) -> Iterator[_Form]:
    """The forms of a tensor, with the log's layouts, since the problem may leave those open."""
    for dims in all_dims:
        for tensor in read_tensors(entry.records[0].tensors):
            if tensor.name.startswith(name):
                yield _Form(tensor.dtype or "f32", tensor.tag, _sizes(dims))


def _sizes(dims: Dims) -> Dims:
    return tuple(sorted(size for size in dims if size != 1))
