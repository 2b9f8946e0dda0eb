"""Ranks the variants or implementations of one problem on one target."""

from collections.abc import Sequence

from benchpy.analysis.ratios import speedup_interval
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.status import Status

_CLEARLY_FASTER = 1.1


def ranked(candidates: Sequence[Result]) -> list[Result]:
    """Gives a rank to each candidate that passed, or to all that ran if the mode checks none."""
    sound = [result for result in candidates if result.time_ms and _is_sound(result)]
    if len({(result.problem, result.impl, result.cold_cache) for result in sound}) < 2:
        return list(candidates)
    times = sorted({result.time_ms.typical for result in sound if result.time_ms})
    return [
        replace(r, rank=times.index(r.time_ms.typical) + 1) if r.time_ms and _is_sound(r) else r
        for r in candidates
    ]


def _is_sound(result: Result) -> bool:
    is_verified_mode = result.mode is None or result.mode.verifies
    return result.status is (Status.PASSED if is_verified_mode else Status.UNCHECKED)


def lead(other: Result, faster: Result) -> float:
    """How many times as fast `faster` is."""
    assert other.time_ms and faster.time_ms
    return other.time_ms.typical / faster.time_ms.typical


def is_clearly_faster(faster: Result, other: Result) -> bool:
    """By an interval where they were timed in turns. Otherwise their least times must agree."""
    if not (faster.time_ms and other.time_ms) or lead(other, faster) < _CLEARLY_FASTER:
        return False
    sides = other.process_ms or (), faster.process_ms or ()
    if interval := speedup_interval(lead(other, faster), *sides):
        return interval[0] > 1
    return other.time_ms.min / faster.time_ms.min >= _CLEARLY_FASTER
