"""Restates oneDNN 3's scales as the output scales of oneDNN 1 and 2.

    oneDNN 3:  dst = post_ops(src_scale * wei_scale * sum + bias) / dst_scale
    before:    dst = post_ops(output_scale * (sum + bias))

So the bias is divided by the scales of src and wei. The division by `dst_scale` joins the output
scale where the post-ops commute with it, and is one more post-op elsewhere. A restatement
that would round differently from what the reference allows is refused.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import frexp, prod
from typing import NamedTuple, NoReturn

from benchpy.model.attributes import Depthwise, Eltwise, PostOp, Quantization, Sum
from benchpy.model.errors import Unsupported
from benchpy.model.operation import Operation

Values = Mapping[str, Sequence[float]]  # of the scales that vary along an axis, by argument
_STAND_IN = 0.5  # for such a scale until its buffer is filled; a 1 might choose another kernel
_WEIGHTED = ("convolution", "deconvolution", "inner_product", "matmul")


class Stage(NamedTuple):
    """A primitive, or the depthwise convolution fused to it, in the old terms."""

    mask: int
    output_scales: Sequence[float]  # empty if there are none
    post_ops: tuple[PostOp, ...]
    bias: str = ""  # the tensor that must be divided, if any
    bias_divisors: Sequence[float] = ()  # they repeat along the bias


def stages(operation: Operation, values: Values) -> list[Stage]:
    """One stage, or two with a depthwise post-op, which stands between them."""
    chain = operation.attributes.post_ops
    scales = {entry.arg: entry for entry in operation.attributes.scales}
    for entry in scales.values():
        if entry.groups or entry.dtype != "f32" or entry.policy == "host_scalar":
            _refuse("a scale in groups, on the host or of another type than f32")
    fused = next((i for i, op in enumerate(chain) if isinstance(op, Depthwise)), len(chain))
    # The operands of `binary` keep their own scales.
    factors = () if operation.kind == "binary" else ("src", "wei")
    known = ("src", "src1") if operation.kind == "binary" else ("src", "wei", "dst")
    known_of_depthwise = ("dw.wei", "dw.dst") if chain[fused:] else ()
    if others := scales.keys() - {*known, *known_of_depthwise}:
        _refuse(f"a scale for {min(others)}")
    scaling = _Scaling(operation, scales, values)
    result = [scaling.stage(factors, "dst", "bia", chain[:fused])]
    if chain[fused:]:
        result.append(scaling.stage(("dst", "dw.wei"), "dw.dst", "dw.bia", chain[fused + 1 :]))
        moved = len(result[0].post_ops) != fused
        if moved and not all(isinstance(op, Eltwise | Sum) for op in result[1].post_ops):
            _refuse("this dst scale before a depthwise post-op")
    return result


class _Scaling(NamedTuple):
    operation: Operation
    scales: Mapping[str, Quantization]
    values: Values

    def stage(
        self, factor_args: Sequence[str], divisor_arg: str, bias: str, ops: tuple[PostOp, ...]
    ) -> Stage:
        factors = [self.scales[arg] for arg in factor_args if arg in self.scales]
        divisor = self.scales.get(divisor_arg)
        if divisor and not _commutes(divisor, ops):
            if divisor.value is None or self.operation.kind == "reorder":
                _refuse("this dst scale after these post-ops")
            ops, divisor = (*ops, _times(1 / divisor.value, ops)), None
        elif divisor and divisor.value:
            ops = tuple(_divided(op, divisor.value) for op in ops)
        if not factors and not divisor:
            return Stage(0, (), ops)
        mask = 0
        for entry in filter(None, (*factors, divisor)):
            mask |= self._mask(entry)
        gains = [1.0] * prod(self._extents(mask))
        for entry in factors:
            gains = [a * b for a, b in zip(gains, self._spread(entry, mask), strict=True)]
        output = gains
        if divisor:
            output = [a / b for a, b in zip(gains, self._spread(divisor, mask), strict=True)]
        if not factors or bias not in self.operation.by_name:
            return Stage(mask, output, ops)
        self._check_bias(bias, gains)
        return Stage(mask, output, ops, bias, gains)

    def _check_bias(self, name: str, gains: Sequence[float]) -> None:
        bias = self.operation.by_name[name]
        if bias.dtype not in ("f32", "bf16"):
            _refuse(f"a {bias.dtype} bias that is added after the scales")
        if not all(gains):
            _refuse("a bias that is added after a scale of 0")
        if len(gains) > 1 and bias.dims[-1] != len(gains):
            _refuse("one bias for channels of different scales")

    def _mask(self, entry: Quantization) -> int:
        """The axes of the result along which a scale varies."""
        kind, tensors = self.operation.kind, self.operation.by_name
        if not entry.mask or kind == "reorder":
            return entry.mask
        if kind.startswith(_WEIGHTED) and "dst" in tensors:
            rank = len(tensors["dst"].dims)
            channels = 1 << rank - 1 if kind == "matmul" else 2
            if entry.arg.endswith("wei") and kind != "matmul":
                own = 3 if len(tensors[entry.arg].dims) > rank else 1
            else:
                own = channels
            if entry.mask == own and entry.arg != "src":
                return channels
        _refuse(f"a scale for {entry.arg} with mask {entry.mask}")

    def _extents(self, mask: int) -> list[int]:
        dims = self.operation.by_name["dst"].seen_dims if mask else ()
        return [size if mask >> axis & 1 else 1 for axis, size in enumerate(dims)]

    def _spread(self, entry: Quantization, mask: int) -> Iterator[float]:
        """A scale's value for each position along the axes of `mask`, in row-major order."""
        extents, given = self._extents(mask), self.values.get(entry.arg)
        if given is None:
            return iter([_STAND_IN if entry.value is None else entry.value] * prod(extents))
        own = self._mask(entry)
        sizes = [size if own >> axis & 1 else 1 for axis, size in enumerate(extents)]
        offsets = (
            [i % sizes[axis] * prod(sizes[axis + 1 :]) for i in range(size)]
            for axis, size in enumerate(extents)
        )
        return (given[sum(parts)] for parts in product(*offsets))


def _commutes(divisor: Quantization, ops: Sequence[PostOp]) -> bool:
    """Whether dividing before the post-ops, and dividing what they add, gives the same."""
    value = divisor.value
    if value == 0:
        _refuse("a dst scale of 0")
    is_exact = value is not None and _is_power_of_two(value)
    return all(
        (_is(op, "relu") and (value or 1) > 0)
        or (is_exact and (isinstance(op, Sum) or _is(op, "linear")))
        for op in ops
    )


def _divided(op: PostOp, divisor: float) -> PostOp:
    if isinstance(op, Sum):
        return replace(op, scale=op.scale / divisor)
    return replace(op, beta=op.beta / divisor) if isinstance(op, Eltwise) else op


def _times(factor: float, earlier: Sequence[PostOp]) -> Eltwise:
    """A post-op that multiplies by `factor`, with an algorithm that no earlier one has.

    Old kernels give two post-ops of one algorithm the parameters of the first.
    """
    for op in (Eltwise("linear", factor), Eltwise("pow", factor, 1)):
        if not any(_is(other, op.alg) for other in earlier):
            return op
    _refuse("a dst scale after both linear and pow")


def _is(op: PostOp, alg: str) -> bool:
    return isinstance(op, Eltwise) and op.alg == alg


def _is_power_of_two(value: float) -> bool:
    return abs(frexp(value)[0]) == 0.5


def _refuse(what: str) -> NoReturn:
    raise Unsupported(f"{what} needs oneDNN 3: output scales cannot express it")
