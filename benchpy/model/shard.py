"""One of the equal parts of a run."""

from typing import Annotated, NamedTuple

from msgspec import Meta
from xxhash import xxh32_intdigest


class Shard(NamedTuple):
    number: Annotated[int, Meta(ge=1)] = 1
    of: Annotated[int, Meta(ge=1)] = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def has(self, index: int) -> bool:
        """Whether the problem at `index` belongs to this shard.

        Each shard gets one of every `of` problems. Which one varies from block to block, so that no
        shard gets the same value of a sweep each time.
        """
        return self.of == 1 or self._place(index // self.of) == index % self.of

    def size(self, total: int) -> int:
        rounds, rest = divmod(total, self.of)
        return rounds + 1 if self._place(rounds) < rest else rounds

    def _place(self, block: int) -> int:
        return (self.number + xxh32_intdigest(str(block).encode())) % self.of
