"""The attributes that only recurrent networks have. They travel in `Operation.arguments`."""

from typing import NamedTuple


class RnnQuantization(NamedTuple):
    """The scales of an int8 network.

    A state h is stored as `h * scale + shift`, and a weight as its product with its scale.
    """

    scale: float
    shift: float
    weight_scales: tuple[float, ...]  # one, or one for each gate and channel
    projection_scales: tuple[float, ...] = ()  # one, or one for each channel


class LinearGates(NamedTuple):
    """oneDNN's test mode, in which every activation is a multiplication."""

    gate_scales: tuple[float, ...]
    cell_scale: float  # in place of the tanh of an LSTM's cell state
