"""Which versions have which habits, so that drivers and references need not know versions."""

from functools import cache

from benchpy.model.habits import Habit, Habits

_UNTIL = {
    Habit.SCALES_THE_BIAS: (3, 0),
    Habit.SOFTMAX_ROUNDS_TWICE: (3, 5),
    Habit.UNMODELLED_ROUNDING_NOISE: (3, 7),
    Habit.POOLING_IGNORES_ACC_MODE: (3, 8),
}
_SINCE = {Habit.SHARED_RANDOM_WORDS: (3, 11)}


@cache
def habits_of(version: tuple[int, ...]) -> Habits:
    old = {habit for habit, first_without in _UNTIL.items() if version < first_without}
    return frozenset(old | {habit for habit, first in _SINCE.items() if version >= first})
