"""A graph: ops, and the tensors between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from benchpy.model.attributes import FpMath
from benchpy.model.errors import InputError
from benchpy.model.graph.kinds import KINDS, Family
from benchpy.model.shapes import Dims

PROPERTIES = ("undef", "variable", "constant", "host_scalar")
BOOLEAN = "boolean"  # the one type that only graphs have
UNKNOWN_TYPE = "undef"  # a framework may leave a type open until it compiles


class GraphTensor(NamedTuple):
    dtype: str
    dims: Dims | None = None  # None until it is inferred
    strides: Dims = ()  # empty for row-major
    property: str = "undef"
    name: str = ""
    value: float | None = None  # of a scalar that the problem states


@dataclass(frozen=True)
class Op:
    id: int
    kind: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # only those that were given

    @property
    def family(self) -> Family:
        return KINDS[self.kind].family

    @property
    def is_backward(self) -> bool:
        return "Backward" in self.kind

    def __getitem__(self, name: str) -> Any:
        return self.attributes.get(name, KINDS[self.kind].defaults[name])

    def has(self, name: str) -> bool:
        return name in KINDS[self.kind].defaults

    def __str__(self) -> str:
        return f"op {self.id} ({self.kind})"


@dataclass(frozen=True, eq=False)
class Graph:
    ops: tuple[Op, ...]  # each after those that make its inputs
    tensors: Mapping[int, GraphTensor]
    fpmath: FpMath = field(default_factory=FpMath)

    @cached_property
    def producers(self) -> dict[int, Op]:
        return {tensor: op for op in self.ops for tensor in op.outputs}

    @cached_property
    def consumers(self) -> dict[int, list[Op]]:
        found: dict[int, list[Op]] = {tensor: [] for tensor in self.tensors}
        for op in self.ops:
            for tensor in dict.fromkeys(op.inputs):
                found[tensor].append(op)
        return found

    @cached_property
    def inputs(self) -> list[int]:
        return [tensor for tensor in self.tensors if tensor not in self.producers]

    @cached_property
    def outputs(self) -> list[int]:
        """The tensors that no op reads, and those that an End op marks."""
        return [
            tensor
            for tensor in self.producers
            if not self.consumers[tensor] or any(op.kind == "End" for op in self.consumers[tensor])
        ]

    @property
    def ports(self) -> list[int]:
        return [*self.inputs, *self.outputs]

    def dims(self, tensor: int) -> Dims:
        dims = self.tensors[tensor].dims
        assert dims is not None
        return dims

    def name(self, tensor: int) -> str:
        """A tensor's name in results, and for --data."""
        return self.tensors[tensor].name or f"t{tensor}"

    def storage_type(self, tensor: int) -> str:
        dtype = self.tensors[tensor].dtype
        return "u8" if dtype == BOOLEAN else dtype


def overlaps(dims: Dims, strides: Dims, may_repeat: bool) -> bool:
    """Whether the strides give two elements one address. `may_repeat` allows a stride of 0."""
    if 0 in dims:
        return False
    reach = 1
    for stride, size in sorted(zip(strides, dims, strict=False)):
        if size > 1 and not (may_repeat and stride == 0):
            if stride < reach:
                return True
            reach = stride * size
    return False


def axis_of(given: int, rank: int) -> int:
    """The index of an axis that may count from the end. Raises `InputError`."""
    if not -rank <= given < rank:
        raise InputError(f"a tensor of {rank} dimensions has no axis {given}")
    return given % rank


def channel_axis(op: Op, rank: int) -> int:
    return axis_of(1 if op["data_format"] == "NCX" else -1, rank)


def channels_first_order(op: Op, rank: int) -> Dims:
    """The axes of an op's data, as batch, channels and the spatial ones."""
    if rank < 2:
        raise InputError(f"its data needs a batch and channels, but has {rank} dimensions")
    if op["data_format"] == "NCX":
        return tuple(range(rank))
    return (0, rank - 1, *range(1, rank - 1))


def in_order(dims: Dims, order: Dims) -> Dims:
    return tuple(dims[axis] for axis in order)


def inverse(order: Dims) -> Dims:
    return tuple(order.index(axis) for axis in range(len(order)))


def dense_strides(dims: Dims, order: Dims = ()) -> Dims:
    """The strides of a tensor whose axes lie in memory in that order, the slowest first."""
    strides, step = [0] * len(dims), 1
    for axis in reversed(order or range(len(dims))):
        strides[axis] = step
        step *= max(dims[axis], 1)
    return tuple(strides)


def memory_order(dims: Dims, strides: Dims) -> Dims:
    """The axes by their strides, the slowest first. Row-major wins wherever it fits."""
    pairs = zip(dims, strides, dense_strides(dims), strict=False)
    if all(size == 1 or stride == dense for size, stride, dense in pairs):
        return tuple(range(len(dims)))
    return tuple(sorted(range(len(dims)), key=lambda axis: (-strides[axis], dims[axis] == 1)))
