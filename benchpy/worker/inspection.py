"""What the library would choose for a problem, found in a worker without executing anything."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import count

from benchpy.drivers import get_driver
from benchpy.model.choices import Choices, Implementation
from benchpy.model.errors import ProblemEnded, Skipped
from benchpy.model.operation import Operation
from benchpy.model.problem import Problem
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.kernel import Kernel
from benchpy.native.system import captured_output


def inspect(api: Api, problem: Problem, in_detail: bool) -> Choices:
    """The implementations that accept a problem. Without `in_detail`, only their names."""
    messages: list[str] = []
    try:
        with ExitStack() as owner:
            plan = get_driver(problem.driver).plan_with_offsets(problem)
            with captured_output([]):
                hint = make_kernel(api, owner, plan.forward) if plan.forward else None

            def make(operation: Operation, accepts: Callable[[str], bool]) -> Kernel:
                return make_kernel(api, owner, operation, accepts, hint)

            if not in_detail:
                found = [Implementation(name) for name in _names(make, plan.operation)]
                return Choices(found, may_be_more=not api.lists_implementations)
            with captured_output(messages):
                make(plan.operation, lambda _: True)
            with captured_output([]):
                found = list(_described(make, plan.operation))
            return Choices(found, messages, may_be_more=not api.lists_implementations)
    except ProblemEnded as ending:
        return Choices(messages=messages, status=ending.status, reason=str(ending))


_Maker = Callable[[Operation, Callable[[str], bool]], Kernel]


def _names(make: _Maker, operation: Operation) -> list[str]:
    names: list[str] = []

    def pass_over(name: str) -> bool:
        names.append(name)
        return False

    with suppress(Skipped):
        return [make(operation, pass_over).impl]  # a plain function, which has no list
    return names


def _described(make: _Maker, operation: Operation) -> Iterator[Implementation]:
    # The library tells a scratchpad's size only to a user who has to provide it.
    operation = operation.with_user_scratchpad()
    for position in range(len(_names(make, operation))):
        kernel = make(operation, _only_at(position))
        yield Implementation(kernel.impl, dict(kernel.layouts), kernel.partitions)


def _only_at(position: int) -> Callable[[str], bool]:
    positions = count()
    return lambda _: next(positions) == position
