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
        """Each shard gets one of every `of` problems, in an order that no sweep keeps in step."""
        return self.of == 1 or self._place(index // self.of) == index % self.of

    def size(self, total: int) -> int:
        rounds, rest = divmod(total, self.of)
        return rounds + (self._place(rounds) < rest)

    def _place(self, block: int) -> int:
        return (self.number + xxh32_intdigest(str(block).encode())) % self.of
