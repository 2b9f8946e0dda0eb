"""Times several sides of one problem in short turns, so that all meet the same disturbances."""

from collections.abc import Hashable, Sequence
from math import log
from random import Random
from statistics import median, median_low
from typing import NamedTuple

from benchpy.runner.sampling import Sampler

Batches = list[Sequence[int]]  # a side's nanoseconds, turn by turn

_BATCH_MS = 1
_CALM = 1.1  # a batch within this factor of its side's usual best was not disturbed
_NEGLIGIBLE_LOSS = 0.05  # of a batch, to other work
FAR_BEHIND = 10  # times as slow as a rival


class _Amount(NamedTuple):
    runs: int  # in a batch, at least
    least_calm_turns: int
    most_turns: int


def _amount_for(ms: float) -> _Amount:
    """How much to sample a kernel that takes this long.

    A batch's first run finds the other side's data in the caches, which short kernels feel.
    """
    if ms < 0.5:
        return _Amount(runs=3, least_calm_turns=4, most_turns=12)
    if ms < 3:
        return _Amount(runs=2, least_calm_turns=4, most_turns=12)
    if ms < 30:
        return _Amount(runs=1, least_calm_turns=3, most_turns=8)
    return _Amount(runs=1, least_calm_turns=2, most_turns=4)


def interleave(
    samplers: Sequence[Sampler],
    rng: Random,
    turns: Sequence[tuple[float, int]] = (),
    contests: Sequence[Hashable] = (),
) -> list[Batches]:
    """Samples the sides in turns. In each turn every side runs one batch, in random order.

    `turns` gives the least milliseconds and runs of each. Without them, turns go on until enough
    were undisturbed, and a side that is `far_behind` gets only one.
    """
    sides: list[Batches] = [[] for _ in samplers]
    running = list(range(len(samplers)))

    def order() -> list[int]:
        return rng.sample(running, len(running))

    def take_turn(ms: float, runs: int) -> None:
        for side in order():
            sides[side].append(samplers[side](ms, runs))

    warm_ups = {side: min(samplers[side](_BATCH_MS, 1)) for side in order()}
    warm_up_ms = min(warm_ups.values()) / 1e6
    for ms, runs in turns:
        take_turn(ms, runs)
    if turns:
        return sides
    runs, least, most = _amount_for(warm_up_ms)
    suspects = far_behind([warm_ups[side] for side in running], contests)
    for side in order():
        sides[side].append(samplers[side](_BATCH_MS, 1 if side in suspects else runs))
    behind = far_behind([min(warm_ups[side], *sides[side][0]) for side in running], contests)
    running = [side for side in running if side not in behind]
    for _ in range(most - 1):
        take_turn(_BATCH_MS, runs)
        if all(len(_calm_turns(sides[running[0]], sides[side])) >= least for side in running):
            break
    return sides


def far_behind(least_times: Sequence[int], contests: Sequence[Hashable]) -> set[int]:
    """The sides that have clearly lost to another with the same entry in `contests`."""
    best: dict[Hashable, int] = {}
    for contest, time in zip(contests, least_times, strict=False):
        best[contest] = min(time, best.get(contest, time))
    return {
        side
        for side, contest in enumerate(contests)
        if least_times[side] > FAR_BEHIND * best[contest]
    }


def log_ratio(base: Batches, other: Batches, call_cost: int = 0) -> float:
    """The logarithm of `other`'s time over `base`'s.

    It is the median over the turns in which neither was disturbed.
    """
    turns = _calm_turns(base, other) or [(usual_best(base), usual_best(other))]
    return median(log(max(b - call_cost, 1) / max(a - call_cost, 1)) for a, b in turns)


def usual_best(batches: Batches) -> int:
    """The second best batch: disturbances add time, but the very best may be a fluke."""
    typical = sorted(map(median_low, batches))
    return typical[1] if len(typical) > 2 else typical[0]


def undisturbed_mean(batches: Batches, stolen: Sequence[float]) -> float:
    """The mean time of a call, given the share of each batch that other work took.

    Only that share can tell the library's own slow calls from a neighbour's. Taking it off a time
    is rough, so that is done only where no batch was spared.
    """
    kept = list(zip(batches, stolen, strict=True))
    kept = [(batch, 0) for batch, share in kept if share <= _NEGLIGIBLE_LOSS] or kept
    own_ns = sum(sum(batch) * max(1 - share, _NEGLIGIBLE_LOSS) for batch, share in kept)
    return own_ns / sum(len(batch) for batch, _ in kept)


def _calm_turns(base: Batches, other: Batches) -> list[tuple[int, int]]:
    best_a, best_b = usual_best(base), usual_best(other)
    return [
        (a, b)
        for a, b in zip(map(median_low, base), map(median_low, other), strict=True)
        if best_a / _CALM <= a <= best_a * _CALM and best_b / _CALM <= b <= best_b * _CALM
    ]
