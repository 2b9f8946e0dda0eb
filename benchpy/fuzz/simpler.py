"""The problems that are one step simpler than a given one, boldest steps first."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from benchpy.drivers import get_driver
from benchpy.fuzz.generator import build
from benchpy.fuzz.options import item_kind
from benchpy.fuzz.shapes import fields_of, shape_text, tensors_of
from benchpy.model.attributes import Binary, Eltwise, PostOp, Prelu, Sum
from benchpy.model.errors import InputError
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.attributes import PostOps, Quantizations
from benchpy.parsers.descriptors import format_tensors
from benchpy.parsers.options import Option
from benchpy.parsers.values import DIMS, DTYPE, TAG, Each, Flags

Values = Mapping[str, Any]


def complexity(problem: Problem) -> tuple[int, int, int, int, str]:
    """Every step lowers this, so shrinking ends."""
    text, words = shape_text(problem), problem.options.text
    fields = _spelled_out(fields_of(text))
    sizes = [abs(int(n)) for n in fields.values() if n.lstrip("-").isdigit()]
    sizes += [size for dims in tensors_of(text) for size in dims]
    parts = len(re.findall(r" |\+", words))
    return parts, len(words), sum(sizes), len(sizes), text


def simpler(problem: Problem) -> Iterator[Problem]:
    """Each is valid input, and lower in `complexity`."""
    driver, values, text = get_driver(problem.driver), problem.options.values, shape_text(problem)
    steps = [(changes, text) for changes in _simpler_options(driver.problem_options, values)]
    shapes = _simpler_fields(fields_of(text)) if fields_of(text) else _simpler_tensors(text)
    steps += [({}, shape) for shape in shapes]
    steps += _without_an_axis(driver.problem_options, values, text)
    bound = complexity(problem)
    for changes, descriptor in steps:
        with suppress(InputError):
            candidate = build(driver, {**values, **changes}, descriptor)
            if complexity(candidate) < bound:
                yield replace(candidate, controls=problem.controls)


def _simpler_options(options: tuple[Option, ...], values: Values) -> Iterator[Values]:
    changed = [o for o in options if values[o.name] != o.defaults[0]]
    # Types, layouts and attributes often hold each other in place, so they also go together.
    attributes = [o for o in changed if o.name.startswith("attr-")]
    tags, types = ([o for o in changed if item_kind(o) is kind] for kind in (TAG, DTYPE))
    for group in (changed, attributes, tags, types, *([option] for option in changed)):
        yield {option.name: option.defaults[0] for option in group}
    for tag in ("abx", "axb"):
        yield {option.name: tag for option in tags if option.kind is TAG}
    for option in changed:
        yield from ({option.name: value} for value in _simpler_values(option, values[option.name]))


def _simpler_values(option: Option, value: Any) -> Iterator[Any]:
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


def smaller(size: int, least: int = 1) -> list[int]:
    """From the least up. Steps of whole vectors keep the tail, which is often what matters."""
    tails = (size % width + extra for width in (16, 64) for extra in (0, width))
    steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
    sizes = {least, 1, 2, 3, 4, 8, 16, 32, size // 2, size - 16, size - 1, *tails, *steps}
    return sorted(n for n in sizes if least <= n < size)


def _simpler_tensors(text: str) -> Iterator[str]:
    tensors = tensors_of(text)
    if len(tensors) > 1:
        yield from (format_tensors(tensors[:i] + tensors[i + 1 :]) for i in range(len(tensors)))
    places = [(i, axis) for i, dims in enumerate(tensors) for axis in range(len(dims))]
    groups = []  # sizes that may have to stay equal
    for i, axis in places:
        equal = [(j, other) for j, other in places if tensors[j][other] == tensors[i][axis]]
        inner = [(0, len(tensors[0]) - 1), (1, len(tensors[0]) - 2)]  # of a matrix product
        groups += [[place for place in equal if place[1] == axis], equal, [(i, axis)]]
        groups += [[place for place in equal if place in inner]]
    for group in filter(None, dict.fromkeys(map(tuple, groups))):
        for size in smaller(tensors[group[0][0]][group[0][1]]):
            yield format_tensors(
                tuple(size if (i, axis) in group else n for axis, n in enumerate(dims))
                for i, dims in enumerate(tensors)
            )


def _without_an_axis(
    options: tuple[Option, ...], values: Values, text: str
) -> Iterator[tuple[Values, str]]:
    """Tags, strides and --axis lose the axis along with the tensors."""

    def cut(dims: Dims, axis: int) -> Dims:
        return dims[:axis] + dims[axis + 1 :]

    def follow(option: Option, value: Any, axis: int) -> Any:
        if item_kind(option) is TAG:
            return _tag_without(value, axis)
        if item_kind(option) is DIMS:
            return cut(value, axis)
        return value - (value > axis) if option.name == "axis" else value

    tensors = tensors_of(text)
    for axis in range(len(tensors[0]) if tensors and len(tensors[0]) > 1 else 0):
        changes = {
            o.name: tuple(follow(o, part, axis) for part in values[o.name])
            if isinstance(o.kind, Each)
            else follow(o, values[o.name], axis)
            for o in options
        }
        yield changes, format_tensors(cut(dims, axis) for dims in tensors)


def _tag_without(tag: str, axis: int) -> str:
    if not re.fullmatch(r"[a-lA-L\d]+", tag):
        return tag
    rest = re.sub(rf"\d*{chr(ord('a') + axis)}", "", tag, flags=re.I)
    return "".join(chr(ord(c) - (ord(c.lower()) - ord("a") > axis)) for c in rest)


def _spelled_out(fields: dict[str, str]) -> dict[str, str]:
    """With the fields that a canonical descriptor leaves to be understood."""
    axes = {key[1] for key in fields if re.fullmatch("i[dhw]", key)}
    implied = "hw" if axes == {"d"} else "w" if axes == {"h"} else ""
    spatial = {key: n for key, n in fields.items() if re.fullmatch("[iokspd][dhw]", key)}
    copies = {key[0] + axis: n for axis in implied for key, n in spatial.items()}
    return {"mb": "2"} | fields | copies if fields else {}


def _simpler_fields(written: dict[str, str]) -> Iterator[str]:
    fields = _spelled_out(written)
    sizes = {key: int(n) for key, n in fields.items() if n.isdigit()}

    def text(changes: Mapping[str, object], *dropped: str) -> str:
        return "".join(f"{k}{n}" for k, n in {**fields, **changes}.items() if k not in dropped)

    axes = [axis for axis in "dhw" if f"i{axis}" in fields]
    for gone in axes:
        names = dict(zip((a for a in reversed(axes) if a != gone), "wh", strict=False))
        kept = {p + new: fields.get(p + old) for old, new in names.items() for p in "iokspd"}
        spatial = [p + axis for p in "iokspd" for axis in axes]
        yield text({}, *spatial) + "".join(f"{k}{n}" for k, n in kept.items() if n)
    for axis in (axis for axis in axes if f"k{axis}" in fields):
        rest = [prefix + axis for prefix in "ospd"]
        yield from (text({f"k{axis}": 1, f"i{axis}": n}, *rest) for n in (1, sizes[f"i{axis}"]))
    channels = [key for key in sizes if key.endswith("c")]
    if groups := sizes.get("g"):
        for count in smaller(groups):
            yield text({"g": count} | {key: sizes[key] // groups * count for key in channels})
    yield from (text({}, key) for key in fields if key[0] in "gsd" or key not in sizes)
    for key, size in sizes.items():
        if re.fullmatch("[iokspd][dhw]", key) and f"k{key[1]}" in fields:
            # The output's size is deduced again, or moves along so that the end padding stays.
            output, stride = f"o{key[1]}", sizes.get(f"s{key[1]}", 1)
            for n in smaller(size, key[0] not in "pd") if key != output else ():
                yield text({key: n}, output)
                if key[0] == "k":  # the padding may be all that lets the kernel fit
                    yield text({key: n, f"p{key[1]}": n // 2}, output)
                if key[0] == "i":
                    for steps in ((size - n) // stride, (size - n) * stride):
                        if (size - n) % stride == 0 or steps > size - n:
                            yield text({key: n, output: sizes[output] - steps})
            yield text({}, output)
            continue
        unit = groups if groups and key in channels else 1
        for n in smaller(size // unit):
            yield text(
                {other: n * unit for other in channels if sizes[other] == size} | {key: n * unit}
            )
            yield text({key: n * unit})
