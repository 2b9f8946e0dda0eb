"""Matrix products of sparse and of grouped operands."""

from typing import Any

import numpy as np

from benchpy.model.sparse import Sparse
from benchpy.ref.epilogue import in_groups
from benchpy.ref.storage import Array


def sparse_matrix(encoding: Sparse, values: Array, first: Array, second: Array) -> Any:
    """A scipy matrix from the buffers of CSR or COO. It multiplies with dense arrays."""
    from scipy import sparse  # slow to import

    first, second = first.astype(np.int64), second.astype(np.int64)
    if encoding.kind == "csr":
        return sparse.csr_array((values, first, second), shape=encoding.dims)
    return sparse.coo_array((values, (first, second)), shape=encoding.dims)


def sparse_indices(encoding: Sparse, places: Array) -> tuple[Array, Array]:
    """The two index buffers, from the sorted row-major places of the stored values."""
    rows, columns = np.divmod(places, encoding.dims[1])
    if encoding.kind == "csr":
        return columns, np.searchsorted(rows, np.arange(encoding.dims[0] + 1))
    return rows, columns


def grouped_matmul(sizes: tuple[int, ...], src: Array, wei: Array) -> Array:
    """Multiplies each run of rows by its own matrix of weights."""
    runs = np.split(src, np.cumsum(sizes)[:-1])
    return np.concatenate([rows @ matrix for rows, matrix in zip(runs, wei, strict=True)])


def matmul_of_grouped_terms(sizes: tuple[int, ...], src: Array, wei: Array) -> Array:
    """Stacks a product for each run of K."""
    ends = np.cumsum(sizes)[:-1]
    pairs = zip(np.split(src, ends, axis=1), np.split(wei, ends), strict=True)
    return np.stack([columns @ rows for columns, rows in pairs])


def group_sums(src: Array, dims: tuple[int, ...]) -> Array:
    """Precomputed reductions: `src` summed in equal groups, down to `dims`."""
    return np.asarray(in_groups(src, dims).sum(tuple(range(1, 2 * src.ndim, 2)), np.float64))
