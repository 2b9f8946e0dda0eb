"""Which versions have which habits, so that drivers and references need not know versions."""

from functools import cache

from benchpy.model.habits import Habit, Habits

_ALWAYS, _NEVER = (0,), (99,)
# The first version with each habit, and the first without it.
_VERSIONS: dict[Habit, tuple[tuple[int, ...], tuple[int, ...]]] = {
    Habit.SCALES_THE_BIAS: (_ALWAYS, (3, 0)),
    Habit.SOFTMAX_ROUNDS_TWICE: (_ALWAYS, (3, 5)),
    Habit.UNMODELLED_ROUNDING_NOISE: (_ALWAYS, (3, 7)),
    Habit.POOLING_IGNORES_ACC_MODE: (_ALWAYS, (3, 8)),
    Habit.PORTABLE_INT8_SCALES_TERMS: ((3, 6), (3, 10)),
    Habit.SHARED_RANDOM_WORDS: ((3, 11), _NEVER),
}


@cache
def habits_of(version: tuple[int, ...]) -> Habits:
    return frozenset(habit for habit, (first, last) in _VERSIONS.items() if first <= version < last)
