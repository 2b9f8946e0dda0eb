"""matmul's options for operands that are sparse, grouped or sized at run time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from benchpy.model.errors import InputError
from benchpy.model.problem import OptionValues
from benchpy.parsers.older_options import OlderOption
from benchpy.parsers.options import Option
from benchpy.parsers.values import BOOLEAN, COUNT, MASK, POSITIVE, Choice, Each, Real, to_f32

_KIND = Choice("sparse encoding", ("csr", "coo", "packed"))
_SPARSITY = Real(0, 1)
_USUAL_SPARSITY = to_f32(0.9)


class Encoding(NamedTuple):
    kind: str
    sparsity: float  # the share of zeros


class MatrixGroups(NamedTuple):
    sizes: tuple[int, ...]
    largest: int = 0  # a hint that CPU kernels have no use for
    axis: int = 0  # of the source: 0 groups its rows, M, and 1 the terms of the sums, K


class Encodings:
    """Gives an `Encoding` or None for the source, and for the weights."""

    usage = "[csr|coo[+SPARSITY]]:[csr|coo|packed[+SPARSITY]]:"

    def parse(self, text: str) -> tuple[Encoding | None, Encoding | None]:
        parts = (text or "::").split(":")
        if len(parts) != 3:
            raise InputError("expected SRC:WEI:DST with two colons, as in csr+0.99::")
        src, wei, dst = map(self._encoding, parts)
        if dst:
            raise InputError("the destination cannot be sparse")
        if src and src.kind == "packed":
            raise InputError("only the weights can be packed")
        return src, wei

    def _encoding(self, text: str) -> Encoding | None:
        if not text:
            return None
        kind, plus, sparsity = text.partition("+")
        return Encoding(_KIND.parse(kind), _SPARSITY.parse(sparsity) if plus else _USUAL_SPARSITY)

    def format(self, value: tuple[Encoding | None, Encoding | None]) -> str:
        return "".join(f"{e.kind}+{_SPARSITY.format(e.sparsity)}:" if e else ":" for e in value)


class Grouping:
    usage = "0|1:COUNT:SIZE+SIZE...[:LARGEST]"

    def parse(self, text: str) -> MatrixGroups | None:
        if not text:
            return None
        parts = text.split(":")
        if len(parts) not in (3, 4):
            raise InputError(f"expected {self.usage}, as in 0:3:8+0+24")
        if (axis := COUNT.parse(parts[0])) > 1:
            raise InputError("only dimension 0, which is M, or 1, which is K, can be grouped")
        largest = COUNT.parse(parts[3]) if parts[3:] else 0
        groups = MatrixGroups(tuple(map(COUNT.parse, parts[2].split("+"))), largest, axis)
        if POSITIVE.parse(parts[1]) != len(groups.sizes):
            raise InputError(f"{parts[1]} groups, but {len(groups.sizes)} sizes")
        if 0 < groups.largest < max(groups.sizes):
            unit = "terms" if axis else "rows"
            raise InputError(f"a group has {max(groups.sizes)} {unit}, over {groups.largest}")
        return groups

    def format(self, value: MatrixGroups | None) -> str:
        if value is None:
            return ""
        largest = f":{value.largest}" if value.largest else ""
        return f"{value.axis}:{len(value.sizes)}:{'+'.join(map(str, value.sizes))}{largest}"


class _RuntimeMasks(Each[int]):
    def parse(self, text: str) -> tuple[int, ...]:
        return super().parse(text if ":" in text else f"{text}:0")


ENCODING = Option(
    "encoding", Encodings(), "", "A sparse operand and its share of zeros.", clears="grouped"
)
GROUPED = Option(
    "grouped",
    Grouping(),
    "",
    "Groups of M, for MxK:GxKxN, or with 1 of K, for MxK:KxN.",
    clears="encoding",
)
RUNTIME_MASKS = Option(
    "runtime_dims_masks",
    _RuntimeMasks(MASK, ("SRC", "WEI")),
    "0:0",
    "A bit for each dimension that the library learns only at execution.",
)


@dataclass(frozen=True, eq=False)
class _RuntimeDimension(OlderOption[bool]):
    """An older option that adds one dimension's bits, which depend on the rank, to the masks."""

    def restate(self, value: bool, values: OptionValues, shape: Any) -> None:
        rank = len(shape[0])
        row, column = 1 << rank - 2, 1 << rank - 1
        bits = {"mb": (row - 1, row - 1), "m": (row, 0), "n": (0, column), "k": (column, row)}
        src, wei = bits[self.name.removeprefix("runtime_")]
        old_src, old_wei = values[RUNTIME_MASKS]
        values[RUNTIME_MASKS] = old_src | src, old_wei | wei


RUNTIME_DIMENSIONS = tuple(
    _RuntimeDimension(f"runtime_{name}", BOOLEAN, "false", f"Older: {what} is a runtime dimension.")
    for name, what in {"mb": "each batch", "m": "M", "n": "N", "k": "K"}.items()
)
