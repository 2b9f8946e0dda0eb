"""Local response normalization: dst = src * (k + alpha * mean of nearby src^2) ** -beta."""

from math import prod
from typing import NamedTuple

import numpy as np

from benchpy.model.shapes import Slide
from benchpy.ref.bounded import TINY, ULP, Bounded, drift, sum_error
from benchpy.ref.pool import slide_over
from benchpy.ref.storage import Array


class Lrn(NamedTuple):
    axes: tuple[int, ...]  # those that the neighbourhood spans
    size: int
    alpha: float
    beta: float
    k: float

    @property
    def terms(self) -> int:
        return int(self.size ** len(self.axes))

    def nearby(self, x: Array) -> Array:
        """The sum over each neighbourhood, over `terms`. An even size reaches as the odd below."""
        for axis in self.axes:
            half = min((self.size - 1) // 2, x.shape[axis])  # beyond that lies only padding
            size = x.shape[axis]
            x = slide_over(x, axis, Slide(size, size, kernel=2 * half + 1, padding=half))
        return x / self.terms

    def base(self, src: Array) -> Array:
        return self.k + self.alpha * self.nearby(np.square(src, dtype=np.float64))

    def added(self, shape: tuple[int, ...]) -> int:
        """The most terms of a neighbourhood that lie inside a tensor."""
        return prod(min(self.size, shape[axis]) for axis in self.axes)

    def share(self, power: float, added: int = 0) -> float:
        """The relative error of a product with `base ** -power`.

        The base is a sum of positive terms and four more operations; the power multiplies that
        error. Roots, a reciprocal and the products take four more.
        """
        added = added or self.terms
        return power * (sum_error(added) + drift(added) + 4 * ULP) + 4 * ULP

    def forward(self, src: Array) -> Bounded:
        dst = src * self.base(src) ** -self.beta
        return Bounded(dst, np.abs(dst) * self.share(self.beta, self.added(src.shape)) + TINY)

    def backward(self, src: Array, diff_dst: Array, workspace_ulp: float = 0) -> Bounded:
        """The source's gradient. A workspace holds the base and the result, rounded to its type."""
        base = self.base(src)
        direct = diff_dst * base**-self.beta
        passed_on, factor = direct * src / base, 2 * self.alpha * self.beta * src
        mass = np.abs(direct) + np.abs(factor) * self.nearby(np.abs(passed_on))
        added = self.added(src.shape)
        share = self.share(self.beta + 1, added) + sum_error(added) + 4 * ULP
        share += (self.beta + 2) * workspace_ulp / 2
        return Bounded(direct - factor * self.nearby(passed_on), mass * share + TINY)
