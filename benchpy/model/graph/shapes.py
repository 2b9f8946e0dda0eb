"""The shapes of each op's outputs, from those of its inputs."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from math import prod

from benchpy.model.errors import InputError
from benchpy.model.graph.kinds import Family
from benchpy.model.graph.structure import (
    Op,
    axis_of,
    channel_axis,
    channels_first_order,
    in_order,
    inverse,
)
from benchpy.model.graph.windows import convolution, pool_window
from benchpy.model.shapes import Dims

Shapes = Sequence[Dims]
# A rule gets the op, its inputs' shapes, and the shape that its first output was written with.
_Rule = Callable[[Op, Shapes, Dims | None], Shapes]


def output_shapes(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    """The shapes of an op's outputs. An `InputError` names the op and its inputs' shapes."""
    try:
        return _RULES[op.family](op, inputs, written)[: len(op.outputs)]
    except InputError as error:
        shapes = ", ".join("x".join(map(str, dims)) or "a scalar" for dims in inputs)
        raise InputError(f"{op} cannot take {shapes}: {error}") from None


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise InputError(otherwise)


def broadcast(*shapes: Dims) -> Dims:
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        longer = set(sizes) - {1}
        _require(len(longer) < 2, "the shapes do not broadcast")
        result.append(longer.pop() if longer else 1)
    return tuple(reversed(result))


def _as_first(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    if op.family is Family.INDEX:
        axis_of(op["axis"], len(inputs[0]))
    if op.family is Family.DROPOUT:
        _require(all(prod(dims) == 1 for dims in inputs[1:]), "all but its first input are scalars")
    return [inputs[0]]


def _all_equal(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    _require(len(set(inputs)) == 1, "the shapes must be equal")
    return [inputs[0]]


def _broadcast(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    if op["auto_broadcast"] == "none":
        return _all_equal(op, inputs, written)
    return [broadcast(*inputs)]


def operand_dims(op: Op, source: Dims, operand: Dims) -> Dims:
    """A bias or a slope with the source's rank, so that it broadcasts against it."""
    by_channel = not op.has("per_channel_broadcast") or op["per_channel_broadcast"]
    if len(operand) == 1 and len(source) > 1 and by_channel:
        channel = channel_axis(op, len(source))
        return tuple(operand[0] if axis == channel else 1 for axis in range(len(source)))
    return (1,) * (len(source) - len(operand)) + operand


def _by_channel(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source, operand, *gradient = inputs
    fits = broadcast(source, operand_dims(op, source, operand)) == source
    _require(fits, "the second input must broadcast to the first")
    _require(gradient in ([], [source]), "the gradient needs the source's shape")
    return [source, operand]


def _bias_gradient(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    return [(inputs[0][channel_axis(op, len(inputs[0]))],)]


def scale_dims(op: Op, source: Dims) -> Dims:
    """The shape of a quantization's scales, with the source's rank."""
    if op["qtype"] == "per_tensor":
        return (1,) * len(source)
    if op["qtype"] == "per_channel":
        channel = axis_of(op["axis"], len(source))
        return tuple(size if axis == channel else 1 for axis, size in enumerate(source))
    groups = op["group_shape"] if op.has("group_shape") else ()
    _require(len(groups) == len(source), "group_shape needs a size for each dimension")
    pairs = list(zip(source, groups, strict=True))
    _require(all(group > 0 and size % group == 0 for size, group in pairs), "groups must be whole")
    return tuple(size // group for size, group in pairs)


def _quantization(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source, *factors = inputs
    expected = scale_dims(op, source)
    counts = [prod(dims) for dims in factors] or [len(op["scales"]), len(op["zps"]) or 1]
    _require(counts[0] == prod(expected), f"it needs {prod(expected)} scales, and has {counts[0]}")
    _require(
        counts[-1] in (1, prod(expected)),
        f"it needs {prod(expected)} zero points, and has {counts[-1]}",
    )
    return [source]


def matrix_orders(op: Op, a: Dims, b: Dims) -> tuple[Dims, Dims]:
    """The axes of both operands, after any transposition."""

    def order(dims: Dims, is_transposed: bool) -> Dims:
        axes = tuple(range(len(dims)))
        return (*axes[:-2], axes[-1], axes[-2]) if is_transposed and len(dims) > 1 else axes

    return order(a, op["transpose_a"]), order(b, op["transpose_b"])


def _matmul(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    _require(inputs[0] and inputs[1], "an operand cannot be a scalar")
    a, b = map(in_order, inputs, matrix_orders(op, inputs[0], inputs[1]))
    inner, columns = (b[0], ()) if len(b) == 1 else (b[-2], b[-1:])
    _require(a[-1] == inner, f"K is {a[-1]} in the first, and {inner} in the second")
    result = (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *columns)
    if len(inputs) > 2:
        fits = broadcast(result or (1,), inputs[2]) == (result or (1,))
        _require(fits, "the bias must broadcast to the result")
    return [result]


def _convolution(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    stated = op.attributes.get("dst_shape") or op.attributes.get("weights_shape") or written
    output = convolution(op, inputs[0], inputs[1], stated).output
    if len(inputs) > 2:
        channels = output[channel_axis(op, len(output))]
        _require(prod(inputs[2]) == channels, f"the bias needs {channels} values")
    return [output]


def _with_spatial(op: Op, dims: Dims, sizes: Sequence[int]) -> Dims:
    order = channels_first_order(op, len(dims))
    return in_order((*in_order(dims, order)[:2], *sizes), inverse(order))


def _pool(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source = inputs[0]
    if op.has("src_shape"):
        source = op["src_shape"] or written or ()
    result = _with_spatial(op, source, [slide.result for slide in pool_window(op, source)])
    if not op.is_backward:
        return [result]
    _require(inputs[-1] == result, f"the gradient needs the shape {list(result)}")
    return [source]


def _interpolation(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source = inputs[0]
    _require(3 <= len(source) <= 5, "its data needs 3 to 5 dimensions")
    sizes = in_order(source, channels_first_order(op, len(source)))[2:]
    if op.is_backward:
        _require(len(inputs[1]) == len(source), "both need the same number of dimensions")
        _require(_with_spatial(op, inputs[1], sizes) == source, "the batches or channels differ")
        return [source]
    _require(
        len(op["sizes"] or op["scales"]) == len(sizes), f"it needs {len(sizes)} sizes or scales"
    )
    # The factor makes up for a scale such as 1/3, which f32 holds a little too low or too high.
    scaled = (int(n * scale * (1 + 2**-24)) for n, scale in zip(sizes, op["scales"], strict=False))
    resized = op["sizes"] or tuple(scaled)
    _require(min((*resized, *sizes)) > 0, "each spatial size must be at least 1")
    return [_with_spatial(op, source, resized)]


def normalized_axes(op: Op, rank: int) -> Dims:
    """The axes of the source that one mean is taken over."""
    if op.has("begin_norm_axis"):
        return tuple(range(axis_of(op["begin_norm_axis"], rank), rank))
    if op.kind == "GroupNorm":
        return channels_first_order(op, rank)[1:]
    batch, _, *spatial = channels_first_order(op, rank)
    return (batch, *spatial)


def normalization_roles(op: Op) -> tuple[Sequence[str], Sequence[str]]:
    """What each input and each output of a normalization is."""
    inputs, outputs = {
        "BatchNormInference": ("src scale shift mean variance", "dst"),
        "BatchNormForwardTraining": (
            "src mean variance scale shift",
            "dst running_mean running_variance mean variance",
        ),
    }.get(op.kind, ("src scale shift", "dst mean variance"))
    if op.is_backward:
        inputs, outputs = "src diff_dst mean variance scale shift", "diff_src diff_scale diff_shift"
    return inputs.split()[: len(op.inputs)], outputs.split()[: len(op.outputs)]


def _normalization(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source = inputs[0]
    axes = normalized_axes(op, len(source))
    statistics = tuple(size for axis, size in enumerate(source) if axis not in axes)
    if op.has("begin_norm_axis"):
        parameters = in_order(source, axes)
    else:
        parameters = (source[channel_axis(op, len(source))],)
    if op.kind == "GroupNorm":
        _require(op["groups"] > 0 and parameters[0] % op["groups"] == 0, "groups must be whole")
        statistics = (*statistics, op["groups"])

    def expected(role: str) -> Dims:
        if role.endswith(("mean", "variance")):
            return statistics
        return parameters if role.endswith(("scale", "shift")) else source

    input_roles, output_roles = normalization_roles(op)
    for role, dims in zip(input_roles, inputs, strict=True):
        fits = dims == source if role == "diff_dst" else prod(dims) == prod(expected(role))
        _require(fits, f"its {role} needs the shape {list(expected(role))}")
    return [expected(role) for role in output_roles]


def _softmax(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    (source,) = _all_equal(op, inputs, written)
    summed = axis_of(op["axis"], len(source))
    return [source, tuple(1 if axis == summed else size for axis, size in enumerate(source))]


def reduced_axes(op: Op, rank: int) -> Dims:
    return tuple(sorted({axis_of(axis, rank) for axis in op["axes"]}))


def _reduction(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    axes = reduced_axes(op, len(inputs[0]))
    if op["keep_dims"]:
        return [tuple(1 if axis in axes else size for axis, size in enumerate(inputs[0]))]
    return [tuple(size for axis, size in enumerate(inputs[0]) if axis not in axes)]


def _concat(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    axis = axis_of(op["axis"], len(inputs[0]))
    others = {(len(dims), dims[:axis], dims[axis + 1 :]) for dims in inputs}
    _require(len(others) == 1, f"they may differ only along axis {axis}")
    _, before, after = others.pop()
    return [(*before, sum(dims[axis] for dims in inputs), *after)]


def _reshape(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    source, dims = inputs[0], list(op["shape"])
    if op["special_zero"]:
        dims[: len(source)] = [new or old for new, old in zip(dims, source, strict=False)]
    if dims.count(-1) == 1 and prod(dims):
        dims[dims.index(-1)] = prod(source) // -prod(dims)
    fits = prod(dims) == prod(source) and min(dims, default=0) >= 0
    _require(fits, f"the shape {list(op['shape'])} has another number of elements")
    return [tuple(dims)]


def permutation(op: Op, rank: int) -> Dims:
    order = tuple(axis_of(axis, rank) for axis in op["order"]) or tuple(reversed(range(rank)))
    _require(sorted(order) == list(range(rank)), "order must name each axis once")
    return order


def _transpose(op: Op, inputs: Shapes, written: Dims | None) -> Shapes:
    return [in_order(inputs[0], permutation(op, len(inputs[0])))]


_RULES: dict[Family, _Rule] = {
    Family.UNARY: _as_first,
    Family.UNARY_GRADIENT: _all_equal,
    Family.BINARY: _broadcast,
    Family.SELECT: _broadcast,
    Family.COPY: _as_first,
    Family.INDEX: _as_first,
    Family.DROPOUT: _as_first,
    Family.BY_CHANNEL: _by_channel,
    Family.BIAS_GRADIENT: _bias_gradient,
    Family.PRELU_GRADIENT: _by_channel,
    Family.QUANTIZATION: _quantization,
    Family.MATMUL: _matmul,
    Family.CONVOLUTION: _convolution,
    Family.POOL: _pool,
    Family.INTERPOLATION: _interpolation,
    Family.NORMALIZATION: _normalization,
    Family.SOFTMAX: _softmax,
    Family.REDUCTION: _reduction,
    Family.CONCAT: _concat,
    Family.RESHAPE: _reshape,
    Family.TRANSPOSE: _transpose,
    Family.END: _as_first,
}
