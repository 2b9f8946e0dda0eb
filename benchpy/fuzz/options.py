"""Random option values, derived from each option's kind and from the driver's smoke set."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchpy.drivers.common.base import Driver
from benchpy.fuzz.random_attributes import post_op_chain, quantization
from benchpy.model.dtypes import is_integer
from benchpy.model.edge_random import EdgeRandom
from benchpy.model.problem import Problem
from benchpy.model.shapes import Dims
from benchpy.model.tags import SPECIAL_TAGS
from benchpy.parsers.attribute_options import SCRATCHPAD, PostOps, Quantizations
from benchpy.parsers.options import Option
from benchpy.parsers.values import (
    DIMS,
    DTYPE,
    TAG,
    Boolean,
    ByTensor,
    Choice,
    Each,
    Flags,
    Integer,
    Kind,
)

_TAGS = {"abx": 5, "axb": 6, "aBx16b": 3, "aBx8b": 2, "aBx4b": 0.5, "ABx16a16b": 0.3, "": 2}
_COMMON_DTYPES = {"f32": 4, "bf16": 2, "s8": 2, "u8": 2, "s32": 1, "f16": 0.5}


class OptionDrawer:
    """Starts from an example, whose values are known to go together, and changes some of them."""

    def __init__(self, driver: Driver, examples: Sequence[Problem]):
        declared = (*driver.own_options, *driver.attribute_options)
        self._options = [option for option in declared if option in driver.problem_options]
        # The values that the examples have. Those of one direction seldom suit the other.
        self._seen: dict[tuple[Option[Any], bool], list[Any]] = {}
        for forward in (True, False):
            alike = [each for each in examples if _is_forward(each.options.values) == forward]
            for option in self._options:
                values = dict.fromkeys(example[option] for example in alike)
                self._seen[option, forward] = list(values or option.defaults)

    def draw(self, rng: EdgeRandom, example: Mapping[str, Any], rank: int) -> dict[str, Any]:
        values = dict(example)
        forward = _is_forward(values)
        shared_tag = self._tag(rng, rank) if rng.chance(0.5) else ""
        for option in self._options:
            old, kind = values[option.name], option.item_kind
            seen = self._seen[option, forward]
            if kind is DIMS or isinstance(kind, ByTensor):  # strides and views suit one shape only
                values[option.name] = option.defaults[0]
            elif kind is TAG:
                old = rng.choice(seen) if rng.chance(0.1) else old
                values[option.name] = self._layout(rng, option, old, rank, shared_tag)
            elif option.name.startswith("attr-"):
                values[option.name] = self._attribute(rng, option, values, rank)
            elif rng.chance(0.3):
                fresh = self._fresh(rng, option.kind, old, rank)
                values[option.name] = fresh if rng.chance(0.4) else rng.choice(seen)
                if _is_forward(values) != forward:
                    values[option.name] = old
        return values

    def _fresh(self, rng: EdgeRandom, kind: Kind[Any], old: Any, rank: int) -> Any:
        match kind:
            case Each():
                # Of a product's three types, only the result's is free.
                changed = 2 if len(old) == 3 else rng.randrange(len(old))
                new = self._fresh(rng, kind.item, old[changed], rank)
                return (*old[:changed], new, *old[changed + 1 :])
            case Choice() if all(name in kind for name in _COMMON_DTYPES):
                return rng.weighted(_COMMON_DTYPES)
            case Choice():
                return rng.choice(kind.names)
            case Boolean():
                return not old
            case Flags():
                return "".join(letter for letter in kind.letters if rng.chance(0.3))
            case Integer():  # an axis, a mask or a count
                return min(max(rng.randrange(rank + 1), kind.low), kind.high)
        return old

    def _tag(self, rng: EdgeRandom, rank: int) -> str:
        return rng.weighted(_TAGS) or "".join(rng.sample("abcdefghijkl"[:rank], rank))

    def _layout(
        self, rng: EdgeRandom, option: Option[Any], old: Any, rank: int, shared: str
    ) -> Any:
        def one(tag: str) -> str:
            chance_to_keep = 0.45 if tag in SPECIAL_TAGS else 0.2
            if option.name == "wtag":  # a layout of the user's choice leaves few implementations
                chance_to_keep = 0.8
            if rng.chance(chance_to_keep):
                return tag
            return shared or self._tag(rng, rank)

        if isinstance(old, tuple) and len(old) > 2 and rng.chance(0.6):
            return old  # so many tensors seldom all take a new layout
        return tuple(map(one, old)) if isinstance(old, tuple) else one(old)

    def _attribute(
        self, rng: EdgeRandom, option: Option[Any], values: Mapping[str, Any], rank: int
    ) -> Any:
        """Draws a value for an attribute that the smoke set uses, where it can apply."""
        forward = _is_forward(values)
        old, seen, kind = values[option.name], self._seen[option, forward], option.kind
        if option is SCRATCHPAD:
            return "user" if rng.chance(0.3) else "library"
        if not forward:
            return option.defaults[0] if isinstance(kind, PostOps | Quantizations) else old
        if isinstance(kind, PostOps) and any(seen) and rng.chance(0.7 if old else 0.4):
            return kind.parse(post_op_chain(rng, rank))
        if isinstance(kind, Quantizations) and (old or self._quantized(values)) and rng.chance(0.5):
            entries: dict[str, list[str]] = {}
            for entry in (entry for value in seen for entry in value if not entry.groups):
                entries.setdefault(entry.arg, []).append(kind.format((entry,)))
            return kind.parse(quantization(rng, entries))
        return rng.choice(seen) if rng.chance(0.03) else old

    def _quantized(self, values: Mapping[str, Any]) -> bool:
        for option in self._options:
            if option.item_kind is DTYPE:
                value = values[option.name]
                if any(map(is_integer, value if isinstance(value, tuple) else [value])):
                    return True
        return False


def _is_forward(values: Mapping[str, Any]) -> bool:
    return not values.get("dir", values.get("prop", "")).startswith("BWD")


def odd_strides(rng: EdgeRandom, dims: Dims) -> Dims:
    """Strides that are row-major, channels-last or transposed, with gaps between some rows."""
    order = list(range(len(dims)))
    if len(dims) > 1 and rng.chance(0.5):
        order.append(order.pop(rng.choice((1, -2))))
    strides, step = [0] * len(dims), 2 if rng.chance(0.1) else 1
    for axis in reversed(order):
        strides[axis] = step
        step = step * max(dims[axis], 1) + rng.choice((0, 0, 1, 3, 16))
    return tuple(strides)
