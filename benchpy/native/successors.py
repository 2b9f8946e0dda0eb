"""For a function that a framework's linker dropped, the later form of it that may remain."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from benchpy.native.enums import ENUMS


class Successor(NamedTuple):
    name: str
    arguments: Callable[..., tuple[Any, ...]]  # its own, from those of the dropped function


def _adding(name: str, *defaults: Any) -> Successor:
    return Successor(name, lambda *given: (*given, *defaults))


def _with_one_buffer(memory: Any, descriptor: int, engine: int, address: int) -> tuple[Any, ...]:
    return memory, descriptor, engine, 1, (ctypes.c_void_p * 1)(address)


def _with_f32_parameters(name: str, place: int, count: int) -> Successor:
    """A later form that also takes the types of scale and shift, from `place` on."""
    types = [ENUMS["f32"]] * count
    return Successor(name, lambda *given: (*given[:place], *types, *given[place:]))


_LNORM_FORWARD = "layer_normalization_forward_primitive_desc_create"
_LNORM_BACKWARD = "layer_normalization_backward_primitive_desc_create"
_SET = "primitive_attr_set"
SUCCESSORS = {
    "memory_create": Successor("memory_create_v2", _with_one_buffer),
    "memory_desc_get_size": _adding("memory_desc_get_size_v2", 0),
    f"{_SET}_scales_mask": _adding(f"{_SET}_scales", 0, None, ENUMS["f32"]),
    f"{_SET}_scales": _adding(f"{_SET}_scales_v2", False),
    f"{_SET}_scales_v2": _adding(f"{_SET}_scales_v3", ENUMS["quantization_mode_static_sazp"]),
    f"{_SET}_zero_points_mask": _adding(f"{_SET}_zero_points", 0, None, ENUMS["s32"]),
    f"{_SET}_zero_points": _adding(f"{_SET}_zero_points_v2", False),
    f"{_SET}_fpmath_mode": _adding(f"{_SET}_fpmath_mode_v2", False),
    f"{_SET}_dropout": _adding(f"{_SET}_dropout_v2", ENUMS["s32"], False, False),
    _LNORM_FORWARD: _with_f32_parameters(f"{_LNORM_FORWARD}_v2", place=6, count=1),
    _LNORM_BACKWARD: _with_f32_parameters(f"{_LNORM_BACKWARD}_v2", place=7, count=2),
    "post_ops_append_binary": _adding("post_ops_append_binary_v2", None),
}
