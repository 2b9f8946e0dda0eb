"""Primitive attributes in oneDNN 1.5 to 2.7."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from benchpy.model.attributes import (
    Binary,
    Depthwise,
    Eltwise,
    PostOp,
    Prelu,
    Quantization,
    Sum,
    eltwise_library_name,
)
from benchpy.model.errors import Unsupported
from benchpy.model.operation import Operation
from benchpy.native import rnn_attributes
from benchpy.native.api import Api
from benchpy.native.library import Prototype
from benchpy.native.v2.scales2 import Stage
from benchpy.native.v2.signatures2 import eltwise_name

RUNTIME_S32 = -(2**31)
PROTOTYPES = {
    "primitive_attr_set_output_scales": Prototype("plip"),
    "primitive_attr_set_scales": Prototype("pilip"),
    "primitive_attr_set_zero_points": Prototype("pilip"),
    "primitive_attr_set_fpmath_mode": Prototype("pi", since="2.4"),
    "post_ops_append_sum": Prototype("pf"),
    "post_ops_append_sum_v2": Prototype("pfi", since="1.6"),
    "post_ops_append_sum_v3": Prototype("pfii", since="2.4"),
    "post_ops_append_eltwise": Prototype("pfiff"),
    "post_ops_append_dw_k3s1p1": Prototype("piiilip"),
    "post_ops_append_dw_k3s2p1": Prototype("piiilip"),
    "post_ops_append_dw": Prototype("piiillllip", since="2.6"),
    "post_ops_append_binary": Prototype("pip", since="1.7"),
    "post_ops_append_prelu": Prototype("pi", since="2.4"),
}


def create(api: Api, owner: ExitStack, operation: Operation, stages: Sequence[Stage]) -> int:
    library, attributes = api.library, operation.attributes
    for wanted, since, feature in (
        (attributes.precomputed_reductions, "3.10", "precomputed reductions"),
        (attributes.fpmath.applies_to_integers, "3.4", "an fpmath mode for integers"),
        (attributes.acc_mode != "strict", "3.4", "an accumulation mode"),
        (attributes.deterministic, "3.4", "the deterministic attribute"),
        (attributes.rounding_mode, "3.6", "stochastic rounding"),
        (attributes.dropout, "3.6", "dropout"),
    ):
        if wanted:
            library.require(since, feature)
    handle = library.create(owner, "primitive_attr_destroy", "primitive_attr_create")

    def put(name: str, *arguments: Any) -> None:
        library.call(f"primitive_attr_set_{name}", handle, *arguments)

    if stages[0].output_scales:
        put("output_scales", *_scales(stages[0]))
    if operation.kind == "binary":
        for entry in attributes.scales:
            if entry.value is None:
                raise Unsupported("before oneDNN 3, a source of binary has only one scale")
            put("scales", api.argument(entry.arg), 1, 0, (ctypes.c_float * 1)(entry.value))
    for entry in attributes.zero_points:
        value = (ctypes.c_int32 * 1)(_zero_point(api, operation, entry))
        put("zero_points", api.argument(entry.arg), 1, entry.mask, value)
    fused = [op for op in attributes.post_ops if isinstance(op, Depthwise)]
    ops = stages[0].post_ops
    if fused:
        ops = (*ops, fused[0], *stages[1].post_ops)
    if ops:
        chain = library.create(owner, "post_ops_destroy", "post_ops_create")
        for position, op in enumerate(ops):
            if isinstance(op, Depthwise):
                _append_depthwise(api, chain, op, operation, stages[1])
            else:
                _append(api, owner, chain, op, f"post_op{position}", operation)
        put("post_ops", chain)
    if attributes.scratchpad != "library":
        put("scratchpad_mode", api.enum(f"scratchpad_mode_{attributes.scratchpad}"))
    if attributes.fpmath.mode != "strict":
        put("fpmath_mode", api.enum(f"fpmath_mode_{attributes.fpmath.mode}"))
    rnn_attributes.put(library, handle, operation)
    return handle


def _scales(stage: Stage) -> tuple[int, int, Any]:
    values = stage.output_scales or (1,)
    return len(values), stage.mask, (ctypes.c_float * len(values))(*values)


def _zero_point(api: Api, operation: Operation, entry: Quantization) -> int:
    if entry.groups or entry.dtype != "s32" or entry.policy == "host_scalar":
        api.library.require(
            "3.4", "a zero point in groups, on the host or of another type than s32"
        )
    # Fast reorders want the value now. Everything else takes it at execution, as in oneDNN 3.
    if operation.kind == "reorder" and entry.value is not None:
        return int(entry.value)
    return RUNTIME_S32


def _append(
    api: Api, owner: ExitStack, chain: int, op: PostOp, prefix: str, operation: Operation
) -> None:
    call, dst = api.library.call, operation.by_name.get("dst")
    match op:
        case Sum() if op.zero_point:
            call("post_ops_append_sum_v3", chain, op.scale, op.zero_point, api.enum(op.dtype))
        case Sum() if op.dtype != "undef" and (dst is None or op.dtype != dst.dtype):
            call("post_ops_append_sum_v2", chain, op.scale, api.enum(op.dtype))
        case Sum():
            call("post_ops_append_sum", chain, op.scale)
        case Eltwise():
            alg = eltwise_name(api.library, eltwise_library_name(op.alg), op.alpha, op.beta)
            call("post_ops_append_eltwise", chain, 1, api.enum(alg), op.alpha, op.beta)
        case Binary():
            alg_number = api.enum(f"binary_{op.alg}")
            operand = operation.by_name[f"{prefix}.src1"]
            call("post_ops_append_binary", chain, alg_number, api.descriptor(owner, operand))
        case Prelu():
            if "convolution" not in operation.kind:  # accepted, but refused at execution
                api.library.require("3.2", "a prelu post-op outside convolution")
            call("post_ops_append_prelu", chain, op.mask)


def _append_depthwise(
    api: Api, chain: int, op: Depthwise, operation: Operation, stage: Stage
) -> None:
    tensors = operation.by_name
    if sum(isinstance(other, Depthwise) for other in operation.attributes.post_ops) > 1:
        raise Unsupported("oneDNN fuses only one depthwise convolution")
    bias = tensors["dw.bia"].dtype if "dw.bia" in tensors else "undef"
    dtypes = map(api.enum, (tensors["dw.wei"].dtype, bias, op.dtype))
    name = f"post_ops_append_dw_k{op.kernel}s{op.stride}p{op.padding}"
    window: tuple[int, ...] = ()
    if name not in PROTOTYPES:
        name, window = "post_ops_append_dw", (op.kernel, op.stride, op.padding)
    api.library.call(name, chain, *dtypes, *window, *_scales(stage))
