"""A robust interval for a ratio of times, from independent samples of its logarithm."""

from collections.abc import Mapping, Sequence
from math import exp, log, pi, sqrt, tan
from statistics import fmean
from typing import NamedTuple

from benchpy.model.outcome import Outcome
from benchpy.model.target import Series

USUAL_TAIL = 0.05  # on either side: a 90% interval
_TRIMMED_SHARE = 0.2  # at either end


class Estimate(NamedTuple):
    ratio: float
    low: float
    high: float
    confidence: float


def speedup_between(base: Outcome, other: Outcome) -> tuple[float, tuple[float, float] | None]:
    """How many times as fast `other` is, with the interval if the two were timed in turns."""
    speedup = base.typical_ms / other.typical_ms
    return speedup, speedup_interval(speedup, base.process_ms or (), other.process_ms or ())


def speedup_interval(
    speedup: float, base_ms: Sequence[float], other_ms: Sequence[float]
) -> tuple[float, float] | None:
    """The interval of a speed-up, from both sides' times in the same few processes."""
    if len(base_ms) != len(other_ms) or len(base_ms) < 2:
        return None
    found = estimate([log(base / other) for base, other in zip(base_ms, other_ms, strict=True)])
    return speedup * (found.low / found.ratio), speedup * (found.high / found.ratio)


def parallel_efficiency(series: Series, times: Mapping[Series, float]) -> float | None:
    """The speed-up over the same series with the fewest threads, divided by the gain in threads."""
    threads = series.threads or 0
    fewer = {
        other.threads: ms
        for other, ms in times.items()
        if other.threads and other.threads < threads and other._replace(threads=threads) == series
    }
    if not (fewer and times[series]):
        return None
    fewest, ms = min(fewer.items())
    return fewest * ms / (threads * times[series])


def estimate(log_ratios: Sequence[float], tail: float = USUAL_TAIL) -> Estimate:
    """The trimmed mean with Tukey and McLaughlin's t interval. Needs two samples or more."""
    ordered, count = sorted(log_ratios), len(log_ratios)
    trimmed = int(count * _TRIMMED_SHARE)
    kept = ordered[trimmed : count - trimmed]
    winsorized = [kept[0]] * trimmed + kept + [kept[-1]] * trimmed
    mean = fmean(winsorized)
    error = sqrt(sum((value - mean) ** 2 for value in winsorized) / len(kept) / (len(kept) - 1))
    # Beyond a factor of e**30 an interval says nothing more, and `exp` would overflow.
    center, reach = fmean(kept), min(-_t_quantile(len(kept) - 1, tail) * error, 30)
    return Estimate(exp(center), exp(center - reach), exp(center + reach), 1 - 2 * tail)


def _t_quantile(freedom: int, share: float) -> float:
    """The quantile of Student's t distribution.

    Up to three processes need only its closed forms, which spares a run scipy's slow import.
    """
    if freedom == 1:
        return -1 / tan(pi * share)
    if freedom == 2:
        return (2 * share - 1) / sqrt(2 * share * (1 - share))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))
