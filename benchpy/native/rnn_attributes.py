"""The attributes of recurrent networks. These calls are the same in every API generation."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from benchpy.model.operation import Operation
from benchpy.native.library import Library, Prototype

# Exported for benchdnn, but in no header.
_SET_TEST_MODE = "_Z35dnnl_primitive_attr_set_rnn_tparamsP19dnnl_primitive_attrblPKff"
_SET_DATA = "primitive_attr_set_rnn_data_qparams"
_SET_WEIGHTS = "primitive_attr_set_rnn_weights_qparams"
_SET_PROJECTION = "primitive_attr_set_rnn_weights_projection_qparams"
_PROTOTYPES = {
    _SET_TEST_MODE: Prototype("pblpf"),
    _SET_DATA: Prototype("pff"),
    _SET_WEIGHTS: Prototype("plip"),
    _SET_PROJECTION: Prototype("plip", since="2.1"),
}
_GATES_AND_CHANNELS, _PROJECTED_CHANNELS = 0b11000, 0b1000  # masks over ldigo and ldio


def put(library: Library, handle: int, operation: Operation) -> None:
    """Adds the operation's rnn attributes, if it has any, to those of `handle`."""
    _put_quantization(library, handle, operation)
    if linear := operation.arguments.get("linear_gates"):
        library.declare(_PROTOTYPES)
        scales = linear.gate_scales
        library.call(_SET_TEST_MODE, handle, True, len(scales), _floats(scales), linear.cell_scale)


def for_weights_reorder(library: Library, owner: ExitStack, operation: Operation) -> int | None:
    """The attributes under which a reorder quantizes the operation's weights, if it must."""
    if not operation.arguments.get("rnn_quantization"):
        return None
    handle = library.create(owner, "primitive_attr_destroy", "primitive_attr_create")
    _put_quantization(library, handle, operation)
    return handle


def _put_quantization(library: Library, handle: int, operation: Operation) -> None:
    if not (quantization := operation.arguments.get("rnn_quantization")):
        return
    library.declare(_PROTOTYPES)
    library.call(_SET_DATA, handle, quantization.scale, quantization.shift)
    for name, scales, mask_of_many in (
        (_SET_WEIGHTS, quantization.weight_scales, _GATES_AND_CHANNELS),
        (_SET_PROJECTION, quantization.projection_scales, _PROJECTED_CHANNELS),
    ):
        if scales:
            mask = mask_of_many if len(scales) > 1 else 0
            library.call(name, handle, len(scales), mask, _floats(scales))


def _floats(values: Sequence[float]) -> Any:
    return (ctypes.c_float * len(values))(*values)
