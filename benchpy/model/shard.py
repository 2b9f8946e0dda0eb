"""One of the equal parts of a run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from xxhash import xxh32_intdigest


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    def has(self, index: int) -> bool:
        """Each shard gets one of every `of` problems, in an order that no sweep keeps in step."""
        return self.of == 1 or self._place(index // self.of) == index % self.of

    def size(self, total: int) -> int:
        rounds, rest = divmod(total, self.of)
        return rounds + (self._place(rounds) < rest)

    def _place(self, block: int) -> int:
        return (self.number + xxh32_intdigest(str(block).encode())) % self.of


def shard_identity(run: Mapping[str, Any]) -> tuple[str, int, int] | None:
    """The run that a run record is a shard of, and which one of how many."""
    if "shard" not in run:
        return None
    builds = [library.get("content_hash") for library in run["libraries"]]
    number, of = run["shard"]
    return str((run.get("fingerprint"), builds, run.get("settings"), run.get("named"))), number, of


def shard_faults(runs: Iterable[Mapping[str, Any]]) -> list[str]:
    """What keeps the run records of shards from making up whole runs."""
    wholes: dict[tuple[str, int], Counter[int]] = {}
    for whole, number, of in filter(None, map(shard_identity, runs)):
        wholes.setdefault((whole, of), Counter())[number] += 1
    faults = []
    for (_, of), seen in wholes.items():
        if absent := of - len(seen):
            first = [n for n in range(1, min(of, len(seen) + 20) + 1) if n not in seen]
            listed = ", ".join(f"{n}/{of}" for n in first) + ", ..." * (absent > len(first))
            faults.append(f"missing shards: {listed}")
        if doubled := [f"{number}/{of}" for number, times in sorted(seen.items()) if times > 1]:
            faults.append(f"doubled shards: {', '.join(doubled)}")
    if faults and len(wholes) > 1:
        faults.append("the shards come from different commands or libraries")
    return faults
