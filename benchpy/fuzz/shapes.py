"""Families of shapes. A driver belongs to the first that fits all the shapes of its smoke set."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from benchpy.fuzz.dice import Dice
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import format_tensors, split_name
from benchpy.parsers.values import DIMS

_SPATIAL = re.compile(r"[iokspd][dhw]")
_FIELD = re.compile(r"([a-z]+)(-?[\d.]+(?:e[-+]?\d+)?)")


def shape_text(problem: Problem) -> str:
    return split_name(problem.descriptor)[0]


def fields_of(text: str) -> dict[str, str]:
    """Empty for a list of tensors."""
    return dict(_FIELD.findall(text)) if text[0].isalpha() else {}


def tensors_of(text: str) -> list[Dims]:
    """Empty for a descriptor of fields."""
    return [DIMS.parse(part) for part in text.split(":")] if re.fullmatch(r"[\dx:]+", text) else []


class Pattern(NamedTuple):
    """What a family knows when it draws."""

    example: Problem  # from the smoke set, with the option values that were drawn
    keys: Collection[str]  # the fields of all the driver's examples
    transposed: bool

    @property
    def tensors(self) -> list[Dims]:
        return tensors_of(shape_text(self.example))

    def rank(self, dice: Dice, least: int = 1) -> int:
        """Mostly the example's, which its tags, masks and axis are sure to suit."""
        return len(self.tensors[0]) if dice.chance(0.5) else dice.randint(least, dice.randint(4, 6))


Family = Callable[[Dice, Pattern], str]


def _windows(dice: Dice, pattern: Pattern) -> str:
    groups = dice.choice((0, 0, 0, 0, 1, 2, 3, dice.size())) if "g" in pattern.keys else 0
    depthwise = groups > 3 and dice.chance(0.7)
    text = f"g{groups}" * bool(groups) + f"mb{_batch(dice)}"
    for key in ("ic", "oc"):
        if key in pattern.keys:
            text += f"{key}{(groups or 1) * (1 if depthwise else dice.size())}"
    pointwise = dice.chance(0.2)
    slides = [_slide(dice, pointwise) for _ in range(dice.choice((1, 1, 2, 2, 2, 3)))]
    if dice.chance(0.3):
        slides = slides[:1] * len(slides)
    keys = "oikspd" if pattern.transposed else "iokspd"
    for axis, slide in zip("whd", slides, strict=False):
        text += "".join(f"{key}{axis}{n}" for key, n in zip(keys, slide, strict=True))
    return text


def _slide(dice: Dice, pointwise: bool) -> Dims:
    """Source, result, kernel, stride, padding and dilation."""
    while True:
        source, stride = dice.extent(), dice.choice((1, 1, 1, 1, 2, 2, 3, dice.randint(1, 7)))
        kernel = 1 if pointwise else dice.choice((1, 2, 3, 3, 3, 4, 5, dice.randint(1, 17)))
        dilation = 0 if pointwise else dice.choice((0, 0, 0, 0, 0, 1, dice.small()))
        span = (kernel - 1) * (dilation + 1) + 1
        paddings = (0, 0, span // 2, span // 2, span - 1, dice.randint(0, span + 2))
        before = dice.choice(paddings)
        after = before if dice.chance(0.6) else dice.choice(paddings)
        if (room := source + before + after - span) >= 0:
            return source, room // stride + 1, kernel, stride, before, dilation


def _batch(dice: Dice) -> int:
    return 0 if dice.chance(0.004) else dice.choice((1, 2, dice.extent()))


def _fields(dice: Dice, pattern: Pattern) -> str:
    """Channels that are equal in the example mostly stay equal, since options may need that."""
    given = fields_of(shape_text(pattern.example))
    groups = dice.choice((dice.small(), dice.extent())) if "g" in pattern.keys else 1
    channels: dict[str, int] = {}
    fields: dict[str, object] = {"mb": dice.size() if dice.chance(0.2) else _batch(dice)}
    for key in pattern.keys:
        old = given.get(key)
        if key == "g":
            fields[key] = groups
        elif key == "mb" or _SPATIAL.fullmatch(key) or (old is None and dice.chance(0.7)):
            continue
        elif key.endswith("c"):
            new = groups * dice.size()
            fields[key] = channels.setdefault(old, new) if old and dice.chance(0.85) else new
        elif old is not None:
            fields[key] = dice.small() if old.isdigit() and dice.chance(0.7) else old
    prefixes = sorted({key[0] for key in pattern.keys if _SPATIAL.fullmatch(key)})
    for axis in "whd"[: dice.choice((0, 1, 2, 2, 3))]:
        fields |= {prefix + axis: dice.extent() for prefix in prefixes}
    return "".join(f"{key}{value}" for key, value in fields.items())


def _broadcast(dice: Dice, pattern: Pattern) -> str:
    """One tensor, and any others with 1 on some of its axes."""
    dims = dice.dims(pattern.rank(dice))
    tensors = [dims]
    for _ in pattern.tensors[1:]:
        kept = dice.choice(({*range(len(dims))}, set(), {1}, {len(dims) - 1}, None, None))
        if kept is None:
            kept = {axis for axis in range(len(dims)) if dice.chance(0.5)}
        tensors.append([size if axis in kept else 1 for axis, size in enumerate(dims)])
    if len(tensors) > 1 and dice.chance(0.1):
        tensors[0] = [size if dice.chance(0.6) else 1 for size in dims]
    return format_tensors(map(tuple, tensors))


def _product(dice: Dice, pattern: Pattern) -> str:
    batch = [dice.small() for _ in range(pattern.rank(dice, 2) - 2)]
    m, k, n = (1 if dice.chance(0.08) else size for size in dice.dims(2) + dice.dims(1))
    left, right = ([1 if dice.chance(p) else size for size in batch] for p in (0.1, 0.3))
    return format_tensors([(*left, m, k), (*right, k, n)])


def _joined(dice: Dice, pattern: Pattern) -> str:
    dims, axis = dice.dims(pattern.rank(dice)), pattern.example["axis"]
    count = len(pattern.tensors) if dice.chance(0.6) else dice.small()
    return format_tensors(
        tuple(dice.size() * dice.chance(0.97) if i == axis else n for i, n in enumerate(dims))
        for _ in range(count)
    )


def family_of(examples: Sequence[Problem]) -> Family:
    texts = {shape_text(example) for example in examples}
    if all(map(fields_of, texts)):
        has_kernel = any({"kd", "kh", "kw"} & fields_of(text).keys() for text in texts)
        return _windows if has_kernel else _fields
    shapes = [tensors_of(text) for text in texts]
    if all(len(s) > 1 and len(s[1]) > 1 and s[0][-1] == s[1][-2] for s in shapes):
        return _product
    if "axis" in examples[0].options.values and any(len(tensors) > 1 for tensors in shapes):
        return _joined
    return _broadcast
