"""A stack of recurrent layers, forward and backward.

The directions are independent stacks, so they run together along a leading axis. Inside, a
sequence is (direction, time * minibatch, channels), each direction in its own order of time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchpy.model.plan import Inputs
from benchpy.ref.bounded import TINY, Bounded, drift, sum_error
from benchpy.ref.rnn_arithmetic import Arithmetic, joined, outer_sum, part
from benchpy.ref.rnn_cells import CELLS, Cell, Gradient, State
from benchpy.ref.storage import Array

PARAMETERS = ("wei_layer", "wei_iter", "wei_peephole", "wei_projection", "bia")
# The minibatch axis of all other tensors, and of their gradients.
BATCH_AXES = {
    **dict.fromkeys(("src_layer", "attention", "dst_layer"), 1),
    **dict.fromkeys(("src_iter", "src_iter_c", "dst_iter", "dst_iter_c"), 2),
}
_TIME_STEPS = {"left2right": (1,), "right2left": (-1,), "concat": (1, -1), "sum": (1, -1)}
_REMEMBERED = 1 << 21  # hidden values whose steps the backward pass holds at a time

Tensors = Mapping[str, Array]


class _Layer(NamedTuple):
    cell: Cell
    source: Bounded
    states: list[State]  # after each step, not yet stored
    backwards: list[Callable[[State], Gradient]]


@dataclass(frozen=True)
class Network:
    cell: str
    direction: str = "left2right"
    activation: str = "tanh"  # of a vanilla cell
    math: Arithmetic = Arithmetic()  # noqa: RUF009 (immutable)
    iter_dtype: str = "f32"  # of src_iter and dst_iter
    dst_dtype: str = "f32"

    def forward(self, inputs: Tensors) -> dict[str, Bounded]:
        if drifting := self._allowing_drift(inputs):
            return drifting.forward(inputs)
        finals, sequence = [], None
        for index in range(len(inputs["bia"])):
            layer = self._run_layer(inputs, index, sequence, remember=False)
            sequence = joined([state[0] for state in layer.states], 1)
            finals.append(layer.states[-1])
        assert sequence
        h, *c = _stacked(finals)
        outputs = {"dst_layer": self._result(sequence, len(inputs["src_layer"]))}
        outputs["dst_iter"] = self.math.written(h, self.iter_dtype)
        return outputs | ({"dst_iter_c": c[0]} if c else {})

    def backward(self, inputs: Tensors) -> dict[str, Bounded]:
        """The gradients. Those of parameters add to any old ones among `inputs`."""
        if drifting := self._allowing_drift(inputs):
            return drifting.backward(inputs)
        steps, batch, _ = inputs["src_layer"].shape
        terms = steps * batch + 1
        results = {}
        for name in filter(inputs.__contains__, PARAMETERS):
            old = inputs.get(f"diff_{name}", np.zeros(inputs[name].shape, np.float32))
            results[name] = Bounded(old, np.abs(old) * sum_error(terms))
        layers, directions, _, width = inputs["bia"].shape
        rows = rows_at_a_time(layers * directions * steps * width)
        pieces: dict[str, list[Bounded]] = {}
        for first in range(0, batch, rows):
            some = _some_rows(inputs, slice(first, first + rows))
            for name, gradient in self._gradients(some, terms).items():
                if name in PARAMETERS:
                    results[name] += gradient
                else:
                    pieces.setdefault(name, []).append(gradient)
        if self.math.may_drift:
            for total in results.values():
                total.error = total.error + drift(terms) * np.abs(total.value)
        results |= {name: joined(parts, BATCH_AXES[name]) for name, parts in pieces.items()}
        return {f"diff_{name}": gradient for name, gradient in results.items()}

    def _allowing_drift(self, inputs: Tensors) -> "Network | None":
        """The network for a user's data, unless this is it or the data is the driver's."""
        if self.math.may_drift or not isinstance(inputs, Inputs) or inputs.is_own:
            return None
        return replace(self, math=replace(self.math, may_drift=True))

    def _run_layer(
        self, inputs: Tensors, index: int, below: Bounded | None, remember: bool
    ) -> _Layer:
        math, (steps, batch, _) = self.math, inputs["src_layer"].shape
        parameters = {name: inputs[name][index] for name in PARAMETERS if name in inputs}
        cell = CELLS[self.cell](math, parameters, self.activation)
        if below is None:
            source = math.read(self._in_order([inputs["src_layer"]] * 2), math.dtype)
        else:
            source = math.kept(below)
        state: State = (math.read(inputs["src_iter"][index], self.iter_dtype),)
        if "src_iter_c" in inputs:
            state += (Bounded(inputs["src_iter_c"][index]),)
        layer, given = _Layer(cell, source, [], []), cell.from_below(source)
        for t in range(steps):
            attention = None
            if "attention" in inputs:
                attention = math.read(inputs["attention"][t], math.dtype)
            state, backward = cell.step(_at(given, t, batch), state, attention)
            layer.states.append(state)
            if remember:
                layer.backwards.append(backward)
            state = cell.stored(state)
        return layer

    def _in_order(self, sequences: Sequence[Array]) -> Array:
        """A (time, minibatch, channels) tensor for each direction, as one sequence."""
        orders = _TIME_STEPS[self.direction]
        stack = np.stack([x[::order] for x, order in zip(sequences, orders, strict=False)])
        return stack.reshape(len(orders), -1, stack.shape[-1])

    def _by_direction(self, sequence: Bounded, steps: int) -> list[Bounded]:
        """The inverse of `_in_order`."""
        timed = sequence.moved(lambda x: x.reshape(len(x), steps, -1, x.shape[-1]))
        orders = _TIME_STEPS[self.direction]
        return [part(timed, np.s_[index, ::order]) for index, order in enumerate(orders)]

    def _result(self, sequence: Bounded, steps: int) -> Bounded:
        math = self.math
        if self.direction != "sum":
            return math.written(joined(self._by_direction(sequence, steps)), self.dst_dtype)
        if not math.quantization:
            ahead, back = self._by_direction(math.kept(sequence), steps)
            return ahead + back
        # oneDNN adds the stored codes, so their sum carries the shift twice.
        ahead, back = self._by_direction(math.encoded(sequence), steps)
        codes = (ahead + back).stored_as(math.dtype)
        return math.decoded(codes, shifts=2) if self.dst_dtype == "f32" else codes

    def _gradients(self, inputs: Tensors, terms: int) -> dict[str, Bounded]:
        steps, batch, _ = inputs["src_layer"].shape
        layers, sequence = [], None
        for index in range(len(inputs["bia"])):
            layers.append(self._run_layer(inputs, index, sequence, remember=True))
            sequence = joined([state[0] for state in layers[-1].states], 1)
        top = inputs["diff_dst_layer"]
        halves = np.split(top, 2, -1) if self.direction == "concat" else [top, top]
        above = Bounded(self._in_order(halves))
        by_layer = []
        for index in reversed(range(len(layers))):
            layer, history = layers.pop(), []
            names = [name for name in ("iter", "iter_c") if f"src_{name}" in inputs]
            state = tuple(Bounded(inputs[f"diff_dst_{name}"][index]) for name in names)
            for t in reversed(range(steps)):
                history.append(layer.backwards[t]((state[0] + _at(above, t, batch), *state[1:])))
                state = history[-1].state
            history.reverse()
            gates = joined([step.gates for step in history], 1)
            above = layer.cell.wei_layer.transposed.times(gates)
            found = {f"src_{name}": diff for name, diff in zip(names, state, strict=True)}
            found["wei_layer"] = outer_sum(layer.source, gates, terms)
            by_layer.append(found | _summed_over_steps(history, terms))
        stacks = _stacked([tuple(found.values()) for found in reversed(by_layer)])
        results = {
            name: _reshaped(stack, inputs[name].shape)
            for name, stack in zip(by_layer[0], stacks, strict=True)
        }
        ahead, *back = self._by_direction(above, steps)
        results["src_layer"] = ahead + back[0] if back else ahead
        if attention := [step.attention for step in history if step.attention]:
            results["attention"] = joined(attention, 0)
        return results


def rows_at_a_time(hidden_values: int) -> int:
    """How much of the minibatch the backward pass takes, if each row has so many."""
    return max(1, _REMEMBERED // hidden_values)


def _summed_over_steps(history: Sequence[Gradient], terms: int) -> dict[str, Bounded]:
    results = {}
    for name in history[0].products:
        blocks = []
        for pairs in zip(*(step.products[name] for step in history), strict=True):
            x, gradient = (joined(factors, 1) for factors in zip(*pairs, strict=True))
            blocks.append(outer_sum(x, gradient, terms))
        results[name] = joined(blocks)
    for name in history[0].sums:
        rows = joined([step.sums[name] for step in history], 1)
        error = (np.abs(rows.value) * sum_error(terms) + rows.error).sum(1)
        results[name] = Bounded(rows.value.sum(1), error + TINY)
    return results


def _at(sequence: Bounded, t: int, batch: int) -> Bounded:
    return part(sequence, np.s_[:, t * batch : (t + 1) * batch])


def _reshaped(x: Bounded, shape: tuple[int, ...]) -> Bounded:
    return x.moved(lambda values: values.reshape(shape))


def _stacked(by_layer: Sequence[Sequence[Bounded]]) -> list[Bounded]:
    """Each of the layers' values, along a new leading axis."""
    return [joined([part(x, None) for x in same], 0) for same in zip(*by_layer, strict=True)]


def _some_rows(inputs: Tensors, rows: slice) -> dict[str, Array]:
    cut = dict(inputs)
    for name, values in inputs.items():
        if axis := BATCH_AXES.get(name.removeprefix("diff_")):
            cut[name] = values[(*[slice(None)] * axis, rows)]
    return cut
