"""What the fuzzer adds to a few problems: offsets, views, special values and further checks."""

from collections.abc import Collection
from contextlib import suppress
from math import prod

from benchpy.drivers import get_driver
from benchpy.drivers.common.views import PERMUTE, RESHAPE
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import Controls, Problem
from benchpy.model.shapes import Dims
from benchpy.model.tensor_names import is_tensor_name
from benchpy.native.signatures import GRAPH
from benchpy.parsers.options import OFFSET

_CONTROLS: dict[Controls, float] = {
    (): 88,
    (("fill", "special"),): 8,
    (("check", ("own-scratchpad",)),): 2,
    (("check", ("cache",)),): 1,  # these two cost as much as dozens of problems
    (("check", ("leaks",)),): 1,
}


def with_rarities(rng: EdgeRandom, problem: Problem, pinned: Collection[str]) -> Problem:
    """Now and then adds a rare feature to the problem. The `pinned` options stay as they are."""
    driver = get_driver(problem.driver)
    problem = problem.replace(controls=rng.weighted(_CONTROLS))
    with suppress(InputError, ProblemEnded):
        has_views = RESHAPE in driver.options and not {RESHAPE.name, PERMUTE.name} & set(pinned)
        if has_views and rng.chance(0.2):
            return problem.replace(_view(rng, problem.shape))
        if OFFSET.name not in pinned and rng.chance(0.03):
            operation = driver.plan(problem).operation
            if operation.kind == GRAPH:  # it has no sub-memories
                return problem
            tensor = rng.choice([t for t in operation.tensors if is_tensor_name(t.name)])
            # Blocked layouts take only whole rows of blocks.
            offset = rng.choice((2, 16, 16 * prod(tensor.dims[1:])))
            return problem.replace({OFFSET.name: f"{tensor.name}:{offset}"})
    return problem


def _view(rng: EdgeRandom, dims: Dims) -> dict[str, str]:
    """A permutation, or a reshape that splits or joins axes."""
    if rng.chance(0.5):
        option, values = PERMUTE, rng.sample(range(len(dims)), len(dims))
    else:
        axis = rng.randrange(len(dims))
        joined = prod(dims[axis : axis + 2])
        factor = rng.choice([n for n in range(1, 65) if joined % n == 0])
        parts = [joined] if rng.chance(0.3) else [joined // factor, factor]
        option, values = RESHAPE, [*dims[:axis], *parts, *dims[axis + 2 :]]
    return {option.name: f"{rng.choice(('src', 'dst'))}:{'x'.join(map(str, values))}"}
