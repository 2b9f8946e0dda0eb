"""Draws a driver's problems. Each is a function of the seed and its number alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from benchpy.drivers.common.base import Driver
from benchpy.fuzz.dice import Dice
from benchpy.fuzz.options import OptionDrawer, item_kind, odd_strides
from benchpy.fuzz.shapes import Pattern, family_of, fields_of, shape_text
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.plan import Plan
from benchpy.model.problem import Options, Problem
from benchpy.parsers.batch import Batch
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.values import DIMS, TAG, Each

# Limits on the elements of one tensor, and how often each holds. Small problems run quickly.
_ELEMENTS = {2**12: 30, 2**15: 50, 2**17: 16, 2**20: 4}
_OPERATIONS_PER_ELEMENT = 128
_ATTEMPTS = 2000
Pins = Mapping[Option, Sequence[Any]]  # the values that the user allows


def build(driver: Driver, values: Mapping[str, Any], descriptor: str) -> Problem:
    """Raises `InputError`, as the same line in a batch file would."""
    options, shape = driver.combine(dict(values)), driver.parse_shape(descriptor)
    driver.check(options, shape)
    return Problem(driver.name, options, shape, driver.describe(shape, ""))


class Generator:
    def __init__(self, driver: Driver, seed: int, pins: Pins | None = None):
        self._driver, self._seed, self._pins = driver, seed, pins or {}
        examples = list(Batch(driver, ["--batch=smoke"]))
        self._family = family_of(examples)
        self._keys = sorted({key for e in examples for key in fields_of(shape_text(e))})
        self._drawer = OptionDrawer(driver, examples)
        self._examples = [e for e in examples if self._agrees_with_pins(e)] or examples

    def _agrees_with_pins(self, example: Problem) -> bool:
        values = example.options.values
        return all(values.get(o.name, allowed[0]) in allowed for o, allowed in self._pins.items())

    def problem(self, number: int) -> Problem:
        """Raises `InputError` if the pinned options allow none."""
        dice = Dice(f"{self._driver.name} {self._seed} {number}")
        limit, obstacle = dice.weighted(_ELEMENTS), "all were too large"
        for _ in range(_ATTEMPTS):
            try:
                if problem := self._attempt(dice, limit):
                    return problem
            except (InputError, ProblemEnded) as error:
                obstacle = str(error)
        raise InputError(
            f"cannot draw a {self._driver.name} problem with these options: {obstacle}"
        )

    def _attempt(self, dice: Dice, limit: int) -> Problem | None:
        driver, example = self._driver, dice.choice(self._examples)
        pinned = {option: dice.choice(allowed) for option, allowed in self._pins.items()}
        fixed = {o.name: value for o, value in pinned.items() if o in driver.problem_options}
        example = replace(example, options=Options("", {**example.options.values, **fixed}))
        pattern = Pattern(example, self._keys, getattr(driver, "transposed", False))
        shape = driver.parse_shape(self._family(dice, pattern))
        for option, value in pinned.items():
            if option.scope is Scope.SHAPE and value:
                shape = driver.override(shape, option.name, value)
        descriptor = driver.format_shape(shape)
        values = self._drawer.draw(dice, example, _rank(descriptor)) | fixed
        problem = build(driver, values, descriptor)
        try:
            plan = driver.plan(problem)
        except (InputError, ProblemEnded):
            raise
        except Exception:  # a bug of benchpy's, which the worker will meet and report as `error`
            return problem
        largest = max(prod(tensor.dims) for tensor in plan.operation.tensors)
        if largest > limit or (plan.operations or 0) > _OPERATIONS_PER_ELEMENT * limit:
            return None
        if dice.chance(0.1):
            problem = build(driver, values | self._strides(dice, plan) | fixed, descriptor)
        return problem

    def _strides(self, dice: Dice, plan: Plan) -> dict[str, Any]:
        """The option that gives strides, if there is one, and the tags that must yield to it."""
        tensors = {t.name.removeprefix("diff_").upper(): t for t in plan.operation.tensors}
        changes: dict[str, Any] = {}
        for option in self._driver.own_options:
            if isinstance(option.kind, Each) and option.kind.parts and option.kind.item is DIMS:
                changes[option.name] = tuple(
                    odd_strides(dice, tensors[part].dims)
                    if part in tensors and dice.chance(0.6)
                    else ()
                    for part in option.kind.parts
                )
        tags = (o for o in self._driver.own_options if changes and item_kind(o) is TAG)
        return changes | {option.name: option.defaults[0] for option in tags}


def _rank(descriptor: str) -> int:
    if fields := fields_of(descriptor):
        return 2 + max(("whd".find(key[1:]) + 1 for key in fields if key[0] == "i"), default=0)
    return descriptor.partition(":")[0].count("x") + 1
