"""What a driver declares about its shapes: their text, their fields, and how to fuzz them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from benchpy.model.edge_random import EdgeRandom
from benchpy.model.problem import OptionValues

S = TypeVar("S")  # a NamedTuple or another hashable value


class ShapeFamily(ABC, Generic[S]):
    @abstractmethod
    def parse(self, text: str) -> S:
        """The shape of a descriptor without a name. Raises `InputError`."""

    @abstractmethod
    def format(self, shape: S) -> str:
        """The canonical text of `shape`."""

    @abstractmethod
    def columns(self, shape: S) -> dict[str, Any]:
        """The shape's fields, as CSV and `rows()` give them."""

    @abstractmethod
    def rank(self, shape: S) -> int:
        """The number of dimensions of the source."""

    @abstractmethod
    def sizes(self, shape: S) -> list[int]:
        """All the whole numbers that make up the shape. Shrinking lowers their sum."""

    @abstractmethod
    def draw(self, rng: EdgeRandom, example: S, values: OptionValues) -> str:
        """A random descriptor, mostly of a kind that suits the example's option `values`."""

    @abstractmethod
    def simpler(self, shape: S) -> Iterator[str]:
        """Descriptors that are one step simpler, the boldest first. Some may not be valid."""

    def without_an_axis(self, shape: S) -> Iterator[tuple[int, str]]:
        """Each axis that tags and strides could lose too, and the descriptor without it."""
        yield from ()

    def override(self, shape: S, field: str, value: int) -> S:
        """A copy of `shape` with the field that an option of `Scope.SHAPE` sets, such as --mb."""
        named_tuple: Any = shape
        changed: S = named_tuple._replace(**{field: value})
        return changed

    def modernize(self, descriptor: str) -> str:
        """Today's spelling of a descriptor, with its name, that an older benchdnn wrote."""
        return descriptor


def smaller_sizes(size: int, least: int = 1) -> list[int]:
    """Sizes to try in place of `size`, from the least up.

    Steps of whole vectors keep the tail, which is often what matters.
    """
    tails = (size % width + extra for width in (16, 64) for extra in (0, width))
    steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
    sizes = {least, 1, 2, 3, 4, 8, 16, 32, size // 2, size - 16, size - 1, *tails, *steps}
    return sorted(n for n in sizes if least <= n < size)
