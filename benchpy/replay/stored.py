"""A log as a stored run, so that two logs can be compared."""

import re
from collections import defaultdict

from benchpy.model.problem import without_name
from benchpy.model.result import Result
from benchpy.model.status import Status
from benchpy.parsers.results import StoredRun, bare_run, targets_of
from benchpy.replay.workload import Workload

_LAYOUT = re.compile(r" --([swd]?tag|stat_tag|allow-enum-tags-only|attr-scratchpad)=\S+")
_TICK_MS = 1e-3  # a call too short for the library's clock still needs a ratio


def as_stored_run(workload: Workload) -> StoredRun:
    header = workload.log.header
    place = f"log of {header['version']}" if "version" in header else "log", "", None
    stored = StoredRun(bare_run(log=header), warnings=workload.left_out())
    for index, entry in enumerate(workload.entries):
        problem = entry.problem
        result = Result(index, problem.driver, str(problem), *place, Status.UNCHECKED)
        result.impl, result.name = entry.impl, problem.name
        times = {"min": entry.tally.min_ms, "mean": entry.mean_ms}
        result.time_ms = {statistic: max(ms, _TICK_MS) for statistic, ms in times.items()}
        stored.results.append(result)
    stored.run |= {"targets": targets_of(stored.results), "problems": len(stored.results)}
    return stored


def align(before: StoredRun, after: StoredRun) -> None:
    """Gives a problem of `before` the line of the one in `after` that differs only in layouts.

    Libraries choose different layouts for one layer, and logs before 3.2 do not say who chose.
    A reorder is nothing but its layouts.
    """
    lines = [{without_name(r.problem) for r in stored.results} for stored in (before, after)]
    shared = lines[0] & lines[1]
    alike: defaultdict[str, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side, stored in enumerate((before, after)):
        for result in stored.results:
            if (line := without_name(result.problem)) not in shared and result.driver != "reorder":
                alike[_LAYOUT.sub("", line)][side].append(result)
    for old, new in alike.values():
        if len(old) == len(new) == 1:
            old[0].problem = new[0].problem
