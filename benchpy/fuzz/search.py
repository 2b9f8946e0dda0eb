"""Spreads drawn problems over ISAs and thread counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from benchpy.model.edge_random import EdgeRandom
from benchpy.model.target import Target

ROUND = 128  # problems on one target: enough to pay for starting its workers
THREADS = (2, 1, 3, 4, 7)
MANY_THREADS = (32, 56, 64, 128)  # as on a server; here they are slow, so one round in eight


def rotation(
    targets: Sequence[Target], threads: Sequence[int], seed: int, many_threads: Sequence[int] = ()
) -> Iterator[Target]:
    """A target for each round. Every other one has its library's newest ISA, as most users do."""
    rng = EdgeRandom(f"targets {seed}")
    newest = list({target.library: target for target in targets}.values())
    older = [target for target in targets if target not in newest] or newest
    rng.shuffle(older)
    for turn in count():
        group = older if turn % 2 else newest
        target = group[turn // 2 % len(group)]
        # Only OpenMP builds take their thread count from the environment.
        if threads and target.library.runtime == "OpenMP":
            target = replace(target, threads=rng.choice(threads))
            if many_threads and turn % 16 in (4, 11):
                target = replace(target, threads=rng.choice(many_threads))
        yield target
