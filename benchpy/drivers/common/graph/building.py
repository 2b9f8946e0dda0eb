"""Builds a graph op by op, for the drivers that take a descriptor."""

from typing import Any

from benchpy.drivers.common.graph.inference import inferred
from benchpy.model.attributes import FpMath
from benchpy.model.errors import InputError
from benchpy.model.graph.structure import Graph, GraphTensor, Op, dense_strides
from benchpy.model.shapes import Dims
from benchpy.model.tags import letter_tag, split_tag


class GraphBuilder:
    """Collects tensors and ops. Its methods give and take tensors by their ids."""

    def __init__(self) -> None:
        self._ops: list[Op] = []
        self._tensors: dict[int, GraphTensor] = {}

    def tensor(self, tensor: GraphTensor) -> int:
        """Adds an input or, if it is later among an op's `outputs`, an output."""
        self._tensors[len(self._tensors)] = tensor
        return len(self._tensors) - 1

    def scalar(self, name: str, dtype: str, value: float) -> int:
        return self.tensor(GraphTensor(dtype, (1,), property="constant", name=name, value=value))

    def op(self, kind: str, *inputs: int, dtype: str = "f32", **attributes: Any) -> int:
        """Adds an op whose result is an intermediate of that type."""
        result = self.tensor(GraphTensor(dtype))
        self.op_into([result], kind, *inputs, **attributes)
        return result

    def op_into(self, outputs: list[int], kind: str, *inputs: int, **attributes: Any) -> None:
        self._ops.append(Op(len(self._ops), kind, inputs, tuple(outputs), attributes))

    def as_type(self, tensor: int, dtype: str) -> int:
        if self._tensors[tensor].dtype == dtype:
            return tensor
        return self.op("TypeCast", tensor, dtype=dtype)

    def finished(self, fpmath: FpMath) -> Graph:
        return inferred(Graph(tuple(self._ops), self._tensors, fpmath))


def strides_of_tag(what: str, dims: Dims, tag: str) -> Dims:
    """The strides that a tag stands for. Raises `InputError` if strides cannot state it."""
    try:
        order, blocks = split_tag(letter_tag("abx" if tag == "any" else tag, len(dims)))
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    if blocks:
        raise InputError(f"{what}: the Graph API takes no blocked layout such as {tag}")
    return dense_strides(dims, tuple(order))
