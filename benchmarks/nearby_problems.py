"""Draws problems near a given one, within limits that the caller sets."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from math import prod

from benchpy.drivers import get_driver
from benchpy.drivers.common.neighbours import neighbours
from benchpy.fuzz.generator import ProblemGenerator
from benchpy.fuzz.simpler import simpler
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import OptionValues, Problem

_DONORS = 80  # drawn problems of each driver, which lend their options
_MOST_ELEMENTS = 2**16
_MOST_IDLE_STEPS = 150  # in a row that find nothing new


def nearby(start: Problem, is_inside: Callable[[Problem], bool], seed: int) -> Iterator[Problem]:
    """Distinct problems that are inside the limits. Each is a step from an earlier one."""
    rng = EdgeRandom(f"{start} {seed}")
    limit = max(_MOST_ELEMENTS, 4 * _elements(start))
    found, tried, idle_steps = [start], {start}, 0
    while idle_steps < _MOST_IDLE_STEPS:
        idle_steps += 1
        origin = start if rng.chance(0.4) else rng.choice(found)
        with suppress(InputError, ProblemEnded):
            for problem in rng.weighted(_STEPS)(rng, origin):
                if problem in tried:
                    continue
                tried.add(problem)
                if is_inside(problem) and _elements(problem) <= limit:
                    found.append(problem)
                    idle_steps = 0
                    yield problem
                    break


def _elements(problem: Problem) -> int:
    operation = get_driver(problem.driver).plan(problem).operation
    return max(prod(tensor.dims) for tensor in operation.tensors)


def _similar(rng: EdgeRandom, problem: Problem) -> list[Problem]:
    problems = [*neighbours(problem), *simpler(problem)]
    rng.shuffle(problems)
    return problems


def _with_drawn_shape(rng: EdgeRandom, problem: Problem) -> list[Problem]:
    values = OptionValues(problem.options.values)
    shape = get_driver(problem.driver).shapes.draw(rng, problem.shape, values)
    return [problem.replace(shape=shape)]


def _with_other_size(rng: EdgeRandom, problem: Problem) -> list[Problem]:
    """One number of the shape changes, in some or all of the places that it stands in."""
    parts = re.split(r"(\d+)", get_driver(problem.driver).shapes.format(problem.shape))
    old = rng.choice(parts[1::2] or [""])
    new, share = str(rng.choice((1, rng.small(), rng.size()))), rng.choice((0.5, 1))
    shape = "".join(new if part == old and rng.chance(share) else part for part in parts)
    return [problem.replace(shape=shape)]


def _with_borrowed_options(rng: EdgeRandom, problem: Problem) -> list[Problem]:
    donor = _donor(problem.driver, rng.randrange(_DONORS))
    options = [o for o in get_driver(problem.driver).problem_options if donor[o] != problem[o]]
    borrowed = rng.sample(options, min(len(options), rng.choice((1, 1, 1, 2, 3))))
    return [problem.replace({option.name: donor[option] for option in borrowed})]


@cache
def _donor(driver: str, number: int) -> Problem:
    return _generator(driver).problem(number)


@cache
def _generator(driver: str) -> ProblemGenerator:
    return ProblemGenerator(get_driver(driver), seed=0)


_STEPS: dict[Callable[[EdgeRandom, Problem], list[Problem]], float] = {
    _similar: 1,
    _with_drawn_shape: 2,
    _with_other_size: 3,
    _with_borrowed_options: 5,
}
