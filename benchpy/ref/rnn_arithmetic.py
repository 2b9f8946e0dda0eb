"""The operations that recurrent cells are made of, with their error bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from benchpy.model.dtypes import DTYPES, FPMATH_DIGITS
from benchpy.model.rnn import LinearGates, RnnQuantization
from benchpy.ref.bounded import TINY, ULP, Bounded, drift, perhaps_rounded, sum_error
from benchpy.ref.eltwise import eltwise
from benchpy.ref.storage import Array

_F32_DIGITS, _F16_DIGITS = DTYPES["f32"].digits, DTYPES["f16"].digits


def _size(values: Array, digits: int) -> Array:
    """What a rounding error is a share of: below 2**-14, f16 has a fixed spacing."""
    return np.abs(values) + 2.0**-14 if digits == _F16_DIGITS else np.abs(values)


def part(x: Bounded, index: Any) -> Bounded:
    return x.moved(lambda values: values[index])


def joined(parts: Sequence[Bounded], axis: int = -1) -> Bounded:
    errors = [np.broadcast_to(p.error, p.shape) for p in parts]
    return Bounded(np.concatenate([p.value for p in parts], axis), np.concatenate(errors, axis))


class Weights(NamedTuple):
    """A matrix for each direction, with the share of its terms' size by which a product errs."""

    value: Array
    size: Array
    share: float
    drift: float = 0  # a further share, of the result

    def times(self, x: Bounded) -> Bounded:
        """`x @ self`."""
        spread = (np.abs(x.value) + x.error) * self.share + x.error
        value, error = x.wide @ self.value, spread @ self.size + TINY
        return Bounded(value, error + self.drift * np.abs(value) if self.drift else error)

    def columns(self, cut: slice) -> "Weights":
        return self._replace(value=self.value[..., cut], size=self.size[..., cut])

    @property
    def transposed(self) -> "Weights":
        return self._replace(value=self.value.swapaxes(-1, -2), size=self.size.swapaxes(-1, -2))


def outer_sum(x: Bounded, gradient: Bounded, terms: int) -> Bounded:
    """`x.T @ gradient`, as part of a sum of `terms` rows."""
    x = x.moved(lambda values: values.swapaxes(-1, -2))
    size = np.abs(x.wide) + x.error
    error = (size * sum_error(terms) + x.error) @ np.abs(gradient.wide)
    error += size @ np.broadcast_to(gradient.error, gradient.shape)
    return Bounded(x.wide @ gradient.wide, error + TINY)


@dataclass(frozen=True)
class Arithmetic:
    """Where a kernel computes with less than f32, and what its activations are."""

    dtype: str = "f32"  # of the hidden states inside the kernel
    cell_dtype: str = "f32"  # of an LSTM's cell states
    fpmath: str = "strict"
    quantization: RnnQuantization | None = None
    linear: LinearGates | None = None
    relu_slope: float = 0
    may_drift: bool = False  # the data may make the roundings of a sum go one way

    @property
    def digits(self) -> int:
        if self.quantization:
            return _F32_DIGITS
        return min(DTYPES[self.dtype].digits, FPMATH_DIGITS[self.fpmath])

    @property
    def _input_digits(self) -> int:
        """The digits that inputs keep. They fit their type, so only the fpmath mode rounds them."""
        return self.digits if self.digits < DTYPES[self.dtype].digits else _F32_DIGITS

    def read(self, values: Array, dtype: str) -> Bounded:
        """An input of that type, as the real numbers that the kernel works on."""
        x = Bounded(values.astype(np.float64))
        if self.quantization:
            return self.kept(x) if dtype == "f32" else self.decoded(x)
        return perhaps_rounded(x, self._input_digits)

    def kept(self, x: Bounded) -> Bounded:
        """A value after a stay in the kernel's workspace, or as an operand of a product."""
        if self.quantization:
            return self.decoded(self.encoded(x))
        return perhaps_rounded(x, self.digits)

    def written(self, x: Bounded, dtype: str) -> Bounded:
        """A hidden state as an output of that type, before the output's own rounding."""
        if self.quantization:
            return self.kept(x) if dtype == "f32" else self.encoded(x)
        return perhaps_rounded(x, self._input_digits)

    def encoded(self, x: Bounded) -> Bounded:
        assert self.quantization
        return (x * self.quantization.scale + self.quantization.shift).stored_as(self.dtype)

    def decoded(self, codes: Bounded, shifts: int = 1) -> Bounded:
        assert self.quantization
        scale, shift = self.quantization.scale, self.quantization.shift * shifts
        # Kernels scale the code and the shift apart, in up to four operations, and then subtract.
        error = codes.error + 4 * ULP * (np.abs(codes.value) + abs(shift))
        return Bounded((codes.wide - shift) / scale, error / scale)

    def weights(self, values: Array, terms: int, projects: bool = False) -> Weights:
        """Weights of (direction, inputs, outputs), whose products join a sum of `terms`."""
        value, digits = values.astype(np.float64), self._input_digits
        if quantization := self.quantization:
            scales = quantization.projection_scales if projects else quantization.weight_scales
            value = np.rint(value * scales).clip(-128, 127) / scales
            terms = 2  # the sums are in integers
        rounding = 2.0**-digits if digits < _F32_DIGITS else 0
        one_way = drift(terms) if self.may_drift else 0
        return Weights(value, _size(value, digits), sum_error(terms) + rounding, one_way)

    def activate(self, function: str, x: Bounded, gate: int | None) -> Bounded:
        """Applies a gate's activation. `gate` is None for an LSTM's cell state."""
        if self.linear:
            return x * (self.linear.cell_scale if gate is None else self.linear.gate_scales[gate])
        return eltwise(function, x, self.relu_slope)

    def slope(self, function: str, y: Bounded) -> Bounded:
        """The derivative of an activation, from its result.

        The test mode keeps these formulas for its linear gates, so its gradients are no true ones.
        """
        value, error = y.wide, y.error
        if function == "relu":
            either = (np.abs(value) <= error) * abs(1 - self.relu_slope)
            return Bounded(np.where(value > 0, 1, self.relu_slope), either + 0 * (value + error))
        if function == "tanh":
            slope, steepness = 1 - value * value, 2 * value
        else:
            slope, steepness = value * (1 - value), 1 - 2 * value
        error = error * (np.abs(steepness) + error) + ULP * (np.abs(slope) + value * value)
        # Portable kernels hold both 1 - y and the product in the type of y.
        return self.kept(self.kept(Bounded(slope, error)))
