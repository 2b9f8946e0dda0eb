"""Draws a driver's problems. Each is a function of the seed and its number alone."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from benchpy.drivers.common.base import Driver
from benchpy.drivers.common.graph.planning import FUSION
from benchpy.drivers.graph import PARTITIONS, graph_of
from benchpy.fuzz.graphs import graph_in_file, with_drawn_sizes
from benchpy.fuzz.options import OptionDrawer, odd_strides
from benchpy.fuzz.rarities import with_rarities
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.plan import Plan
from benchpy.model.problem import OptionValues, Problem
from benchpy.parsers.batch import Batch
from benchpy.parsers.options import Option
from benchpy.parsers.values import DIMS, TAG, Each
from benchpy.parsers.words import BUNDLED_INPUTS, Word

# Limits on the elements of one tensor, and how often each holds. Small problems run quickly.
_ELEMENTS = {2**12: 30, 2**15: 50, 2**17: 16, 2**20: 4}
_OPERATIONS_PER_ELEMENT = 128
_ATTEMPTS, _ATTEMPTS_AT_A_LIMIT = 2000, 300
Pins = Mapping[Option[Any], Sequence[Any]]  # the values that the user allows


class ProblemGenerator:
    def __init__(
        self, driver: Driver, seed: int, pins: Pins | None = None, graphs: Sequence[Word] = ()
    ):
        """Starts from the driver's smoke input, or from the graphs' files that `graphs` name."""
        self._driver, self._seed, self._pins = driver, seed, pins or {}
        smoke = [f"--batch={BUNDLED_INPUTS / driver.name / 'smoke'}"]
        defaults = {option.name: allowed[0] for option, allowed in self._pins.items()}
        examples = list(Batch(driver, graphs, defaults) if graphs else Batch(driver, smoke))
        self._drawer = OptionDrawer(driver, examples)
        self._examples = [e for e in examples if self._agrees_with_pins(e)] or examples

    def _agrees_with_pins(self, example: Problem) -> bool:
        options = example.options
        return all(options.get(o, allowed[0]) in allowed for o, allowed in self._pins.items())

    def problem(self, number: int) -> Problem:
        """Draws the problem of that number. Raises `InputError` if the pins allow none."""
        rng = EdgeRandom(f"{self._driver.name} {self._seed} {number}")
        limit, obstacle = rng.weighted(_ELEMENTS), "all were too large"
        for attempt in range(1, _ATTEMPTS):
            if attempt % _ATTEMPTS_AT_A_LIMIT == 0:  # a graph may have large sizes that are fixed
                limit *= 4
            try:
                if problem := self._attempt(rng, limit):
                    return with_rarities(rng, problem, {option.name for option in self._pins})
            except (InputError, ProblemEnded) as error:
                obstacle = str(error)
        raise InputError(
            f"cannot draw a {self._driver.name} problem with these options: {obstacle}"
        )

    def _attempt(self, rng: EdgeRandom, limit: int) -> Problem | None:
        driver, example = self._driver, rng.choice(self._examples)
        pinned = {option.name: rng.choice(allowed) for option, allowed in self._pins.items()}
        problem = self._drawn(rng, example, pinned)
        try:
            plan = driver.plan(problem)
        except (InputError, ProblemEnded):
            raise
        except Exception:  # a bug of benchpy's, which the worker will meet and report as `error`
            return problem
        largest = max(prod(tensor.dims) for tensor in plan.operation.tensors)
        if largest > limit or (plan.operations or 0) > _OPERATIONS_PER_ELEMENT * limit:
            return None
        if rng.chance(0.1):
            return problem.replace(self._strides(rng, plan) | pinned)
        return problem

    def _drawn(self, rng: EdgeRandom, example: Problem, pinned: dict[str, Any]) -> Problem:
        if graph_in_file(example):
            # Other sizes may rightly be partitioned in another way.
            chosen = {PARTITIONS.name: 0, FUSION.name: "off" if rng.chance(0.2) else "on"}
            example = example.replace(chosen | pinned, name="")
            return with_drawn_sizes(rng, example, graph_of(example.options, example.shape))
        shapes = self._driver.shapes
        start = {name: pinned.get(name, value) for name, value in example.options.values.items()}
        shape = shapes.parse(shapes.draw(rng, example.shape, OptionValues(start)))
        values = self._drawer.draw(rng, start, shapes.rank(shape))
        return example.replace(values | pinned, shape=shape, name="")

    def _strides(self, rng: EdgeRandom, plan: Plan) -> dict[str, Any]:
        """Values for the option of strides, if there is one, and defaults for the tags."""
        tensors = {t.name.removeprefix("diff_").upper(): t for t in plan.operation.tensors}
        changes: dict[str, Any] = {}
        for option in self._driver.own_options:
            if isinstance(option.kind, Each) and option.kind.parts and option.kind.item is DIMS:
                changes[option.name] = tuple(
                    odd_strides(rng, tensors[part].dims)
                    if part in tensors and rng.chance(0.6)
                    else ()
                    for part in option.kind.parts
                )
        if not changes:
            return {}
        tags = (option for option in self._driver.own_options if option.item_kind is TAG)
        return changes | {option.name: option.defaults[0] for option in tags}
