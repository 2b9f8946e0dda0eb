"""Primitives that pass over plain tensors once, such as eltwise, binary and concat."""

from typing import Any

from benchpy.drivers.common.base import INPLACE, Driver
from benchpy.drivers.common.tensor_shapes import Broadcast, OneTensor
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, Skipped
from benchpy.model.fills import Computed, OneOf, Reals
from benchpy.model.operation import Operation, OperationKind, Role, Tensor
from benchpy.model.shapes import Dims
from benchpy.model.tags import SPECIAL_TAGS, letter_tag
from benchpy.parsers.attribute_options import ATTRIBUTE_OPTIONS
from benchpy.parsers.options import Option
from benchpy.parsers.values import COUNT, DTYPE, T

ATTRIBUTES_THEN_INPLACE = (*ATTRIBUTE_OPTIONS, INPLACE)  # in benchdnn's order of nesting
AXIS = Option("axis", COUNT, "1", "The dimension to work along, counted from 0.")


class OneShapeDriver(Driver):
    """A driver whose tensors all have the same dimensions."""

    descriptor_form = "NxNx...[_nNAME]"
    memory_bound = True
    shapes = OneTensor()


class ManyShapeDriver(Driver):
    """A driver whose descriptor gives a shape for each of several tensors."""

    memory_bound = True
    shapes = Broadcast()


def dtype_option(name: str, of: str) -> Option[str]:
    return Option(name, DTYPE, "f32", f"Data type of {of}.")


def check_axis(axis: int, rank: int) -> None:
    if axis >= rank:
        raise InputError(f"--axis={axis} needs {axis + 1} dimensions, but there are {rank}")


def check_reduces_to(dims: Dims, smaller: Dims, what: str) -> None:
    if any(n not in (1, size) for size, n in zip(dims, smaller, strict=True)):
        raise InputError(f"each dimension of {what} must be 1, or else the source's")


def one_each(values: tuple[T, ...], count: int, option: str) -> tuple[T, ...]:
    """A value for each of `count` sources, where one may serve all."""
    if len(values) not in (1, count):
        raise InputError(f"--{option} has {len(values)} parts for {count} sources")
    return values * (count // len(values))


def collapsed(values: tuple[T, ...]) -> tuple[T, ...]:
    """The canonical form of a list for `one_each`."""
    return values[:1] if len(set(values)) == 1 else values


def output(name: str, dims: Dims, dtype: str, tag: str = "any") -> Tensor:
    return Tensor(name, dims, dtype, tag, role=Role.OUT)


def overwriting(result: Tensor, source: Tensor, in_place: bool) -> Tensor:
    """`result`, which takes the buffer of `source` if `in_place`."""
    if not in_place:
        return result
    names, rank = f"{source.name} and {result.name}", len(source.dims)
    if result.dtype != source.dtype:
        raise Skipped(f"in-place needs one data type for {names}")
    if result.dims != source.dims:
        raise Skipped(f"in-place needs one shape for {names}")
    ours, theirs = (t.strides or letter_tag(t.tag, rank) for t in (result, source))
    if ours != theirs and ours not in SPECIAL_TAGS:
        raise Skipped(f"in-place needs one layout for {names}")
    return result._replace(shares=source.name)


def hint(kind: OperationKind, arguments: dict[str, Any], *tensors: Tensor) -> Operation:
    """The forward operation of a backward one. It never runs, so it needs no data."""
    unfilled = tuple(tensor._replace(fill=Computed.BY_DRIVER) for tensor in tensors)
    return Operation(kind, arguments | {"prop": "forward_training"}, unfilled)


def spread_values(dtype: str, reach: float = 12) -> Reals:
    """Values up to `reach` with all of the type's digits, and a few that saturate 8 bits."""
    info = DTYPES[dtype]
    reach = min(reach, info.highest)
    rare: tuple[float, ...] = (0,)
    if info.is_integer or info.bits > 8:
        rare += (0.5, -1.5, 2.5, 127, -128, 255, -301)  # halves show how ties are rounded
    if info.is_integer and info.bits > 8:
        rare += (2**22 + 1, -(2**22) - 3)  # kernels compute in f32
    return Reals(max(-reach, info.lowest), reach, rare + subnormals(dtype))


def subnormals(dtype: str) -> tuple[float, ...]:
    """A subnormal number of a float of 16 bits or more, whose usual data has none."""
    return {"f32": (-1e-40,), "bf16": (-(2.0**-130),), "f16": (-3 * 2.0**-24,)}.get(dtype, ())


def nonzero_values(dtype: str, signed: bool = True) -> OneOf:
    """Data for a factor or divisor. It may be a single number, so each must say something."""
    info = DTYPES[dtype]
    sizes = (2, 3, 4, 5, 7) if info.is_integer else (0.5, 2, 3, 0.5**0.5, 2**0.5, 5**0.5, 19**0.5)
    signs = (1, -1) if signed and info.lowest < 0 else (1,)
    return OneOf(tuple(sign * size for sign in signs for size in sizes))
