"""A verbose log as a stored run, so that it can be reported and compared."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from benchpy.drivers import get_driver, parse_problem
from benchpy.model.problem import without_name
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo, targets_of
from benchpy.parsers.attribute_options import SCRATCHPAD
from benchpy.parsers.options import ENUM_TAGS_ONLY
from benchpy.parsers.values import TAG
from benchpy.replay.breakdown import breakdown
from benchpy.replay.workload import Workload
from benchpy.store.stored_run import StoredRun, entries_of


def as_stored_run(workload: Workload) -> StoredRun:
    header = workload.log.header
    results = [
        Result(
            index=index,
            driver=entry.problem.driver,
            problem=str(entry.problem),
            name=entry.problem.name,
            lib=f"log of {header['version']}" if "version" in header else "log",
            isa="",
            threads=None,
            impl=entry.impl,
            time_ms=entry.logged.timing,
        )
        for index, entry in enumerate(workload.entries)
    ]
    info = RunInfo(
        log=header,
        targets=targets_of(results),
        problems=len(results),
        opening=breakdown(workload),
        gaps=workload.gaps("the log"),
        omissions=workload.omissions("the log"),
    )
    return StoredRun(workload.name, info, entries_of(results), warnings=workload.warnings())


def aligned(before: Sequence[Result], after: Sequence[Result]) -> list[Result]:
    """`before`, with the lines of the problems in `after` that differ only in layouts.

    Libraries choose different layouts for one layer, and logs before 3.2 do not say who chose.
    A reorder is nothing but its layouts.
    """
    lines = [{without_name(result.problem) for result in side} for side in (before, after)]
    shared = lines[0] & lines[1]
    alike: defaultdict[Hashable, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side, results in enumerate((before, after)):
        for result in results:
            if without_name(result.problem) not in shared and result.driver != "reorder":
                alike[_apart_from_layouts(result.problem)][side].append(result)
    partners = {
        old[0].index: new[0].problem for old, new in alike.values() if len(old) == len(new) == 1
    }
    return [replace(r, problem=partners.get(r.index, r.problem)) for r in before]


def _apart_from_layouts(line: str) -> Hashable:
    problem = parse_problem(line)
    values = tuple(
        problem[option]
        for option in get_driver(problem.driver).problem_options
        if option.item_kind is not TAG and option not in (ENUM_TAGS_ONLY, SCRATCHPAD)
    )
    return problem.driver, values, problem.shape
