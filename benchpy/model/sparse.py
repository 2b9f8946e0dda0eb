"""Tensors that lie in several buffers."""

from typing import NamedTuple

from benchpy.model.shapes import Dims


class Sparse(NamedTuple):
    """The `encoding` of a tensor that holds the stored values.

    Its other buffers are tensors too, named by `index_name`. Those of "packed" are the library's
    secret, so that tensor stays whole.
    """

    kind: str  # csr, coo, packed or grouped
    dims: Dims  # of the dense tensor that it stands for
    entries: int  # the stored values, or the groups
    axis: int = 0  # the one that is grouped, which is the outer one in memory


def index_name(name: str, buffer: int) -> str:
    return f"{name}#{buffer}"


def is_index(name: str) -> bool:
    return "#" in name
