"""The tensors of a recurrent network: their dimensions, types and layouts."""

from typing import NamedTuple

from benchpy.drivers.common.rnn_data import fill_of
from benchpy.drivers.common.rnn_options import (
    ALG,
    CELLS,
    CFG,
    CONFIGURATIONS,
    DIRECTION,
    FLAGS,
    PROP,
    SKIP_NONLINEAR,
    TAGS,
    TRIVIAL_STRIDES,
    WITH_PEEPHOLE,
    WITH_PROJECTION,
)
from benchpy.model.errors import Skipped
from benchpy.model.fills import Computed
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Role, Tensor
from benchpy.model.problem import Problem
from benchpy.ref.rnn import PARAMETERS


class RnnShape(NamedTuple):
    layers: int
    steps: int
    mb: int
    sic: int  # channels of src_iter
    slc: int  # of src_layer
    dhc: int  # of a gate
    dic: int  # of dst_iter


MATRICES = ("wei_layer", "wei_iter", "wei_projection")
_TAG_PARTS = {"src_layer": 0, "wei_layer": 1, "wei_iter": 1, "dst_layer": 2}
_ROW_MAJOR = ("attention", "wei_peephole")
_STATES = ("src_iter", "src_iter_c", "dst_iter", "dst_iter_c")


def forward_tensors(problem: Problem) -> tuple[Tensor, ...]:
    layers, steps, mb, sic, slc, dhc, dic = problem.shape
    cell, types = CELLS[problem[ALG]], CONFIGURATIONS[problem[CFG]]
    direction = problem[DIRECTION]
    stack = layers, 2 if direction in ("concat", "sum") else 1
    weights, is_lstm = "s8" if types.is_int8 else types.src, cell.kind == "lstm"
    projection = "s8" if types.is_int8 else "f32"  # oneDNN has no projection for 16-bit cells
    table = (
        ("src_layer", (steps, mb, slc), types.src, True),
        ("src_iter", (*stack, mb, sic), types.iter, True),
        ("src_iter_c", (*stack, mb, dhc), types.cell, is_lstm),
        ("attention", (steps, mb, 1), types.src, "augru" in cell.kind),
        ("wei_layer", (*stack, slc, cell.gates, dhc), weights, True),
        ("wei_iter", (*stack, sic, cell.gates, dhc), weights, True),
        ("wei_peephole", (*stack, 3, dhc), "f32", problem[WITH_PEEPHOLE]),
        ("wei_projection", (*stack, dhc, dic), projection, problem[WITH_PROJECTION]),
        ("bia", (*stack, cell.biases, dhc), types.cell, True),
        ("dst_layer", (steps, mb, dic * (2 if direction == "concat" else 1)), types.dst, True),
        ("dst_iter", (*stack, mb, dic), types.iter, True),
        ("dst_iter_c", (*stack, mb, dhc), types.cell, is_lstm),
    )
    return tuple(
        _with_layout(problem, _with_data(problem, Tensor(name, dims, dtype)))
        for name, dims, dtype, present in table
        if present
    )


def backward_tensors(problem: Problem, forward: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The forward pass's tensors, as inputs, and a gradient for each."""
    tensors = []
    for tensor in forward:
        gradient = Tensor(f"diff_{tensor.name}", tensor.dims, "f32", _tag(problem, tensor.name))
        if tensor.role is Role.OUT:
            tensors.append(tensor._replace(role=Role.IN, fill=Computed.BY_FORWARD_PASS))
            tensors.append(_with_data(problem, gradient))
        elif tensor.name in PARAMETERS and not problem[FLAGS]:
            tensors += tensor, _with_data(problem, gradient)._replace(role=Role.IN_OUT)
        else:
            tensors += tensor, gradient._replace(role=Role.OUT)
    return tuple(tensors)


def _with_data(problem: Problem, tensor: Tensor) -> Tensor:
    name, rows = tensor.name, problem.shape.steps * problem.shape.mb
    if name.startswith("dst"):
        return tensor._replace(role=Role.OUT)
    if name in MATRICES and tensor.dtype == "s8":
        tensor = tensor._replace(fill_dtype="f32")  # the library quantizes them as it packs them
    fill = fill_of(name, tensor.fill_dtype or tensor.dtype, rows, problem[SKIP_NONLINEAR])
    return tensor._replace(fill=fill, is_data=not name.startswith(("wei", "attention")))


def _tag(problem: Problem, name: str) -> str:
    if name in _TAG_PARTS:
        return problem[TAGS][_TAG_PARTS[name]]
    return "abx" if name in _ROW_MAJOR else "any"


def _with_layout(problem: Problem, tensor: Tensor) -> Tensor:
    name, dims = tensor.name, tensor.dims
    tag = "abx" if name in _STATES else _tag(problem, name)
    if name in MATRICES and problem[PROP] == "BWD_DW":
        tag = "any"  # each pass needs its own layout; the tag is that of the gradients
    if problem[TRIVIAL_STRIDES] or name not in (*_STATES, "src_layer", "dst_layer"):
        return tensor._replace(tag=tag)
    if name in _STATES:  # a gap after each row
        strides = layout_of_tag((*dims[:3], dims[3] + 1), tensor.dtype, tag).strides
        return tensor._replace(strides=strides)
    layout = layout_of_tag(dims, tensor.dtype, tag)
    if layout.blocks:
        raise Skipped(f"strides cannot describe the blocked tag {tag}")
    with_gaps = list(layout.strides)
    with_gaps[with_gaps.index(max(with_gaps))] += 1  # after each entry of the slowest axis
    return tensor._replace(strides=tuple(with_gaps))
