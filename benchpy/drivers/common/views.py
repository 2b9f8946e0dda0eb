"""Descriptors that the library makes by reshaping another, or by permuting its axes."""

from math import prod

import numpy as np

from benchpy.model.errors import InputError
from benchpy.model.operation import Tensor, View
from benchpy.model.problem import Options
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import DIMS, ByTensor
from benchpy.ref.storage import Array

RESHAPE = Option(
    "reshape",
    ByTensor(DIMS, ("src", "dst")),
    "",
    "Describe a tensor with these dimensions, and have the library reshape that descriptor.",
    is_in_benchdnn=False,
)
PERMUTE = Option(
    "permute",
    ByTensor(DIMS, ("src", "dst")),
    "",
    "Describe a tensor with the problem's axes in this order, and have the library permute them.",
    is_in_benchdnn=False,
)


def as_described(options: Options, name: str, shape: Dims) -> tuple[Dims, View | None]:
    """The dimensions that a tensor's tag is for, and its view. Raises `InputError`."""
    dims, order = dict(options[RESHAPE]).get(name), dict(options[PERMUTE]).get(name)
    if dims and order:
        raise InputError(f"{name} has both --reshape and --permute; give one")
    if order:
        if sorted(order) != list(range(len(shape))):
            raise InputError(f"--permute must name each axis from 0 to {len(shape) - 1} once")
        return tuple(shape[axis] for axis in order), View(shape, order)
    if dims and prod(dims) != prod(shape):
        raise InputError(f"--reshape must keep the {prod(shape)} elements of {name}")
    return (dims, View(shape)) if dims else (shape, None)


def with_view(options: Options, tensor: Tensor) -> Tensor:
    dims, view = as_described(options, tensor.name, tensor.dims)
    return tensor._replace(dims=dims, view=view)


def through_view(tensor: Tensor, values: Array) -> Array:
    """A tensor's values as the library sees them."""
    if not tensor.view:
        return values
    if tensor.view.permutation:
        return values.transpose(np.argsort(tensor.view.permutation))
    return values.reshape(tensor.view.dims)


def behind_view(tensor: Tensor, values: Array) -> Array:
    """The inverse of `through_view`."""
    if not tensor.view:
        return values
    if tensor.view.permutation:
        return values.transpose(tensor.view.permutation)
    return values.reshape(tensor.dims)
