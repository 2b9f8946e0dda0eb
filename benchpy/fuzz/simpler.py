"""The problems that are one step simpler than a given one, boldest steps first."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from benchpy.drivers import get_driver
from benchpy.drivers.common.streaming import AXIS
from benchpy.fuzz.graphs import SIZE_OPTIONS, graph_in_file, input_sizes, with_smaller_sizes
from benchpy.model.attributes import Binary, Eltwise, PostOp, Prelu, Sum
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import Problem
from benchpy.parsers.attribute_options import PostOps, Quantizations
from benchpy.parsers.options import Option
from benchpy.parsers.values import DIMS, DTYPE, TAG, Each, Flags

Values = Mapping[str, Any]


def complexity(problem: Problem) -> tuple[int, int, int, int, int, str]:
    """A key that orders problems so that every step goes down, which makes shrinking end."""
    shapes, words = get_driver(problem.driver).shapes, problem.options.text
    sizes, text = shapes.sizes(problem.shape), shapes.format(problem.shape)
    if graph := graph_in_file(problem):  # its sizes stand in options
        sizes, text = input_sizes(graph), words
        sizing = [option.word(problem[option]) for option in SIZE_OPTIONS]
        words = " ".join(word for word in words.split() if word not in sizing)
    parts = len(re.findall(r" |\+", words))
    return parts, len(words), sum(sizes), len(sizes), len(text), text


def simpler(problem: Problem) -> Iterator[Problem]:
    """The valid problems that one step makes lower in `complexity`."""
    driver, values, shape = get_driver(problem.driver), problem.options.values, problem.shape
    options = driver.problem_options
    steps = [(changes, shape) for changes in _simpler_options(options, values)]
    steps += [({}, descriptor) for descriptor in driver.shapes.simpler(shape)]
    for axis, descriptor in driver.shapes.without_an_axis(shape):
        steps.append(({o.name: _without_axis(o, problem[o], axis) for o in options}, descriptor))
    bound = complexity(problem)
    for changes, new_shape in steps:
        with suppress(InputError, ProblemEnded):
            candidate = problem.replace(changes, shape=new_shape, name="")
            if complexity(candidate) < bound:
                yield candidate
    if graph := graph_in_file(problem):
        yield from (each for each in with_smaller_sizes(problem, graph) if complexity(each) < bound)


def _simpler_options(options: tuple[Option[Any], ...], values: Values) -> Iterator[Values]:
    changed = [o for o in options if values[o.name] != o.defaults[0]]
    # Types, layouts and attributes often hold each other in place, so they also go together.
    attributes = [o for o in changed if o.name.startswith("attr-")]
    tags, types = ([o for o in changed if o.item_kind is kind] for kind in (TAG, DTYPE))
    for group in (changed, attributes, tags, types, *([option] for option in changed)):
        yield {option.name: option.defaults[0] for option in group}
    for tag in ("abx", "axb"):
        yield {option.name: tag for option in tags if option.kind is TAG}
    for option in changed:
        yield from ({option.name: value} for value in _simpler_values(option, values[option.name]))


def _simpler_values(option: Option[Any], value: Any) -> Iterator[Any]:
    kind = option.kind
    if isinstance(kind, PostOps | Quantizations | Flags):
        yield from (value[:i] + value[i + 1 :] for i in range(len(value)))
    if isinstance(kind, PostOps):
        for i, op in enumerate(value):
            yield from ((*value[:i], new, *value[i + 1 :]) for new in _simpler_post_ops(op))
    elif isinstance(kind, Each):
        usual = option.defaults[0][0]
        yield from ((*value[:i], usual, *value[i + 1 :]) for i in range(len(value)))
    elif kind is TAG:
        yield from ("abx", "axb")


def _simpler_post_ops(op: PostOp) -> Iterator[PostOp]:
    match op:
        case Sum():
            yield from (Sum(), replace(op, scale=1.0), replace(op, zero_point=0))
        case Eltwise():
            yield from (Eltwise("relu"), Eltwise(op.alg))
        case Binary():
            yield replace(op, alg="add")
            yield replace(op, policy="common", tag="any", strides=())
            yield from (replace(op, tag="any", strides=()), replace(op, dtype="f32"))
        case Prelu():
            yield Prelu()


def _without_axis(option: Option[Any], value: Any, axis: int) -> Any:
    """The option's value once the tensors have lost an axis. Tags, strides and --axis follow."""

    def follow(part: Any) -> Any:
        if option.item_kind is TAG:
            return _tag_without(part, axis)
        if option.item_kind is DIMS:
            return part[:axis] + part[axis + 1 :]
        if option is AXIS and part > axis:
            return part - 1
        return part

    return tuple(map(follow, value)) if isinstance(option.kind, Each) else follow(value)


def _tag_without(tag: str, axis: int) -> str:
    if not re.fullmatch(r"[a-lA-L\d]+", tag):
        return tag
    gone = chr(ord("a") + axis)
    rest = re.sub(rf"\d*{gone}", "", tag, flags=re.I)
    return "".join(chr(ord(letter) - 1) if letter.lower() > gone else letter for letter in rest)
