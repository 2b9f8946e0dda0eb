"""Gives the results of several runs one numbering, so that each problem has one row."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby

from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.target import Series
from benchpy.store.codec import StoredRun


def lined_up(runs: Sequence[StoredRun]) -> list[Result]:
    """A row is a problem's n-th occurrence in each series. Its rivals follow it."""
    # The shards of a run share their indices.
    problems = [
        (stored.info.fingerprint if stored.info.shard else position, list(results))
        for position, stored in enumerate(runs)
        for _, results in groupby(stored.results, lambda result: result.index)
    ]
    problems.sort(key=lambda pair: pair[1][0].index)
    rows = _rows([results for _, results in problems])
    row_at = {
        (run, results[0].index): row for (run, results), row in zip(problems, rows, strict=True)
    }
    firsts: dict[int, int] = {}  # for each row, that of the first of its rivals
    for (run, results), row in zip(problems, rows, strict=True):
        default = results[0].default_index
        firsts.setdefault(row, row if default is None else row_at.get((run, default), row))
    order = sorted(firsts, key=lambda row: (firsts[row], row))
    indices = {row: index for index, row in enumerate(order)}
    numbered = []
    for (_, results), row in zip(problems, rows, strict=True):
        default = None if results[0].default_index is None else indices[firsts[row]]
        numbered += [replace(each, index=indices[row], default_index=default) for each in results]
    return sorted(numbered, key=lambda result: result.index)


def _rows(problems: Sequence[Sequence[Result]]) -> list[int]:
    """Variants change a problem's line, so one line in common is enough."""
    known: dict[Hashable, int] = {}
    seen = Counter[Hashable]()
    taken = defaultdict[int, set[Series]](set)
    rows = []
    for number, results in enumerate(problems):
        keys = []
        for result in results:
            # Over time a layer's count may change, and its line in a log.
            line = without_name(result.problem) if result.started else result.problem
            seen[line, result.series] += 1
            keys.append((line, seen[line, result.series]))
        series = {result.series for result in results}
        fitting = (known[key] for key in keys if key in known and not series & taken[known[key]])
        row = next(fitting, number)
        taken[row] |= series
        known |= dict.fromkeys(keys, row)
        rows.append(row)
    return rows
