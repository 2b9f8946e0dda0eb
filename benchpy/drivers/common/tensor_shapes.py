"""The families of shapes that are written as dimensions, such as `2x3:3x4`."""

from collections.abc import Iterator
from math import prod
from typing import Any

from benchpy.model.edge_random import EdgeRandom
from benchpy.model.errors import InputError
from benchpy.model.problem import OptionKey, OptionValues
from benchpy.model.shapes import Dims
from benchpy.parsers.descriptors import format_tensors, parse_tensors
from benchpy.parsers.shape_family import S, ShapeFamily, smaller_sizes
from benchpy.parsers.values import DIMS

Tensors = tuple[Dims, ...]
_Place = tuple[int, int]  # a tensor and one of its axes


class _Dimensions(ShapeFamily[S]):
    def tensors(self, shape: Any) -> Tensors:
        return tuple(shape)

    def format(self, shape: S) -> str:
        return format_tensors(self.tensors(shape))

    def columns(self, shape: S) -> dict[str, Any]:
        first, *others = self.tensors(shape)
        columns = {"dims": DIMS.format(first), "elements": prod(first)}
        if others:
            columns["other_dims"] = format_tensors(others)
        return columns

    def rank(self, shape: S) -> int:
        return len(self.tensors(shape)[0])

    def sizes(self, shape: S) -> list[int]:
        return [size for dims in self.tensors(shape) for size in dims]

    def draw_rank(self, rng: EdgeRandom, example: S, least: int = 1) -> int:
        """A rank for a random shape: mostly the example's, which its tags and masks suit."""
        return self.rank(example) if rng.chance(0.5) else rng.randint(least, rng.randint(4, 6))

    def draw(self, rng: EdgeRandom, example: S, values: OptionValues) -> str:
        """One tensor, and any others with 1 on some of its axes."""
        dims = rng.dims(self.draw_rank(rng, example))
        tensors = [dims]
        for _ in self.tensors(example)[1:]:
            kept = rng.choice(({*range(len(dims))}, set(), {1}, {len(dims) - 1}, None, None))
            if kept is None:
                kept = {axis for axis in range(len(dims)) if rng.chance(0.5)}
            tensors.append([size if axis in kept else 1 for axis, size in enumerate(dims)])
        if len(tensors) > 1 and rng.chance(0.1):
            tensors[0] = [size if rng.chance(0.6) else 1 for size in dims]
        return format_tensors(map(tuple, tensors))

    def simpler(self, shape: S) -> Iterator[str]:
        tensors = self.tensors(shape)
        if len(tensors) > 1:
            yield from (format_tensors(_without(tensors, i)) for i in range(len(tensors)))
        for group in _groups_of_equal_sizes(tensors):
            first_tensor, first_axis = group[0]
            for size in smaller_sizes(tensors[first_tensor][first_axis]):
                yield format_tensors(
                    tuple(size if (i, axis) in group else n for axis, n in enumerate(dims))
                    for i, dims in enumerate(tensors)
                )

    def without_an_axis(self, shape: S) -> Iterator[tuple[int, str]]:
        if self.rank(shape) > 1:
            for axis in range(self.rank(shape)):
                yield axis, format_tensors(_without(dims, axis) for dims in self.tensors(shape))


class OneTensor(_Dimensions[Dims]):
    """One shape, which all the primitive's tensors have."""

    def tensors(self, shape: Dims) -> Tensors:
        return (shape,)

    def parse(self, text: str) -> Dims:
        return parse_tensors(text, 1, 1, "2x16x7x7")[0]

    def override(self, shape: Dims, field: str, value: int) -> Dims:
        return (value, *shape[1:])


class Broadcast(_Dimensions[Tensors]):
    """Two tensors. The second may leave out trailing dimensions of size 1."""

    counts: tuple[int, int | None] = (2, 2)  # the least and the most tensors
    example = "8x64x28x28:1x64x1x1"

    def parse(self, text: str) -> Tensors:
        tensors = parse_tensors(text, *self.counts, self.example)
        rank = len(tensors[0])
        if any(len(dims) > rank for dims in tensors):
            raise InputError(f"no tensor may have more dimensions than the first, which has {rank}")
        return tuple(dims + (1,) * (rank - len(dims)) for dims in tensors)


class Joined(Broadcast):
    """Any number of tensors that differ along the axis that an option names."""

    counts = (1, None)
    example = "8x64x28x28:8x32x28x28"

    def __init__(self, axis: OptionKey[int]):
        self._axis = axis

    def draw(self, rng: EdgeRandom, example: Tensors, values: OptionValues) -> str:
        def length() -> int:
            size = rng.size()
            return size if rng.chance(0.97) else 0

        dims, axis = rng.dims(self.draw_rank(rng, example)), values[self._axis]
        count = len(example) if rng.chance(0.6) else rng.small()
        return format_tensors(
            tuple(length() if i == axis else n for i, n in enumerate(dims)) for _ in range(count)
        )


class MatrixProduct(_Dimensions[tuple[Dims, Dims]]):
    """The two operands of a product, `[Bx...]MxK:[Bx...]KxN`."""

    def columns(self, shape: tuple[Dims, Dims]) -> dict[str, Any]:
        src, wei = shape
        batch = prod(b if a == 1 else a for a, b in zip(src[:-2], wei[:-2], strict=False))
        return {"batch": batch, "M": src[-2], "N": wei[-1], "K": src[-1]}

    def draw(self, rng: EdgeRandom, example: tuple[Dims, Dims], values: OptionValues) -> str:
        batch = [rng.small() for _ in range(self.draw_rank(rng, example, 2) - 2)]
        m, k, n = (1 if rng.chance(0.08) else size for size in rng.dims(2) + rng.dims(1))
        left, right = ([1 if rng.chance(p) else size for size in batch] for p in (0.1, 0.3))
        return format_tensors([(*left, m, k), (*right, k, n)])


class TwoMatrices(MatrixProduct):
    """A product without batch dimensions, `MxK:KxN`."""

    def __init__(self, driver: str, example: str):
        self._driver, self._example = driver, example

    def parse(self, text: str) -> tuple[Dims, Dims]:
        a, b = parse_tensors(text, 2, 2, self._example)
        if (len(a), len(b)) != (2, 2):
            raise InputError(f"{self._driver} multiplies two matrices, as in {self._example}")
        if a[1] != b[0]:
            raise InputError(f"A has K={a[1]}, but B has K={b[0]}")
        return a, b


def _without(items: tuple[Any, ...], position: int) -> tuple[Any, ...]:
    return items[:position] + items[position + 1 :]


def _groups_of_equal_sizes(tensors: Tensors) -> list[tuple[_Place, ...]]:
    """The sets of sizes that may have to stay equal, and so must shrink together."""
    places = [(i, axis) for i, dims in enumerate(tensors) for axis in range(len(dims))]
    inner = [(0, len(tensors[0]) - 1), (1, len(tensors[0]) - 2)]  # of a matrix product
    groups = []
    for i, axis in places:
        equal = [(j, other) for j, other in places if tensors[j][other] == tensors[i][axis]]
        groups += [[place for place in equal if place[1] == axis], equal, [(i, axis)]]
        groups += [[place for place in equal if place in inner]]
    return list(filter(None, dict.fromkeys(map(tuple, groups))))
