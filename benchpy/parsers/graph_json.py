"""The JSON files that oneDNN dumps for its graphs."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from benchpy.model.attributes import FpMath
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, closest, suggest
from benchpy.model.files import file_stamp
from benchpy.model.graph.kinds import (
    ATTRIBUTE_CHOICES,
    ATTRIBUTE_TYPES,
    KIND_ALIASES,
    KINDS,
    MODES,
)
from benchpy.model.graph.structure import BOOLEAN, PROPERTIES, UNKNOWN_TYPE, Graph, GraphTensor, Op
from benchpy.model.shapes import MAX_RANK
from benchpy.parsers import values
from benchpy.parsers.attribute_options import FPMATH_MODE
from benchpy.parsers.values import Choice

MAX_FILE_BYTES = 64 << 20
MAX_OPS = 2000
MAX_WINDOW_NUMBER = 2**24  # a kernel's size, or its stride, dilation or padding
GRAPH_DTYPE = Choice("data type", (*DTYPES, BOOLEAN))
OP_KIND = Choice("op kind", KINDS, KIND_ALIASES)
PROPERTY = Choice("tensor property", PROPERTIES)
_LAYOUT_TYPE = Choice("layout type", ("strided", "undef", "any", "opaque"))
# The library writes these as C++ prints them, and JSON has no such numbers.
_BARE_INFINITY = re.compile(r"inf(?=\s*[,\]}])")
_BARE_NAN = re.compile(r"(?<!\\)-?nan(?=\s*[,\]}])")
_WINDOW_ATTRIBUTES = ("kernel", "strides", "dilations", "pads_begin", "pads_end", "output_padding")
_NOTES_OF_A_DUMP = ("backend", "partition_id")  # written as if they were attributes
_Id = Annotated[int, Meta(ge=0)]
_Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Sizes = Annotated[tuple[_Int64, ...], Meta(max_length=MAX_RANK)]
_PYTHON_TYPES: dict[str, Any] = {
    "f32": float,
    "f32[]": tuple[float, ...],
    "s64": _Int64,
    "s64[]": tuple[_Int64, ...],
    "bool": bool,
    "string": str,
}


class _Tensor(Struct):
    id: _Id
    dtype: str
    shape: _Sizes | None = None
    stride: _Sizes = ()
    layout_type: str = "strided"
    property_type: str = "undef"


class _Attribute(Struct):
    value: Any


class _Op(Struct):
    id: _Id
    kind: str
    inputs: list[_Tensor]
    outputs: list[_Tensor]
    attrs: dict[str, _Attribute] = {}


class _File(Struct):
    graph: list[dict[str, Any]]
    fpmath_mode: str = "strict"
    fpmath_mode_apply_to_int: str | bool = False


def read_graph(path: Path) -> Graph:
    """The graph as it is written, whose shapes are not checked yet. Raises `InputError`."""
    return _read(path.absolute(), file_stamp(str(path)))[0]


def digest_of_graph(path: Path) -> str:
    return _read(path.absolute(), file_stamp(str(path)))[1]


@lru_cache(maxsize=512)
def _read(path: Path, _stamp: object) -> tuple[Graph, str]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"a graph's file may have at most {MAX_FILE_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None
    graph = parse_graph(text)
    return graph, xxh3_64_hexdigest(repr(graph).encode())


def parse_graph(text: str) -> Graph:
    text = _BARE_NAN.sub("NaN", _BARE_INFINITY.sub("Infinity", text))
    try:
        document = json.loads(text)
        file = msgspec.convert(document, _File)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is no JSON of a graph: {error}") from None
    _refuse_misspelt_keys(document, _File)
    if not 0 < len(file.graph) <= MAX_OPS:
        raise InputError(f"it has {len(file.graph):,} ops; a graph may have 1 to {MAX_OPS:,}")
    ops: list[Op] = []
    tensors: dict[int, GraphTensor] = {}
    conflicts: dict[int, str] = {}
    for position, entry in enumerate(file.graph):
        try:
            ops.append(_op(_written_op(entry), tensors, conflicts))
        except (InputError, msgspec.ValidationError) as error:
            place = f"op {entry['id']}" if "id" in entry else f"entry {position + 1} of the graph"
            raise InputError(f"{place}: {error}") from None
        except UnicodeEncodeError as error:
            invalid = f"{error.object!a} is no valid text"
            raise InputError(f"entry {position + 1} of the graph: {invalid}") from None
    # Only an input must have one shape. The others are inferred, and one of benchdnn's own files
    # gives two shapes to a tensor between ops.
    if ambiguous_inputs := conflicts.keys() - {tensor for op in ops for tensor in op.outputs}:
        raise InputError(conflicts[next(iter(ambiguous_inputs))])
    applies_to_integers = values.BOOLEAN.parse(str(file.fpmath_mode_apply_to_int))
    return Graph(
        _ordered(ops), tensors, FpMath(FPMATH_MODE.parse(file.fpmath_mode), applies_to_integers)
    )


def _written_op(entry: dict[str, Any]) -> _Op:
    written = msgspec.convert(entry, _Op)
    _refuse_misspelt_keys(entry, _Op)
    for tensor in (*entry["inputs"], *entry["outputs"]):
        _refuse_misspelt_keys(tensor, _Tensor)
    return written


def _refuse_misspelt_keys(entry: dict[str, Any], form: type[Struct]) -> None:
    """Other keys are passed over, but the graph must not run without what `strides` meant."""
    absent = [key for key in form.__struct_fields__ if key not in entry]
    for key in entry:
        if key not in form.__struct_fields__ and (meant := closest(key, absent)):
            raise InputError(f"unknown key '{key}'; did you mean {meant}?")


def _op(written: _Op, tensors: dict[int, GraphTensor], conflicts: dict[int, str]) -> Op:
    """Checks an op. Its tensors go into `tensors`, and shapes that disagree into `conflicts`."""
    kind = OP_KIND.parse(written.kind)
    if max([written.id, *(each.id for each in written.inputs + written.outputs)]) >= 2**64:
        raise InputError("an id must fit into 64 bits")
    for each in (*written.inputs, *written.outputs):
        tensor = _tensor(each)
        known = tensors.setdefault(each.id, tensor)
        if known.dtype != tensor.dtype:
            raise InputError(f"tensor {each.id} is {tensor.dtype}, but elsewhere {known.dtype}")
        if known.dims is None:
            tensors[each.id] = tensor
        elif tensor.dims not in (None, known.dims):
            conflict = f"tensor {each.id} is {tensor.dims}, but elsewhere {known.dims}"
            conflicts[each.id] = f"op {written.id}: {conflict}"
    for side, count, allowed in (
        ("inputs", len(written.inputs), KINDS[kind].inputs),
        ("outputs", len(written.outputs), KINDS[kind].outputs),
    ):
        if allowed and count not in allowed:
            choices = " or ".join(map(str, allowed)) if len(allowed) < 4 else f"1 to {allowed[-1]}"
            raise InputError(f"{kind} needs {choices} {side}, and has {count}")
    attributes = {
        name: checked_attribute(kind, name, attribute.value)
        for name, attribute in written.attrs.items()
        if name not in _NOTES_OF_A_DUMP and kind != "Wildcard"
    }
    inputs, outputs = (tuple(t.id for t in side) for side in (written.inputs, written.outputs))
    return Op(written.id, kind, inputs, outputs, attributes)


def _tensor(written: _Tensor) -> GraphTensor:
    """Checks a tensor.

    Negative sizes are unknown. An opaque layout is dropped, since it meant something only in the
    process that wrote the file.
    """
    dims, strides = written.shape, written.stride
    if dims is not None and min(dims, default=0) < 0:
        dims = None
    is_strided = _LAYOUT_TYPE.parse(written.layout_type) in ("strided", "undef")
    if dims is None or not is_strided or min(strides, default=0) < 0:
        strides = ()
    elif strides and len(strides) != len(dims):
        raise InputError(
            f"tensor {written.id} has {len(dims)} dimensions, but {len(strides)} strides"
        )
    dtype = UNKNOWN_TYPE if written.dtype == UNKNOWN_TYPE else GRAPH_DTYPE.parse(written.dtype)
    return GraphTensor(dtype, dims, strides, PROPERTY.parse(written.property_type))


def checked_attribute(kind: str, name: str, value: Any) -> Any:
    """An attribute's value as the library will get it. Raises `InputError`."""
    if name not in ATTRIBUTE_TYPES:
        known = KINDS[kind].defaults
        hint = suggest(name, known) if known else "it takes none"
        raise InputError(f"{kind} has no attribute '{name}'; {hint}")
    type_name = ATTRIBUTE_TYPES[name]
    try:
        value = msgspec.convert(value, _PYTHON_TYPES[type_name], strict=False)
        if type_name.startswith("f32"):
            real = values.REAL_OR_INFINITE if name in ("min", "max") else values.REAL
            reals = [real.parse(str(x)) for x in _as_tuple(value)]
            return reals[0] if type_name == "f32" else tuple(reals)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"attribute {name}: {error}") from None
    if name in _WINDOW_ATTRIBUTES and any(abs(number) > MAX_WINDOW_NUMBER for number in value):
        raise InputError(f"attribute {name}: its numbers may be at most {MAX_WINDOW_NUMBER:,}")
    choices = MODES.get(kind) if name == "mode" else ATTRIBUTE_CHOICES.get(name)
    if choices:
        return Choice(name, choices).parse(value)
    return value


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _ordered(ops: Sequence[Op]) -> tuple[Op, ...]:
    by_id: dict[int, Op] = {}
    producers: dict[int, Op] = {}
    for op in ops:
        if by_id.setdefault(op.id, op) is not op:
            raise InputError(f"two ops have the id {op.id}")
        for tensor in op.outputs:
            if tensor in producers:
                raise InputError(f"both {producers[tensor]} and {op} make tensor {tensor}")
            producers[tensor] = op
    before = {op.id: [producers[t].id for t in op.inputs if t in producers] for op in ops}
    try:
        return tuple(by_id[op_id] for op_id in TopologicalSorter(before).static_order())
    except CycleError as error:
        cycle = " -> ".join(f"op {op_id}" for op_id in error.args[1])
        raise InputError(f"the graph has a cycle: {cycle}") from None
