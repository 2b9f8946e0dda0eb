"""The kinds of value of the options that rewrite a graph, such as `0:2x3*ba+1:3x4`."""

import re
from typing import Any, Generic, NamedTuple

from benchpy.model.errors import InputError, suggest
from benchpy.model.graph.kinds import ATTRIBUTE_TYPES, KIND_ALIASES, KINDS
from benchpy.model.shapes import Dims
from benchpy.parsers.graph_json import GRAPH_DTYPE
from benchpy.parsers.values import DIMS, Choice, Integer, Kind, T

FLOAT_TYPE = Choice("data type", ("f32", "bf16", "f16"))
REMOVED = "undef"  # the kind that takes an op out of its graph
NEW_KIND = Choice("op kind", (*KINDS, REMOVED), KIND_ALIASES)
_SCALAR = ("-", "scalar")
_ID = Integer(0, 2**64 - 1)
Entries = tuple[tuple[int, T], ...]


class ById(Generic[T]):
    """A value for each of some tensors or ops."""

    def __init__(self, item: Kind[T], item_usage: str = ""):
        self.item, self.usage = item, f"ID:{item_usage or item.usage}[+...]"

    def parse(self, text: str) -> Entries[T]:
        if not text:
            return ()
        values: dict[int, T] = {}
        for entry in text.split("+"):
            written_id, _, value = entry.partition(":")
            if not value:
                raise InputError(f"expected {self.usage}, but found '{entry}'")
            # One of benchdnn's own files has a tag after an id, where it means nothing.
            if (number := _ID.parse(written_id.partition("*")[0])) in values:
                raise InputError(f"id {number} is given twice")
            values[number] = self.item.parse(value)
        return tuple(sorted(values.items(), key=lambda entry: entry[0]))

    def format(self, value: Entries[T]) -> str:
        return "+".join(f"{number}:{self.item.format(item)}" for number, item in value)


class NewShape(NamedTuple):
    dims: Dims | None  # None keeps them
    strides: Dims = ()
    tag: str = ""


class NewShapes:
    usage = "SHAPE[*STRIDES|*TAG]"

    def parse(self, text: str) -> NewShape:
        shape, star, layout = text.partition("*")
        if star and not layout:
            raise InputError("expected strides or a tag after '*'")
        if not star and re.fullmatch("[a-l]+", shape):  # benchdnn 3.4 to 3.8 write a tag so
            shape, layout = "", shape
        dims: Dims | None = None
        if shape:
            dims = () if shape in _SCALAR else DIMS.parse(shape)
        if not re.fullmatch("[a-z]+", layout):
            return NewShape(dims, DIMS.parse(layout))
        if sorted(layout) != list("abcdefghijkl"[: len(layout)]):
            raise InputError(f"the tag {layout} must have the first letters, each once, as in acdb")
        return NewShape(dims, tag=layout)

    def format(self, value: NewShape) -> str:
        shape = "" if value.dims is None else DIMS.format(value.dims) or "-"
        layout = value.tag or DIMS.format(value.strides)
        return f"{shape}*{layout}" if layout else shape


class NewAttributes:
    """Names with their values as text, since those depend on the op's kind."""

    usage = "NAME:VALUE[*...]"

    def parse(self, text: str) -> tuple[tuple[str, str], ...]:
        values = {}
        for entry in text.split("*"):
            name, _, value = entry.partition(":")
            if name not in ATTRIBUTE_TYPES:
                raise InputError(f"no attribute '{name}'; {suggest(name, ATTRIBUTE_TYPES)}")
            if not value:
                raise InputError(f"expected {name}:VALUE")
            values[name] = value
        return tuple(values.items())

    def format(self, value: tuple[tuple[str, str], ...]) -> str:
        return "*".join(f"{name}:{text}" for name, text in value)


class NewTypes:
    """One type for the whole graph, or a type for each of some tensors."""

    usage = "f32|bf16|f16|ID:TYPE[+...]"
    _by_id = ById(GRAPH_DTYPE)

    def parse(self, text: str) -> str | Entries[str]:
        if text in ("", "undef"):
            return ""
        return self._by_id.parse(text) if ":" in text else FLOAT_TYPE.parse(text)

    def format(self, value: Any) -> str:
        return value if isinstance(value, str) else self._by_id.format(value)
