"""One time step of each recurrent cell, and its gradient.

A cell serves one layer. Its arrays are (direction, minibatch, channels), with the gates side by
side along the channels.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES
from benchpy.ref.bounded import Bounded, perhaps_rounded, sum_error
from benchpy.ref.rnn_arithmetic import Arithmetic, joined, part
from benchpy.ref.storage import Array

State = tuple[Bounded, ...]  # the hidden state, and for an LSTM the cell state


class Gradient(NamedTuple):
    state: State  # of the state that the step began with
    gates: Bounded  # of the gates' arguments
    # The gradient of weights is the sum of `a.T @ b` over steps. Several pairs lie side by side.
    products: Mapping[str, list[tuple[Bounded, Bounded]]]
    sums: Mapping[str, Bounded]  # these add up over steps and the minibatch
    attention: Bounded | None = None


# The new state, not yet stored, and the function from its gradient to the step's.
Step = tuple[State, Callable[[State], Gradient]]


class Cell(ABC):
    def __init__(self, math: Arithmetic, parameters: Mapping[str, Array], activation: str):
        self.math, self.activation = math, activation
        directions, inputs, gates, self.width = parameters["wei_layer"].shape
        states = parameters["wei_iter"].shape[1]
        # Both products and the bias make one sum; a gradient sums over the gates instead.
        terms = max(inputs + states, gates * self.width) + 2
        self.wei_layer, self.wei_iter = (
            math.weights(parameters[name].reshape(directions, -1, gates * self.width), terms)
            for name in ("wei_layer", "wei_iter")
        )
        bias = parameters["bia"].reshape(directions, 1, -1).astype(np.float64)
        share = sum_error(2 if math.quantization else terms)
        self.bias = Bounded(bias, np.abs(bias) * share)
        self.peephole = parameters.get("wei_peephole")
        self.projection = None
        if (values := parameters.get("wei_projection")) is not None:
            self.projection = math.weights(values, max(values.shape[1:]), projects=True)

    def from_below(self, x: Bounded) -> Bounded:
        """What the layer's input and the bias give to the gates' arguments."""
        columns = self.wei_layer.value.shape[2]
        return self.wei_layer.times(x) + part(self.bias, np.s_[..., :columns])

    def gate(self, x: Bounded, index: int) -> Bounded:
        return part(x, np.s_[..., index * self.width : (index + 1) * self.width])

    def stored(self, state: State) -> State:
        digits = DTYPES[self.math.cell_dtype].digits
        return self.math.kept(state[0]), *(perhaps_rounded(c, digits) for c in state[1:])

    @abstractmethod
    def step(self, below: Bounded, state: State, attention: Bounded | None) -> Step: ...


class Vanilla(Cell):
    def step(self, below: Bounded, state: State, attention: Bounded | None) -> Step:
        math, (h,) = self.math, state
        new_h = math.activate(self.activation, below + self.wei_iter.times(h), 0)

        def backward(diff: State) -> Gradient:
            y = math.kept(new_h)
            # The test mode applies its linear function in place of the derivative too.
            if math.linear:
                slope = math.kept(math.activate("", y, 0))
            else:
                slope = math.slope(self.activation, y)
            gates = math.kept(diff[0] * slope)
            diff_h = self.wei_iter.transposed.times(gates)
            return Gradient((diff_h,), gates, {"wei_iter": [(h, gates)]}, {"bia": gates})

        return (new_h,), backward


class Lstm(Cell):
    def _peep(self, x: Bounded, row: int, seen: Bounded) -> Bounded:
        return x if self.peephole is None else x + seen * self.peephole[:, None, row]

    def step(self, below: Bounded, state: State, attention: Bounded | None) -> Step:
        math, (h, c) = self.math, state
        total = below + self.wei_iter.times(h)
        i = math.activate("logistic", self._peep(self.gate(total, 0), 0, c), 0)
        f = math.activate("logistic", self._peep(self.gate(total, 1), 1, c), 1)
        g = math.activate("tanh", self.gate(total, 2), 2)
        new_c = f * c + i * g
        kept_c = perhaps_rounded(new_c, DTYPES[math.cell_dtype].digits)
        o = math.activate("logistic", self._peep(self.gate(total, 3), 2, kept_c), 3)
        squashed = math.activate("tanh", kept_c, None)
        new_h = unprojected = o * squashed
        if self.projection:
            unprojected = math.kept(unprojected)
            new_h = self.projection.times(unprojected)

        def backward(diff: State) -> Gradient:
            diff_h, diff_c = diff
            products = {}
            if self.projection:
                diff_h = math.kept(diff_h)
                products["wei_projection"] = [(unprojected, diff_h)]
                diff_h = self.projection.transposed.times(diff_h)
            kept_i, kept_f, kept_g, kept_o = map(math.kept, (i, f, g, o))
            diff_o = diff_h * squashed * math.slope("logistic", kept_o)
            diff_c = self._peep(diff_c + diff_h * kept_o * math.slope("tanh", squashed), 2, diff_o)
            diff_i = diff_c * kept_g * math.slope("logistic", kept_i)
            diff_f = diff_c * c * math.slope("logistic", kept_f)
            diff_g = diff_c * kept_i * math.slope("tanh", kept_g)
            diff_c = self._peep(self._peep(diff_c * kept_f, 0, diff_i), 1, diff_f)
            gates = math.kept(joined((diff_i, diff_f, diff_g, diff_o)))
            products["wei_iter"] = [(h, gates)]
            sums = {"bia": gates}
            if self.peephole is not None:
                peeping = ((0, c), (1, c), (3, kept_c))
                sums["wei_peephole"] = joined([self.gate(gates, n) * seen for n, seen in peeping])
            return Gradient((self.wei_iter.transposed.times(gates), diff_c), gates, products, sums)

        return (new_h, new_c), backward


class Gru(Cell):
    """A GRU or, with attention, an AUGRU."""

    def step(self, below: Bounded, state: State, attention: Bounded | None) -> Step:
        math, (h,) = self.math, state
        first_two = np.s_[: 2 * self.width]
        gating, proposing = map(self.wei_iter.columns, (first_two, np.s_[2 * self.width :]))
        total = part(below, (..., first_two)) + gating.times(h)
        u, r = (math.activate("logistic", self.gate(total, n), n) for n in (0, 1))
        reset_h = math.kept(perhaps_rounded(r, math.digits) * h)
        o = math.activate("tanh", self.gate(below, 2) + proposing.times(reset_h), 2)

        def backward(diff: State) -> Gradient:
            diff_h, diff_u, diff_o, diff_attention = self._unmix(diff[0], h, u, o, attention)
            diff_reset_h, kept_r = proposing.transposed.times(diff_o), math.kept(r)
            diff_r = math.kept(diff_reset_h * h * math.slope("logistic", kept_r))
            diff_gating = joined((diff_u, diff_r))
            diff_h = diff_h + diff_reset_h * kept_r + gating.transposed.times(diff_gating)
            gates = joined((diff_gating, diff_o))
            products = {"wei_iter": [(h, diff_gating), (reset_h, diff_o)]}
            return Gradient((diff_h,), gates, products, {"bia": gates}, diff_attention)

        return (self._mix(h, u, o, attention),), backward

    @staticmethod
    def _mix(h: Bounded, u: Bounded, o: Bounded, attention: Bounded | None) -> Bounded:
        share = u if attention is None else (1 - attention) * u
        return share * h + (1 - share) * o

    def _unmix(
        self, diff: Bounded, h: Bounded, u: Bounded, o: Bounded, attention: Bounded | None
    ) -> tuple[Bounded, Bounded, Bounded, Bounded | None]:
        """The gradients of h, of the arguments of u and o, and of the attention."""
        math = self.math
        u, o = math.kept(u), math.kept(o)
        share, diff_u, diff_attention = u, diff * (h - o), None
        if attention is not None:
            diff_attention = -(diff_u * u).sum(-1)
            share, diff_u = (1 - attention) * u, (1 - attention) * diff_u
        diff_u = math.kept(diff_u * math.slope("logistic", u))
        diff_o = math.kept(diff * (1 - share) * math.slope("tanh", o))
        return diff * share, diff_u, diff_o, diff_attention


class LinearBeforeResetGru(Gru):
    def step(self, below: Bounded, state: State, attention: Bounded | None) -> Step:
        math, (h,) = self.math, state
        recurrent = self.wei_iter.times(h)
        total = below + recurrent
        u, r = (math.activate("logistic", self.gate(total, n), n) for n in (0, 1))
        proposal = self.gate(recurrent, 2) + self.gate(self.bias, 3)
        o = math.activate("tanh", self.gate(below, 2) + r * proposal, 2)

        def backward(diff: State) -> Gradient:
            diff_h, diff_u, diff_o, diff_attention = self._unmix(diff[0], h, u, o, attention)
            kept_r = math.kept(r)
            diff_r = math.kept(diff_o * math.kept(proposal) * math.slope("logistic", kept_r))
            diff_proposal = math.kept(diff_o * kept_r)
            diff_recurrent = joined((diff_u, diff_r, diff_proposal))
            diff_h = diff_h + self.wei_iter.transposed.times(diff_recurrent)
            gates = joined((diff_u, diff_r, diff_o))
            products = {"wei_iter": [(h, diff_recurrent)]}
            sums = {"bia": joined((gates, diff_proposal))}
            return Gradient((diff_h,), gates, products, sums, diff_attention)

        return (self._mix(h, u, o, attention),), backward


CELLS: dict[str, type[Cell]] = {
    "vanilla_rnn": Vanilla,
    "lstm": Lstm,
    **dict.fromkeys(("gru", "augru"), Gru),
    **dict.fromkeys(("lbr_gru", "lbr_augru"), LinearBeforeResetGru),
}
