"""Turns attributes into masks and tensors, for any driver."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from benchpy.drivers.common.base import check_layout
from benchpy.drivers.common.quantization_data import (
    SLOPES,
    old_result_fill,
    operand_fill,
    scale_fill,
    zero_point_fill,
)
from benchpy.model.attributes import (
    NO_ATTRIBUTES,
    Attributes,
    Binary,
    Depthwise,
    Dropout,
    Policy,
    PostOp,
    Prelu,
    Quantization,
    Sum,
)
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, Skipped
from benchpy.model.fills import Computed, OneOf
from benchpy.model.operation import Passing, Role, Tensor
from benchpy.model.shapes import Dims, masked
from benchpy.ref.epilogue import DYNAMIC_POLICIES

# The mask that a named policy means for an argument of some rank, or None for the usual one.
MaskRule = Callable[[str, str, int], int | None]

_MASKS = {
    "common": 0,
    "host_scalar": 0,
    "per_dim_0": 1,
    "per_dim_1": 2,
    "per_oc": 2,
    "per_dim_01": 3,
    "per_ocic": 3,
    "per_dim_2": 4,
    "per_dim_3": 8,
}
_TENSOR_NAMES = {"attr_post_op_dw_wei": "dw.wei", "attr_post_op_dw_dst": "dw.dst"}


def mask_of(policy: Policy, arg: str, rank: int, rule: MaskRule | None = None) -> int:
    if isinstance(policy, int):
        return policy
    special = rule(policy, arg, rank) if rule else None
    return _MASKS.get(policy, 2**rank - 1) if special is None else special


def with_attributes(
    attributes: Attributes,
    tensors: list[Tensor],
    rule: MaskRule | None = None,
    aliases: Mapping[str, Dims] | None = None,
    scales_terms: bool = False,
) -> tuple[tuple[Tensor, ...], Attributes]:
    """The last two fields of an `Operation`: all its tensors, and its attributes with masks.

    `aliases` has the dimensions of quantized arguments that are not among `tensors`. With
    `scales_terms`, the scales go into a sum of products, which they must leave exact.
    """
    if attributes == NO_ATTRIBUTES:
        return tuple(tensors), attributes
    fused = sum(isinstance(op, Depthwise) for op in attributes.post_ops)
    if fused > sum(tensor.name == "dw.wei" for tensor in tensors):
        raise Skipped("only a forward convolution can fuse a depthwise one, and only one")
    dims = {tensor.name.removeprefix("diff_"): tensor.dims for tensor in tensors}
    dims |= aliases or {}
    dtypes = {tensor.name.removeprefix("diff_"): tensor.dtype for tensor in tensors}
    tensors = [_summed_into(t, attributes) if t.name == "dst" else t for t in tensors]
    quantizations = {}
    for kind in ("scales", "zero_points", "precomputed_reductions"):
        entries = [_resolved(entry, dims, rule) for entry in getattr(attributes, kind)]
        for entry in entries:
            of = Tensor(entry.arg, dims[entry.arg], dtypes.get(entry.arg, "s8"))
            tensors.append(_quantization_tensor(kind, entry, of, scales_terms))
        quantizations[kind] = tuple(entries)
    post_ops = []
    result = dims.get("dst", ())
    if any(isinstance(op, Depthwise) for op in attributes.post_ops):
        result = dims.get("dw.src", result)
    for position, op in enumerate(attributes.post_ops):
        if isinstance(op, Prelu):
            op = replace(op, mask=mask_of(op.policy, "prelu", len(result), rule))
        elif isinstance(op, Depthwise):
            result = dims["dst"]
        post_ops.append(op)
        tensors += _operands(f"post_op{position}", op, result, rule)
    if attributes.rounding_mode:
        tensors.append(scalar("rounding_seed", "s32", attributes.rounding_mode.seed))
    if attributes.dropout:
        tensors += _dropout_tensors(attributes.dropout, result)
    return tuple(tensors), replace(attributes, post_ops=tuple(post_ops), **quantizations)  # type: ignore[arg-type]


def _dropout_tensors(dropout: Dropout, result: Dims) -> Iterator[Tensor]:
    on_host = dropout.host_scalars
    yield scalar("dropout_probability", "f32", dropout.probability, on_host)
    # Before 3.11 dropout has a 32-bit seed, a mask, and nothing else.
    is_basic = abs(dropout.seed) < 2**31 and dropout.tag != "undef"
    seed = "s32" if is_basic and not dropout.offset and not on_host else "s64"
    yield scalar("dropout_seed", seed, dropout.seed, on_host)
    if dropout.offset:
        yield scalar("dropout_offset", "s64", dropout.offset, on_host)
    if dropout.tag != "undef":
        _check_fit("the dropout mask", len(result), dropout.tag)
        yield Tensor("dropout_mask", result, "u8", dropout.tag, role=Role.OUT)


def scalar(name: str, dtype: str, value: float, on_host: bool = False, rank: int = 1) -> Tensor:
    passing = Passing.HOST_SCALAR if on_host else Passing.FLAT
    return Tensor(name, (1,) * rank, dtype, "abx", OneOf((value,)), passing=passing, is_data=False)


def _summed_into(dst: Tensor, attributes: Attributes) -> Tensor:
    sums = [op for op in attributes.post_ops if isinstance(op, Sum)]
    if not sums:
        return dst
    dtype = dst.dtype if sums[0].dtype == "undef" else sums[0].dtype
    if DTYPES[dtype].bits != DTYPES[dst.dtype].bits:
        raise Skipped(f"a sum post-op cannot read a {dst.dtype} destination as {dtype}")
    if dst.shares:
        raise Skipped("in-place, a sum post-op would add the source to its own result")
    old_dtype = "" if dtype == dst.dtype else dtype
    return dst._replace(
        role=Role.IN_OUT, fill=old_result_fill(dst.dims, dtype), fill_dtype=old_dtype
    )


def _resolved(entry: Quantization, dims: Mapping[str, Dims], rule: MaskRule | None) -> Quantization:
    arg = _TENSOR_NAMES.get(entry.arg, entry.arg)
    if arg not in dims:
        raise Skipped(f"an attribute names {entry.arg}, which this problem does not have")
    mask = mask_of(entry.policy, arg, len(dims[arg]), rule)
    for size, group in zip(dims[arg][::-1], entry.groups[::-1], strict=False):
        if size % group and size > 1:
            raise Skipped(f"groups of {group} do not divide {entry.arg}'s dimension of {size}")
    return Quantization(arg, entry.policy, entry.dtype, entry.value, entry.groups, mask)


def _quantization_tensor(kind: str, entry: Quantization, of: Tensor, scales_terms: bool) -> Tensor:
    name, rank = f"{kind}.{entry.arg}", len(of.dims)
    if entry.value is not None:
        return scalar(name, entry.dtype, entry.value, entry.policy == "host_scalar", rank)
    groups = (1,) * (rank - len(entry.groups)) + entry.groups
    sizes = zip(masked(of.dims, entry.mask), groups, strict=False)
    dims = tuple(-(-size // group) for size, group in sizes)
    tensor = Tensor(name, dims, entry.dtype, "abx", passing=Passing.FLAT, is_data=False)
    if name == "scales.dst" and entry.policy in DYNAMIC_POLICIES:
        return tensor._replace(role=Role.OUT)
    if kind == "scales":
        return tensor._replace(fill=scale_fill(entry, scales_terms or entry.arg == "dw.wei"))
    if kind == "zero_points":
        return tensor._replace(fill=zero_point_fill(entry, of.dtype))
    return tensor._replace(fill=Computed.BY_DRIVER)


def _operands(prefix: str, op: PostOp, result: Dims, rule: MaskRule | None) -> Iterator[Tensor]:
    if isinstance(op, Prelu):
        dims = masked(result, op.mask)
        yield Tensor(f"{prefix}.wei", dims, "f32", "axb", SLOPES, passing=Passing.PLAIN)
    elif isinstance(op, Binary):
        dims = masked(result, mask_of(op.policy, "post_op", len(result), rule))
        # A lone negative number could turn all of an unsigned or clamped result to 0.
        fill = operand_fill(op.alg, op.dtype, signed=max(dims, default=1) > 1)
        _check_fit("a post-op's operand", len(dims), op.tag, op.strides)
        yield Tensor(f"{prefix}.src1", dims, op.dtype, op.tag, fill, strides=op.strides)
        if op.alg == "select":
            policy, tag = op.condition
            dims = masked(result, mask_of(policy, "post_op", len(result), rule))
            _check_fit("a post-op's condition", len(dims), tag)
            yield Tensor(f"{prefix}.src2", dims, "s8", tag, OneOf((0, 0, 1, -1)), is_data=False)


def _check_fit(what: str, rank: int, tag: str, strides: Dims = ()) -> None:
    """Skips a problem that a layout does not fit. One attribute may be swept over many ranks."""
    if tag == "grouped":
        return
    try:
        check_layout(what, rank, tag, strides, usual_tag=tag)
    except InputError as error:
        raise Skipped(str(error)) from None
