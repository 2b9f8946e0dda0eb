"""The geometry of a graph's convolutions and pools."""

from typing import NamedTuple

from benchpy.model.errors import InputError
from benchpy.model.graph.structure import Op, channels_first_order, in_order, inverse
from benchpy.model.shapes import Dims, Slide, Window

# Every kind is one convolution, from a source to a result. These are its two inputs and its output.
OPERANDS = {
    "Convolution": ("source", "weights", "result"),
    "ConvolutionBackwardData": ("result", "weights", "source"),
    "ConvolutionBackwardWeights": ("source", "result", "weights"),
    "ConvTranspose": ("result", "weights", "source"),
    "ConvTransposeBackwardData": ("source", "weights", "result"),
    "ConvTransposeBackwardWeights": ("result", "source", "weights"),
}


class Convolution(NamedTuple):
    window: Window
    output: Dims  # in the op's own format


def operand_order(op: Op, operand: str, rank: int) -> Dims:
    """The axes of an operand. For weights: the result's channels, the source's, and the kernel."""
    if operand != "weights":
        return channels_first_order(op, rank)
    if op["weights_format"].startswith("X"):
        return (rank - 1, rank - 2, *range(rank - 2))
    return tuple(range(rank))


def convolution(op: Op, first: Dims, second: Dims, stated: Dims | None) -> Convolution:
    """The window and the output's shape of a convolution of any kind. Raises `InputError`.

    `stated` is the output's shape, where the inputs leave it open.
    """
    names, rank, groups = OPERANDS[op.kind], len(first), op["groups"]
    given = dict(zip(names, (first, second), strict=False))
    if op.has("dst_shape") or op.has("weights_shape"):
        if not stated:
            raise InputError("the shape of its output is not given")
        given[names[2]] = stated
    if not 3 <= rank <= 5 or any(len(dims) != rank for dims in given.values()):
        raise InputError("its tensors need the same number of dimensions, from 3 to 5")
    if groups < 1:
        raise InputError(f"it has {groups} groups")
    dims = {name: in_order(each, operand_order(op, name, rank)) for name, each in given.items()}
    result_channels, group_channels, *kernel = dims["weights"]
    if "source" in dims:
        batch, window = dims["source"][0], _window(op, dims["source"][2:], tuple(kernel))
    else:
        batch, window = dims["result"][0], _transposed_window(op, dims["result"][2:], tuple(kernel))
    if "source" in dims and "result" in dims:
        window = _ending_at(op, window, dims["result"][2:])
    expected = {
        "source": (batch, group_channels * groups, *(slide.source for slide in window)),
        "result": (batch, result_channels, *(slide.result for slide in window)),
        "weights": dims["weights"],
    }
    if result_channels % groups or any(dims[name][:2] != expected[name][:2] for name in dims):
        raise InputError(f"the batches or the channels do not fit, with {groups} groups")
    order = operand_order(op, names[2], rank)
    return Convolution(window, in_order(expected[names[2]], inverse(order)))


def pool_window(op: Op, source: Dims) -> Window:
    """The window of a pool over `source`, which is in the op's own format. Raises `InputError`."""
    if not 3 <= len(source) <= 5:
        raise InputError("its data needs 3 to 5 dimensions")
    sizes = in_order(source, channels_first_order(op, len(source)))[2:]
    kernel = _per_axis(op, "kernel", len(sizes), least=1)
    return _window(op, sizes, kernel, rounds_up=op["rounding_type"] == "ceil")


def _per_axis(op: Op, name: str, count: int, least: int) -> Dims:
    values: Dims = op[name] or (least,) * count
    # Dumps pad some lists to the largest rank.
    if name in ("output_padding", "dilations") and len(values) > count:
        values = values[:count]
    if len(values) != count or min(values) < least:
        raise InputError(f"{name} needs {count} numbers, each at least {least}")
    return values


def _end_padding(op: Op, strides: Dims) -> Dims:
    """Until oneDNN 3.3 it could be negative, to leave out what the last step does not reach."""
    values: Dims = op["pads_end"] or (0,) * len(strides)
    pairs = zip(values, strides, strict=False)
    if len(values) != len(strides) or any(end <= -stride for end, stride in pairs):
        raise InputError(f"pads_end needs {len(strides)} numbers, each above minus its stride")
    return values


def _slides(op: Op, sizes: Dims, kernel: Dims, is_transposed: bool) -> list[tuple[Slide, int]]:
    """Each axis's window, with `sizes` as its source and no result yet, and its end padding."""
    count, slides = len(sizes), []
    if min(kernel) < 1:
        raise InputError("its kernel is empty")
    strides = _per_axis(op, "strides", count, least=1)
    dilations = _per_axis(op, "dilations", count, least=1)
    for axis, size in enumerate(sizes):
        slide = Slide(
            source=size,
            result=0,
            kernel=kernel[axis],
            stride=strides[axis],
            padding=0,
            dilation=dilations[axis] - 1,
        )
        if op["auto_pad"] == "None":
            begin = _per_axis(op, "pads_begin", count, least=0)[axis]
            end = _end_padding(op, strides)[axis]
        elif op["auto_pad"] == "VALID":
            begin = end = 0
        else:
            last_step = slide.stride if is_transposed else size % slide.stride or slide.stride
            total = max(slide.span - last_step, 0)
            begin = (total + 1) // 2 if op["auto_pad"] == "SAME_LOWER" else total // 2
            end = total - begin
        slides.append((slide._replace(padding=begin), end))
    return slides


def _window(op: Op, sources: Dims, kernel: Dims, rounds_up: bool = False) -> Window:
    window = []
    for slide, end in _slides(op, sources, kernel, is_transposed=False):
        room = slide.source + slide.padding + end - slide.span
        if room < 0:
            raise InputError(f"a kernel that spans {slide.span} does not fit into {slide.source}")
        steps = -(-room // slide.stride) if rounds_up else room // slide.stride
        window.append(slide._replace(result=steps + 1))
    return tuple(window)


def _transposed_window(op: Op, results: Dims, kernel: Dims) -> Window:
    window, extra = [], _per_axis(op, "output_padding", len(results), least=0)
    for axis, (slide, end) in enumerate(_slides(op, results, kernel, is_transposed=True)):
        source = (results[axis] - 1) * slide.stride + slide.span + extra[axis] - slide.padding - end
        if source < 1:
            raise InputError("its padding leaves no output")
        window.append(slide._replace(source=source, result=results[axis]))
    return tuple(window)


def _ending_at(op: Op, window: Window, results: Dims) -> Window:
    """The window, if the stated results are those that it gives."""
    if op.kind.startswith("ConvTranspose") and op["auto_pad"] != "None":
        kernel = tuple(slide.kernel for slide in window)
        pairs = zip(_transposed_window(op, results, kernel), window, strict=True)
        return tuple(slide._replace(source=other.source) for slide, other in pairs)
    expected = tuple(slide.result for slide in window)
    if expected != results:
        raise InputError(f"its window gives the sizes {list(expected)}, and not {list(results)}")
    return window
