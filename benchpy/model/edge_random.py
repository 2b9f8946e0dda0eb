"""Random sizes that favour the edges of vectorized kernels."""

from collections.abc import Mapping
from random import Random
from typing import TypeVar

T = TypeVar("T")
_VECTOR_WIDTHS = (4, 8, 8, 16, 16, 16, 32, 64)


class EdgeRandom(Random):
    """A random number generator that also draws the sizes of tensors."""

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def small(self) -> int:
        return self.choice((1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7))

    def near_vectors(self) -> int:
        """A few whole vectors, or a tail of one element more or less."""
        whole = self.choice(_VECTOR_WIDTHS) * self.choice((1, 1, 1, 2, 3, 4))
        return whole + self.choice((-1, 0, 0, 1))

    def size(self) -> int:
        match self.weighted({"small": 30, "vectors": 45, "any": 18, "long": 7}):
            case "small":
                return self.small()
            case "vectors":
                return self.near_vectors()
            case "any":
                return self.randint(1, 100)
        power_of_two = self.choice((256, 512, 1024, 2048, 4096))
        return power_of_two + self.choice((-1, 0, 0, 1, -self.size() % 200))

    def extent(self) -> int:
        """A spatial size, or a batch."""
        if self.chance(0.25):
            return self.size()
        return self.choice((self.small(), self.randint(1, 14)))

    def dims(self, rank: int) -> list[int]:
        """Sizes for a tensor, of which about two are long. Once in a while the tensor is empty."""
        dims = [self.size() if self.chance(2 / rank) else self.small() for _ in range(rank)]
        if self.chance(0.004):
            dims[self.randrange(rank)] = 0
        return dims
