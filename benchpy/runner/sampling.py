"""How long to sample a problem, and what its samples come to."""

from collections.abc import Callable, Sequence
from statistics import fmean, geometric_mean, median

from benchpy.model.outcome import Timing
from benchpy.model.settings import Mode, Settings

_BATCH_MS = 20
_USUAL_MS = 100
_FAST_MS = 10
_LEAST_RUNS = 5
_TURNS = 4
_STABLE = 0.01  # three batches whose medians agree this well end the sampling early

_MOST_STOLEN = 0.15  # of the time; beyond this a measurement is disturbed
_TRIES = 3
_LONGEST_REPEATED_MS = 1000

# Takes the least milliseconds and the least runs, and gives the nanoseconds of each run.
Sampler = Callable[[float, int], Sequence[int]]


def collect(sample: Sampler, settings: Settings) -> list[int]:
    if settings.mode is Mode.TIME_ONCE:
        return list(sample(0, 1))
    sample(2, 1)  # warm-up
    if settings.fix_times_per_prb:
        return list(sample(0, settings.fix_times_per_prb))
    if limit := _time_limit(settings):
        return list(sample(limit, _LEAST_RUNS))
    times: list[int] = []
    medians: list[float] = []
    while len(times) < _LEAST_RUNS or not (_enough(times, medians) or _is_stable(medians)):
        batch = sample(_BATCH_MS, 1)
        times += batch
        medians.append(median(batch))
    return times


def planned_turns(settings: Settings, processes: int) -> list[list[tuple[float, int]]]:
    """The least milliseconds and runs of each process's batches, for targets that take turns.

    An empty plan leaves them to `interleave`. There are no plans for too few runs to share out.
    """
    batches = processes * _TURNS
    if settings.mode is Mode.TIME_ONCE or 0 < settings.fix_times_per_prb < processes:
        return []
    turns: list[tuple[float, int]] = []
    if total := settings.fix_times_per_prb:
        turns = [(0, len(range(first, total, batches))) for first in range(min(batches, total))]
    elif limit := _time_limit(settings):
        batches = processes * max(2, round(limit / processes / _BATCH_MS))
        turns = [(limit / batches, 1)] * batches
    return [turns[first::processes] for first in range(processes)]


def _time_limit(settings: Settings) -> float:
    """The milliseconds to sample for, or 0 to go on until the times are stable."""
    return settings.max_ms_per_prb or (_FAST_MS if settings.mode is Mode.TIME_BRIEFLY else 0)


def is_disturbed(stolen_share: float) -> bool:
    return stolen_share > _MOST_STOLEN


def most_tries(settings: Settings) -> int:
    """How often to take a measurement that is disturbed. A count of executions stays exact."""
    is_counted = settings.mode is Mode.TIME_ONCE or settings.fix_times_per_prb
    return 1 if is_counted or settings.max_ms_per_prb > _LONGEST_REPEATED_MS else _TRIES


def _enough(times: list[int], medians: list[float]) -> bool:
    return len(medians) * _BATCH_MS >= _USUAL_MS or sum(times) >= _USUAL_MS * 1e6


def _is_stable(medians: list[float]) -> bool:
    return len(medians) >= 3 and max(medians[-3:]) <= min(medians[-3:]) * (1 + _STABLE)


def summarize(times: Sequence[int], call_cost: int) -> Timing:
    """The statistics of some nanoseconds, less the cost of the call."""
    ordered = sorted(times)

    def ms(nanoseconds: float) -> float:
        return max(nanoseconds - call_cost, 1) / 1e6

    return Timing(
        min=ms(ordered[0]),
        median=ms(median(ordered)),
        mean=round(ms(sum(ordered) / len(ordered)), 7),
        max=ms(ordered[-1]),
        spread=(ordered[len(ordered) * 3 // 4] - ordered[len(ordered) // 4]) / 1e6,
    )


def pooled(timings: Sequence[Timing], runs: Sequence[int]) -> Timing:
    """The statistics of one problem over several processes, each with its number of runs.

    The ratio of two geometric means is that of the pairs' ratios, so the medians of problems that
    took turns give their speed-up exactly.
    """
    return Timing(
        min=min(timing.min for timing in timings),
        median=round(geometric_mean(timing.typical for timing in timings), 7),
        mean=round(fmean([timing.mean or timing.min for timing in timings], runs), 7),
        max=max(timing.max or timing.min for timing in timings),
        spread=median(timing.spread or 0 for timing in timings),
    )
