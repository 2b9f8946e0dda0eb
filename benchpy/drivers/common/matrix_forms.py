"""How matmul's operands are stored: dense, sparse or in groups of rows."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from math import prod
from zlib import crc32

import numpy as np

from benchpy.drivers.common.matrix_encodings import ENCODING, GROUPED, RUNTIME_MASKS, Encoding
from benchpy.model.errors import Skipped
from benchpy.model.fills import Computed, Integers
from benchpy.model.operation import Passing, Tensor
from benchpy.model.plan import Inputs
from benchpy.model.problem import Problem
from benchpy.model.sparse import Sparse, index_name
from benchpy.ref.matmul import (
    grouped_matmul,
    matmul_of_grouped_terms,
    sparse_indices,
    sparse_matrix,
)
from benchpy.ref.product import Bilinear
from benchpy.ref.storage import Array


class Dense:
    def __init__(self, problem: Problem):
        self.terms: int = problem.shape[0][-1]  # the most products that make a result
        self.density = 1.0  # the share of the dense products that there is to compute

    def stored(self, tensor: Tensor) -> Iterator[Tensor]:
        """The tensors that stand for a dense one."""
        yield tensor

    def derive(self, inputs: Inputs) -> dict[str, Array]:
        return {}

    def formula(self, inputs: Inputs) -> Bilinear:
        return np.matmul

    def broadcastable(self, inputs: Inputs) -> Inputs:
        """The inputs, with a bias and post-op operands that broadcast against the result."""
        return inputs


class Packed(Dense):
    """Sparse weights that the library compresses itself."""

    def __init__(self, problem: Problem, name: str, encoding: Encoding):
        super().__init__(problem)
        src, wei = problem.shape
        dims = wei if name == "wei" else src
        if any(problem[RUNTIME_MASKS]) or 0 in dims:
            raise Skipped("a sparse operand needs dimensions that are known and not zero")
        count = max(1, round(prod(dims) * (1 - encoding.sparsity)))
        self.name, self.encoding = name, Sparse(encoding.kind, dims, count)
        self.density = count / prod(dims)
        # The pattern is random: twice the mean and 64 more is out of any sum's reach.
        self.terms = min(self.terms, round(2 * self.density * self.terms) + 64)

    def places(self, inputs: Inputs) -> Array:
        """Where the stored values stand. Their own values carry the run's seed here."""
        rng = np.random.default_rng(crc32(inputs[self.name].flat[:256].tobytes()))
        count, size = self.encoding.entries, prod(self.encoding.dims)
        return np.sort(rng.integers(0, size - count, count, endpoint=True)) + np.arange(count)

    def stored(self, tensor: Tensor) -> Iterator[Tensor]:
        yield tensor._replace(encoding=self.encoding) if tensor.name == self.name else tensor

    def derive(self, inputs: Inputs) -> dict[str, Array]:
        places, thinned = self.places(inputs), np.zeros_like(inputs[self.name])
        kept = inputs[self.name].flat[places]
        thinned.flat[places] = np.where(kept, kept, 2)  # even, as kernels without VNNI need
        return {self.name: thinned}


class Indexed(Packed):
    """CSR or COO: a vector of values, and two of indices."""

    def stored(self, tensor: Tensor) -> Iterator[Tensor]:
        kind, dims, count, _ = self.encoding
        if len(dims) != 2:
            raise Skipped(f"{kind} encodes matrices, not batches of them")
        if tensor.name not in ("src", "wei"):
            yield tensor
            return
        # Wide values must not meet, and stored values have no fixed place: only they are wide.
        fill = tensor.fill
        assert isinstance(fill, Integers)
        if tensor.name != self.name:
            yield tensor._replace(fill=fill._replace(wide=None))
            return
        wide = fill.wide and fill.wide._replace(axes=(), parity=0)
        yield tensor._replace(
            dims=(count,), fill=fill._replace(wide=wide, ends=None), encoding=self.encoding
        )
        yield _index(self.name, 1, count)
        yield _index(self.name, 2, dims[0] + 1 if kind == "csr" else count)

    def derive(self, inputs: Inputs) -> dict[str, Array]:
        indices = sparse_indices(self.encoding, self.places(inputs))
        return {index_name(self.name, i): values for i, values in enumerate(indices, 1)}

    def formula(self, inputs: Inputs) -> Bilinear:
        first, second = (inputs[index_name(self.name, i)] for i in (1, 2))
        matrix = partial(sparse_matrix, self.encoding, first=first, second=second)

        def times(values: Array, dense: Array) -> Array:
            return matrix(values) @ dense if self.name == "src" else dense @ matrix(values)

        def formula(src: Array, wei: Array) -> Array:
            values, dense = (src, wei) if self.name == "src" else (wei, src)
            if np.isnan(dense).any():  # scipy passes over a stored 0, but times NaN it is NaN
                return times(values, dense) + 0 * times(np.ones_like(values), dense)
            return times(values, dense)

        return formula


class Grouped(Dense):
    """The rows of the source and the destination are in groups, each with its own weights."""

    def __init__(self, problem: Problem, sizes: tuple[int, ...]):
        super().__init__(problem)
        self.sizes = sizes
        self._with_offsets: list[str] = []
        self._per_group: list[str] = []

    def stored(self, tensor: Tensor) -> Iterator[Tensor]:
        count = len(self.sizes)
        if tensor.name == "bia" or (tensor.name.endswith(".src1") and tensor.dims == (1, 1)):
            self._per_group.append(tensor.name)
            yield tensor._replace(dims=(count, tensor.dims[1]), tag="abx")
        elif tensor.name in ("src", "dst") or tensor.tag == "grouped":
            self._with_offsets.append(tensor.name)
            yield tensor._replace(tag="abx", encoding=Sparse("grouped", tensor.dims, count))
            yield _index(tensor.name, 1, count)
        else:
            yield tensor

    def derive(self, inputs: Inputs) -> dict[str, Array]:
        return {index_name(name, 1): np.cumsum(self.sizes) for name in self._with_offsets}

    def formula(self, inputs: Inputs) -> Bilinear:
        return partial(grouped_matmul, self.sizes)

    def broadcastable(self, inputs: Inputs) -> Inputs:
        per_row = copy(inputs)
        per_row.update({name: inputs[name].repeat(self.sizes, 0) for name in self._per_group})
        return per_row


class GroupedTerms(Dense):
    """K is in groups, each with its own result, as in the gradient of grouped weights."""

    def __init__(self, problem: Problem, sizes: tuple[int, ...]):
        super().__init__(problem)
        self.sizes = sizes
        self.density = 1 / len(sizes)

    def stored(self, tensor: Tensor) -> Iterator[Tensor]:
        if tensor.name not in ("src", "wei"):
            yield tensor
            return
        # Each group lies in one piece, so the source is stored by columns.
        axis, tag = (1, "ba") if tensor.name == "src" else (0, "ab")
        encoding = Sparse("grouped", tensor.dims, len(self.sizes), axis)
        yield tensor._replace(tag=tag, encoding=encoding)
        yield _index(tensor.name, 1, len(self.sizes))

    def derive(self, inputs: Inputs) -> dict[str, Array]:
        return {index_name(name, 1): np.cumsum(self.sizes) for name in ("src", "wei")}

    def formula(self, inputs: Inputs) -> Bilinear:
        return partial(matmul_of_grouped_terms, self.sizes)


def form_of(problem: Problem) -> Dense:
    src, wei = problem[ENCODING]
    if src and wei:
        raise Skipped("only one operand of a product can be sparse")
    if encoding := src or wei:
        form = Packed if encoding.kind == "packed" else Indexed
        return form(problem, "src" if src else "wei", encoding)
    if groups := problem[GROUPED]:
        return (GroupedTerms if groups.axis else Grouped)(problem, groups.sizes)
    return Dense(problem)


def _index(name: str, buffer: int, length: int) -> Tensor:
    name, fill = index_name(name, buffer), Computed.BY_DRIVER
    return Tensor(name, (length,), "s32", "abx", fill, passing=Passing.FLAT, is_data=False)
