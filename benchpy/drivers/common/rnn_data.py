"""Input data for recurrent networks.

It makes every layer a contraction: what a step gets wrong shrinks in the steps that follow. So
the error bounds stay small for any length and depth.
"""

from functools import cache

import numpy as np

from benchpy.model.fills import Ends, Fill, Integers, Reals
from benchpy.model.plan import Inputs
from benchpy.model.rnn import LinearGates, RnnQuantization
from benchpy.ref.storage import Array

RELU_SLOPE = 0.3125
# The mean sum of magnitudes down a column. The first two reach the same gate, and add up below 1.
_GAINS = {"wei_layer": 0.5, "wei_iter": 0.4, "wei_projection": 1.0}
_UNIT = Reals(-1, 1)
_FILLS: dict[str, Fill] = {
    "src_layer": Integers(-3 * 2**20, 3 * 2**20, 2.0**-20, ends=Ends((2,), 2**19)),
    "src_iter_c": Reals(-2, 2),
    "attention": Reals(0, 1),
    "wei_peephole": Reals(-0.5, 0.5),
}
# States in -1..1 take half of the codes, so that the sum of two directions does not saturate.
_STATE_SCALE, _SHIFTS = 63.5, {"u8": 64, "s8": 0}
_SOURCE_CODES = {
    "u8": Integers(-64, 127, center=64, ends=Ends((2,), 32)),
    "s8": Integers(-128, 127, ends=Ends((2,), 32)),
}
# A weight's code stays within 64, so that two products fit 16 bits on CPUs without VNNI.
_WEIGHT_SCALE, _PROJECTION_SCALE = 315, 157
_GRADIENT_ROWS = 64


def fill_of(name: str, dtype: str, rows: int, linear: bool) -> Fill:
    """The fill of one tensor. `rows` is the number of time steps times the minibatch."""
    if dtype in _SHIFTS:
        if name == "src_layer":
            return _SOURCE_CODES[dtype]
        return Integers(-63, 63, center=_SHIFTS[dtype])
    if name == "diff_dst_layer":
        # The bound of a weight's gradient grows with its terms, and its value only with their root.
        return Integers(-(2**20), 2**20, 2.0**-20, min(1, _GRADIENT_ROWS / max(rows, 1)))
    if name == "bia" and linear:
        return Reals(1, 2)  # opens linear gates about half way
    return _FILLS.get(name, _UNIT)


def linear_gates(gates: int) -> LinearGates:
    return LinearGates((0.3125, 0.25, 0.375, 0.28125)[:gates], 1.25)


@cache
def quantization(dtype: str, weight_scales: int, projection_scales: int) -> RnnQuantization:
    """An int8 network's quantization, with that many scales of each kind, all different."""

    def scales(largest: float, count: int) -> tuple[float, ...]:
        shares = 1 - np.arange(count) * (5**0.5 - 1) / 2 % 1 / 2
        return tuple((largest * shares).astype(np.float32).tolist())

    return RnnQuantization(
        _STATE_SCALE,
        _SHIFTS[dtype],
        scales(_WEIGHT_SCALE, weight_scales),
        scales(_PROJECTION_SCALE, projection_scales),
    )


def shaped_weights(inputs: Inputs, quantized: RnnQuantization | None) -> dict[str, Array]:
    """The weights, from their uniform fills."""
    weights = {}
    for name in filter(inputs.__contains__, _GAINS):
        uniform = inputs[name].reshape(*inputs[name].shape[:3], -1)
        values = _concentrated(uniform) * np.float32(_GAINS[name])
        if quantized:
            projects = name == "wei_projection"
            scales = quantized.projection_scales if projects else quantized.weight_scales
            values = _near_codes(values, uniform, np.array(scales, np.float32))
        weights[name] = values.reshape(inputs[name].shape)
    return weights


def _concentrated(uniform: Array) -> Array:
    """Columns of mean mass 1, of which two entries hold 0.6.

    An even spread would carry errors by the sum of its entries, but data only by the root of
    that. The small entries are there so that every product counts. The large ones lie
    equally far from both ends, so that the first and the last row have some.
    """
    rows, columns = uniform.shape[2:]
    period = -(-rows // 2)
    from_an_end = np.minimum(np.arange(rows), np.arange(rows)[::-1])[:, None]
    large = from_an_end == (np.arange(columns) + np.arange(columns) // rows) % period
    return np.where(large, (uniform + np.sign(uniform)) * 0.2, uniform * (0.8 / rows))


def _near_codes(values: Array, uniform: Array, scales: Array) -> Array:
    """Moves each weight close to a code, away from ties, and keeps the mean mass."""
    chance = uniform * 1024 % 1
    codes = np.sign(values) * np.floor(np.abs(values) * scales + chance)
    return np.asarray((codes + uniform / 4) / scales)
