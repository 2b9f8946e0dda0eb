"""--bisect: what a run says about a commit, as an exit status for `git bisect run`.

A wrong "good" or "bad" leads to the wrong commit, while a skip only costs a step. So whatever
leaves a doubt is a skip. A fault that every commit would meet is raised, and stops the bisection.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import click

from benchpy.finished_run import Run
from benchpy.model.comparison import Change, Comparison, Record
from benchpy.model.ending import WrapperFailure
from benchpy.model.errors import InputError, UnusableLibrary
from benchpy.model.records import replace
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo
from benchpy.model.settings import Mode
from benchpy.model.status import SUCCESSES, SkipCause, Status
from benchpy.model.verdict import fails
from benchpy.model.wording import counted, printable

_SKIPPED_ON_EVERY_BUILD = (SkipCause.MEANINGLESS, SkipCause.BEFORE_START, SkipCause.UNUSABLE_GRAPH)
# Whoever gives one of these looks for a crash or a race. But no driver's run judges times.
_MODES_FOR_OTHER_FAULTS = (Mode.RUN, Mode.CREATE, Mode.BITWISE)


class Mark(IntEnum):
    GOOD = 0
    BAD = 1
    SKIP = 125


class Judgement(NamedTuple):
    mark: Mark
    reason: str = ""


def bisection_status(make_run: Callable[[], Run], keywords: Mapping[str, Any]) -> int:
    """Makes the run, and says what git is to take it for. `keywords` are the command's flags."""
    _check_flags(keywords)
    try:
        mark, reason = judge_commit(make_run())
    except UnusableLibrary as error:
        if error.spec == keywords.get("base"):
            raise InputError(f"--base: {error}") from None
        mark, reason = Mark.SKIP, str(error)
    line = f"bisect: {mark.name.lower()}"
    click.echo(f"{line}: {printable(reason)}" if reason else line, err=True)
    return mark.value


def _check_flags(keywords: Mapping[str, Any]) -> None:
    """Refuses what would judge another library than the commit's."""
    if keywords.get("resume"):
        raise InputError("--bisect takes no --resume, whose stored results are of another commit")
    # A default library is the same at every commit, and a second one's failure is no commit's.
    if "new" not in keywords and sum(len(entry.split(",")) for entry in keywords["lib"]) != 1:
        raise InputError("--bisect needs exactly one --lib, which names the commit's build")


def judge_commit(run: Run) -> Judgement:
    """Decides whether a run shows a good commit, a bad one, or one to skip.

    Raises `InputError` if such a run could tell nothing about any commit.
    """
    _check_run(run)
    if faults := _faults_of_build(run):
        return Judgement(Mark.BAD, _first_of(faults))
    if objection := _objection_of_wrapper(run):
        return Judgement(Mark.BAD, str(objection))
    doubts: list[Record]
    if run.info.comparison:
        doubts = [each for each in run.comparisons if _is_undecided(each, run.info)]
    else:
        doubts = [result for result in run if _is_unanswered(result, run.info)]
    if doubts:
        return Judgement(Mark.SKIP, _first_of(doubts))
    if not run.verdict.passed:
        return Judgement(Mark.SKIP, "; ".join(run.verdict.reasons))
    if all(result.status is Status.SKIPPED for result in run):  # the drop-in lets that pass
        return Judgement(Mark.SKIP, "nothing could run")
    if _verifies(run.info) and not any(each.status is Status.PASSED for each in _of_build(run)):
        return Judgement(Mark.SKIP, "nothing was verified")
    return Judgement(Mark.GOOD)


def _check_run(run: Run) -> None:
    if all(result.status is Status.LISTED for result in run):
        raise InputError("--bisect: no problem was given to the library")
    if not run.info.comparison:
        return
    base, new = run.info.libraries
    if base.path == new.path:
        raise InputError(
            f"--bisect: --base and --new are both {base.path}; keep a copy of the good build"
        )
    # An error may not repeat, so it is no sign of a wrong base.
    if not any(each.base_status in (*SUCCESSES, Status.ERROR) for each in run.comparisons):
        raise InputError("--bisect: the base passes none of the problems, so it is no good build")


def _verifies(info: RunInfo) -> bool:
    """Whether the run compares with the reference, which mode B does not."""
    return Mode.VERIFY in info.modes or Mode.VERIFY_AND_TIME in info.modes


def _of_build(run: Run) -> list[Result]:
    """The results of the commit's build, which in a gate is the new side."""
    if not run.info.comparison:
        return run
    return [result for result in run if result.lib == run.info.libraries[1].label]


def _faults_of_build(run: Run) -> list[Record]:
    as_plain_run = replace(run.info, comparison=None)
    failures = [result for result in _of_build(run) if fails(as_plain_run, result)]
    if not run.info.comparison:
        return [result for result in failures if result.status is not Status.ERROR]
    places = {(result.index, result.isa, result.threads, result.variant) for result in failures}
    return [
        each
        for each in run.comparisons
        if each.blocks
        and _blames_new_side(
            each, (each.index, each.isa, each.threads, each.variant) in places, run.info
        )
    ]


def _blames_new_side(failure: Comparison, new_side_fails: bool, info: RunInfo) -> bool:
    if failure.verdict is Change.REGRESSED:
        return True
    if Status.ERROR in (failure.base_status, failure.new_status):
        return False
    # A gate that only times looks for a slowdown, and a build that crashes may or may not have it.
    return new_side_fails and _verifies(info)


def _objection_of_wrapper(run: Run) -> WrapperFailure | None:
    """An exit status by which a tool such as valgrind blames this build, and not the base too."""
    failures = run.ending.wrapper_failures if run.ending else ()
    if run.info.comparison:
        base = run.info.libraries[0]
        if not _verifies(run.info) or any(each.library == base.path for each in failures):
            return None
    return next((each for each in failures if each.status is not None and each.status > 0), None)


def _is_unanswered(result: Result, info: RunInfo) -> bool:
    """Whether the problem may be the failing one, though this run did not show it."""
    if result.expected_failure is not None:
        return False
    if result.status is Status.SKIPPED:
        return result.skip_cause not in _SKIPPED_ON_EVERY_BUILD
    if result.status is Status.UNCHECKED:
        return not (info.settings and info.settings.mode in _MODES_FOR_OTHER_FAULTS)
    return result.status in (Status.UNSUPPORTED, Status.ERROR, Status.LISTED)


def _is_undecided(comparison: Comparison, info: RunInfo) -> bool:
    if comparison.verdict is Change.UNTIMED:
        return info.timed
    return comparison.blocks or comparison.verdict is Change.INCONCLUSIVE


def _first_of(records: list[Record]) -> str:
    first = records[0]
    ending = first.status if isinstance(first, Result) else first.verdict
    others = f" (and {counted(len(records) - 1, 'other')})" if len(records) > 1 else ""
    return f"{ending}: {first.problem}{others}"
