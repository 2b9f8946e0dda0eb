"""A graph's pools and interpolations."""

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import Unsupported
from benchpy.model.graph.structure import channels_first_order, in_order
from benchpy.model.graph.windows import pool_window
from benchpy.model.shapes import Window
from benchpy.ref.bounded import Bounded
from benchpy.ref.graph.node import Node, errors_of, widened
from benchpy.ref.pool import pool, pool_gradient
from benchpy.ref.resampling import resample
from benchpy.ref.storage import Array
from benchpy.ref.windows import channels_first, channels_last, taps


def pooling(node: Node, *given: Bounded) -> Bounded:
    op = node.op
    operands = [node.to_channels_first(each) for each in given]
    x = operands[0]
    source = op.outputs[0] if op.is_backward else op.inputs[0]
    window = pool_window(op, node.graph.dims(source))
    alg = "max"
    if op.kind.startswith("Avg"):
        alg = "avg_np" if op["exclude_pad"] else "avg_p"
    if op.is_backward:
        result = _gradient(node, alg, x, operands[-1], window)
    else:
        result = pool(alg, x.value, window)
        if not x.exact:  # a mean of the errors, or the largest
            result = widened(result, pool(alg, errors_of(x), window).value)
    return node.from_channels_first(result)


def _gradient(node: Node, alg: str, x: Bounded, gradient: Bounded, window: Window) -> Bounded:
    # Overlapping windows may add up in the output's own type.
    digits = DTYPES[node.graph.storage_type(node.op.outputs[0])].digits
    result = pool_gradient(alg, x.value, gradient.value, window, 2.0 ** (1 - digits))
    if not gradient.exact:
        result = widened(result, pool_gradient(alg, x.value, errors_of(gradient), window).value)
    if alg == "max" and not x.exact:
        result = widened(result, _in_doubt(x, np.abs(gradient.value) + gradient.error, window))
    return result


def _in_doubt(x: Bounded, gradients: Array, window: Window) -> Array:
    """For each point, the gradients of the windows in which it and others may be the maximum."""
    least_maximum = channels_last(pool("max", x.wide - x.error, window).value)
    highest, gradients = channels_last(x.wide + x.error), channels_last(gradients)
    rivals, total = np.zeros(least_maximum.shape, int), np.zeros(highest.shape)
    for _, source, result in taps(window):
        rivals[result] += ~(highest[source] < least_maximum[result])
    for _, source, result in taps(window):
        may_win = ~(highest[source] < least_maximum[result]) & (rivals[result] > 1)
        total[source] += may_win * gradients[result]
    return channels_first(total)


def interpolation(node: Node, *given: Bounded) -> Bounded:
    op, x = node.op, node.to_channels_first(given[-1])
    if op["coordinate_transformation_mode"] != "half_pixel":
        raise Unsupported(f"benchpy has no reference for {op} with aligned corners")
    order = channels_first_order(op, len(x.shape))
    resized = op.inputs[1] if op.is_backward else op.outputs[0]
    sizes = [in_order(node.graph.dims(tensor), order)[2:] for tensor in (op.inputs[0], resized)]
    alg = "nearest" if op["mode"] == "nearest" else "linear"
    result = resample(alg, x.value, sizes[0], sizes[1], op.is_backward)
    if not x.exact:
        carried = resample(alg, errors_of(x), sizes[0], sizes[1], op.is_backward)
        result = widened(result, carried.value + carried.error)
    return node.from_channels_first(result)
