"""Tells whether a failure is one of the catalogue's known bugs.

A new fault that is taken for a known one may be excused, whereas a known one that is missed costs
only a remark. So a case claims no more than was seen, or than its entry vouches for.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from benchpy.drivers import get_driver
from benchpy.known_bugs.catalogue import FILL, OTHERS, SHAPE, Bug, BugCase, known_bugs
from benchpy.model.fault import Fault, combined, general_kind
from benchpy.model.isas import ISAS, is_x86, isas_under, without_isa
from benchpy.model.outcome import Outcome
from benchpy.model.problem import Problem, without_name
from benchpy.model.records import replace
from benchpy.model.settings import Settings
from benchpy.model.target import Target, version_numbers
from benchpy.parsers.attribute_options import SCRATCHPAD
from benchpy.parsers.options import CTX_EXE, CTX_INIT, Option
from benchpy.parsers.settings import settings_from
from benchpy.parsers.words import BUNDLED_INPUTS


def recognised(
    problem: Problem,
    target: Target,
    settings: Settings,
    outcome: Outcome,
    bugs: Iterable[Bug] | None = None,
) -> Bug | None:
    """The known bug behind an outcome's first fault, if known bugs explain all of its faults.

    Of several, it is the one with this very problem.
    """
    if outcome.fault is None:
        return None
    applying = applying_cases(problem, target, settings, outcome.impl, bugs)
    if _new_further_faults(outcome.fault, applying):
        return None
    first = None
    for bug, case in applying:
        if not any(differences_of_fault(case, outcome.fault)):
            if str(case.problem) == without_name(str(problem)):
                return bug
            first = first or bug
    return first


def with_new_fault_first(
    problem: Problem, target: Target, settings: Settings, outcome: Outcome
) -> Outcome:
    """Puts a new fault before a known one, since shrinking and programs follow the first."""
    fault = outcome.fault
    if fault is None or not fault.also:
        return outcome
    applying = applying_cases(problem, target, settings, outcome.impl)
    is_first_new = all(any(differences_of_fault(case, fault)) for _, case in applying)
    new = [each for each in _new_further_faults(fault, applying) if each.status is fault.status]
    if is_first_new or not new:
        return outcome
    reordered = combined([*new, fault])
    remarks = outcome.reason.removeprefix(str(fault))
    return replace(outcome, fault=reordered, reason=f"{reordered}{remarks}")


def applying_cases(
    problem: Problem,
    target: Target,
    settings: Settings,
    impl: str,
    bugs: Iterable[Bug] | None = None,
) -> list[tuple[Bug, BugCase]]:
    """The cases by which this problem should fail in this implementation, with their bugs."""
    if _is_users_graph(problem):
        return []
    return [
        (bug, case)
        for bug in (known_bugs() if bugs is None else bugs)
        for case in bug.cases
        if case.driver == problem.driver
        and has_impl(case, impl)
        and not any(differences_of_job(case, problem, target, settings))
    ]


def _is_users_graph(problem: Problem) -> bool:
    """Whether the problem is a graph from the user's own file.

    A line does not tell what a graph's file holds, and the cases have only bundled ones.
    """
    return problem.driver == "graph" and not problem.shape.path.is_relative_to(BUNDLED_INPUTS)


def has_impl(case: BugCase, impl: str) -> bool:
    return without_isa(impl) in map(without_isa, _all_of(case.impl))


def _new_further_faults(fault: Fault, applying: list[tuple[Bug, BugCase]]) -> list[Fault]:
    return [
        further
        for further in fault.also
        if not any(_explains_further_fault(case, further) for _, case in applying)
    ]


def _explains_further_fault(case: BugCase, fault: Fault) -> bool:
    for kind, tensors in case.also.items():
        if general_kind(kind) is general_kind(fault.kind) and fault.tensor in _all_of(tensors):
            return True
    if fault.tensor and not case.tensor:  # "any tensor" does not mean all of them
        return False
    return not any(differences_of_fault(case, fault))


def differences_of_fault(case: BugCase, fault: Fault | None) -> Iterator[str]:
    if fault is None or general_kind(fault.kind) not in map(general_kind, case.faults):
        yield "faults"
        return
    for key in ("tensor", "call", "answer"):
        allowed = getattr(case, key)
        if allowed and getattr(fault, key) not in _all_of(allowed):
            yield key


def differences_of_job(
    case: BugCase, problem: Problem, target: Target, settings: Settings
) -> Iterator[str]:
    """The differences that are known before anything runs."""
    if not covers_version(case, target.library.version):
        yield "version"
    if not _has_isa(case, target.isa):
        yield "isa"
    if not _has_threads(case, problem, target):
        yield "threads"
    yield from _differences_of_settings(case, settings)
    yield from differences_of_problem(case, problem)


def covers_version(case: BugCase, version: str) -> bool:
    """Whether the case was seen to fail on this version, or on the nearest seen on both sides.

    A version before the oldest or after the newest is not covered, not even in the same series:
    a patch release may bring a bug as well as end it.
    """
    wanted = version_numbers(version)
    seen = sorted((*case.fails, *case.passes), key=version_numbers)
    older = [each for each in seen if version_numbers(each) <= wanted]
    newer = [each for each in seen if version_numbers(each) >= wanted]
    return bool(older and newer) and older[-1] in case.fails and newer[0] in case.fails


def _has_isa(case: BugCase, isa: str) -> bool:
    """Whether the case covers this ISA.

    A case names an ISA past AVX2 where AVX2 does not show its bug, so it needs that ISA.
    """
    if isa not in ISAS or is_x86(isa) != is_x86(case.isa):
        return False
    if case.isas:
        return re.fullmatch(case.isas, isa) is not None
    return case.isa in (*isas_under("avx2"), *isas_under(isa))


def _has_threads(case: BugCase, problem: Problem, target: Target) -> bool:
    """Whether the case covers the problem's threads.

    A problem may set its own threads, for creation and for execution.
    """
    if any(case.problem[context] for context in (CTX_INIT, CTX_EXE)):
        counts = [target.threads]  # the case's own are compared as options
    else:
        counts = [problem[context] or target.threads for context in (CTX_INIT, CTX_EXE)]
    least, most = case.min_threads or case.threads, case.max_threads or max(counts)
    return all(least <= count <= most for count in counts)


def _differences_of_settings(case: BugCase, settings: Settings) -> Iterator[str]:
    needed = settings_from(case.problem.controls)
    if settings.data or not _is_allowed(settings.fill, needed.fill, case.varies.get(FILL)):
        yield FILL
    if case.only_default_seed and settings.seed != needed.seed:
        yield "seed"
    if not set(needed.check) <= set(settings.check):
        yield "check"
    if settings.nth_impl > 1:  # it is the later of two implementations with one name
        yield "nth-impl"


def differences_of_problem(case: BugCase, problem: Problem) -> Iterator[str]:
    """The options in which a problem lies outside the case, and `shape` if that does."""
    driver, own = get_driver(problem.driver), case.problem
    varies = case.varies
    if "own-scratchpad" not in settings_from(own.controls).check:
        # Verification provides the scratchpad anyway, so the case was seen with the user's too.
        varies = {SCRATCHPAD.name: "user"} | varies
    for option in driver.problem_options:
        pattern = varies.get(option.name, varies.get(OTHERS))
        if not _is_allowed(_text_of(option, problem), _text_of(option, own), pattern):
            yield option.name
    shape, own_shape = (driver.shapes.format(each.shape) for each in (problem, own))
    if not _is_allowed(shape, own_shape, case.varies.get(SHAPE)):
        yield SHAPE


def _text_of(option: Option[Any], problem: Problem) -> str:
    """The option's value as the canonical line has it, or nothing where the line leaves it out."""
    return option.word(problem[option]).partition("=")[2]


def _is_allowed(text: str, own: str, pattern: str | None) -> bool:
    return text == own or (pattern is not None and re.fullmatch(pattern, text) is not None)


def _all_of(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value
