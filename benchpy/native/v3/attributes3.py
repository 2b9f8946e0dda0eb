"""Primitive attributes in oneDNN 3. Each feature takes the oldest call that can express it."""

from contextlib import ExitStack

from benchpy.model.attributes import (
    FULL_CONDITION,
    Binary,
    Depthwise,
    Dropout,
    Eltwise,
    PostOp,
    Prelu,
    Quantization,
    Sum,
    eltwise_library_name,
)
from benchpy.model.errors import Unsupported
from benchpy.model.operation import Operation, Tensor
from benchpy.native import rnn_attributes
from benchpy.native.api import Api
from benchpy.native.arguments import argument_number
from benchpy.native.library import Prototype, int64s

PROTOTYPES = {
    "primitive_attr_set_scales_mask": Prototype("pii"),
    "primitive_attr_set_scales": Prototype("piiipi", since="3.4"),
    "primitive_attr_set_scales_v2": Prototype("piiipii", since="3.10"),
    "primitive_attr_set_scales_v3": Prototype("piiipiii", since="3.11"),
    "primitive_attr_set_zero_points_mask": Prototype("pii"),
    "primitive_attr_set_zero_points": Prototype("piiipi", since="3.4"),
    "primitive_attr_set_zero_points_v2": Prototype("piiipii", since="3.10"),
    "primitive_attr_set_precomputed_reductions": Prototype("piiipi", since="3.10"),
    "primitive_attr_set_fpmath_mode": Prototype("pi"),
    "primitive_attr_set_fpmath_mode_v2": Prototype("pii", since="3.4"),
    "primitive_attr_set_accumulation_mode": Prototype("pi", since="3.4"),
    "primitive_attr_set_deterministic": Prototype("pi", since="3.4"),
    "primitive_attr_set_rounding": Prototype("pii", since="3.6"),
    "primitive_attr_set_dropout": Prototype("pp", since="3.6"),
    "primitive_attr_set_dropout_v2": Prototype("ppiii", since="3.11"),
    "post_ops_append_sum": Prototype("pfii"),
    "post_ops_append_eltwise": Prototype("piff"),
    "post_ops_append_dw": Prototype("piiilll"),
    "post_ops_append_binary": Prototype("pip"),
    "post_ops_append_binary_v2": Prototype("pipp", since="3.9"),
    "post_ops_append_prelu": Prototype("pi"),
}
_DYNAMIC_MODES = {
    "mx": "quantization_mode_dynamic_mx",
    "dynamic_fp": "quantization_mode_dynamic_fp",
}


def create(api: Api, owner: ExitStack, operation: Operation) -> int:
    library, attributes = api.library, operation.attributes
    handle = library.create(owner, "primitive_attr_destroy", "primitive_attr_create")

    def put(name: str, *arguments: int) -> None:
        library.call(f"primitive_attr_set_{name}", handle, *arguments)

    for kind, usual_dtype in (("scales", "f32"), ("zero_points", "s32")):
        for entry in getattr(attributes, kind):
            _put_quantization(api, handle, kind, entry, usual_dtype)
    for entry in attributes.precomputed_reductions:
        _put_quantization(api, handle, "precomputed_reductions", entry, usual="")
    if attributes.post_ops:
        put("post_ops", post_ops(api, owner, operation))
    if attributes.scratchpad != "library":
        put("scratchpad_mode", api.enum(f"scratchpad_mode_{attributes.scratchpad}"))
    if attributes.fpmath.applies_to_integers:
        put("fpmath_mode_v2", api.enum(f"fpmath_mode_{attributes.fpmath.mode}"), True)
    elif attributes.fpmath.mode != "strict":
        put("fpmath_mode", api.enum(f"fpmath_mode_{attributes.fpmath.mode}"))
    if attributes.acc_mode != "strict":
        put("accumulation_mode", api.enum(f"accumulation_mode_{attributes.acc_mode}"))
    if attributes.deterministic:
        put("deterministic", True)
    if attributes.rounding_mode:
        for arg in attributes.rounding_mode.args:
            number = argument_number(arg.replace("weights", "wei"))
            put("rounding", number, api.enum("rounding_mode_stochastic"))
    if attributes.dropout:
        _put_dropout(api, owner, handle, attributes.dropout, operation)
    rnn_attributes.put(library, handle, operation)
    return handle


def post_ops(api: Api, owner: ExitStack, operation: Operation) -> int:
    chain = api.library.create(owner, "post_ops_destroy", "post_ops_create")
    for position, op in enumerate(operation.attributes.post_ops):
        _append(api, owner, chain, op, f"post_op{position}", operation)
    return chain


def _put_quantization(api: Api, handle: int, kind: str, entry: Quantization, usual: str) -> None:
    name, call = f"primitive_attr_set_{kind}", api.library.call
    target = handle, argument_number(entry.arg), entry.mask
    form = len(entry.groups), int64s(entry.groups), api.enum(entry.dtype)
    if entry.policy in _DYNAMIC_MODES:
        call(f"{name}_v3", *target, *form, False, api.enum(_DYNAMIC_MODES[str(entry.policy)]))
    elif entry.policy == "host_scalar":
        call(f"{name}_v2", *target, *form, True)
    elif entry.groups or entry.dtype != usual:
        call(name, *target, *form)
    else:
        call(f"{name}_mask", *target)


def _append(
    api: Api, owner: ExitStack, chain: int, op: PostOp, prefix: str, operation: Operation
) -> None:
    call, tensors = api.library.call, operation.by_name
    match op:
        case Sum():
            call("post_ops_append_sum", chain, op.scale, op.zero_point, api.enum(op.dtype))
        case Eltwise():
            alg = api.enum(eltwise_library_name(op.alg))
            call("post_ops_append_eltwise", chain, alg, op.alpha, op.beta)
        case Binary():
            names = ("src1", "src2") if op.alg == "select" else ("src1",)
            if op.alg == "select" and _broadcasts_condition(op, prefix, operation):
                # The library accepts one, and then some kernels read past its end.
                raise Unsupported("oneDNN's guide rules out a broadcast condition of select")
            operands = [api.descriptor(owner, tensors[f"{prefix}.{name}"]) for name in names]
            name = "post_ops_append_binary_v2" if op.alg == "select" else "post_ops_append_binary"
            call(name, chain, api.enum(f"binary_{op.alg}"), *operands)
        case Prelu():
            call("post_ops_append_prelu", chain, op.mask)
        case Depthwise():
            bias = tensors["dw.bia"].dtype if "dw.bia" in tensors else "undef"
            dtypes = map(api.enum, (tensors["dw.wei"].dtype, bias, op.dtype))
            call("post_ops_append_dw", chain, *dtypes, op.kernel, op.stride, op.padding)


def _broadcasts_condition(op: Binary, prefix: str, operation: Operation) -> bool:
    tensors = operation.by_name
    is_full = op.condition.policy == FULL_CONDITION.policy
    return not is_full and tensors[f"{prefix}.src2"].dims != tensors["dst"].dims


def _put_dropout(
    api: Api, owner: ExitStack, handle: int, dropout: Dropout, operation: Operation
) -> None:
    no_mask = Tensor("dropout_mask", (), "u8")  # the zero descriptor; null is refused
    descriptor = api.descriptor(owner, operation.by_name.get("dropout_mask", no_mask))
    name, seed = "primitive_attr_set_dropout", operation.by_name["dropout_seed"].dtype
    if seed == "s32":  # chosen only where the first form of the call says it all
        api.library.call(name, handle, descriptor)
    else:
        form = api.enum(seed), bool(dropout.offset), dropout.host_scalars
        api.library.call(f"{name}_v2", handle, descriptor, *form)
