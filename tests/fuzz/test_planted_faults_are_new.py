"""A planted fault is never taken for a known bug.

The faulty library forwards to the real one, so its version and implementations are the real ones,
and only the conditions of the catalogue's cases tell the two kinds of failure apart.
"""

from itertools import islice

import pytest

from benchpy import Fault, FaultKind, Session
from benchpy.drivers import driver_summaries, get_driver
from benchpy.fuzz.simpler import simpler
from benchpy.known_bugs.catalogue import known_bugs
from benchpy.known_bugs.recognition import differences_of_problem
from benchpy.parsers.batch import Batch
from tests.verify.conftest import faulty  # noqa: F401 (a fixture)

# Each with the kind of fault that it most often gives.
PLANTED = {
    "wrong": "wrong_result",
    "unwritten": "unwritten",
    "dirty_padding": "dirty_padding",
    "swaps_gradients": "wrong_result",
    "refuses": "refused",
}
CASES = [case for bug in known_bugs() for case in bug.cases if "3.13.4" in case.fails]


def run_with(library, fault, problems):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULT", fault)
        with Session(library, "avx2", 1, jobs=1) as session:
            return session.run(problems, mode="C", allow_known_bugs=True)


def is_mild(case):
    return all(Fault(kind).status == "failed" for kind in case.faults)


def cases_with(problem):
    own = (case for case in CASES if case.driver == problem.driver)
    return [case for case in own if not any(differences_of_problem(case, problem))]


@pytest.fixture(scope="module")
def sound(faulty):  # noqa: F811
    """Problems that pass: from the smoke sets, of other ISAs' cases, and one step from a case."""
    smoke = [p for name in driver_summaries() for p in Batch(get_driver(name), ["--batch=smoke"])]
    problems = [*smoke[::80], *filter(cases_with, smoke)]
    for case in CASES:
        if is_mild(case) and "dt=" not in case.line:  # the wrapper reads four bytes of any dst
            problems += [case.problem, *islice(simpler(case.problem), 2)]
    # A crash costs two processes.
    problems = [p for p in dict.fromkeys(problems) if all(map(is_mild, cases_with(p)))]
    run = run_with(faulty, "none", problems)
    return [problem for problem, r in zip(problems, run, strict=True) if r.status == "passed"]


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_on_a_sound_problem_is_new(faulty, sound, fault):  # noqa: F811
    run = run_with(faulty, fault, sound)
    assert any(result.fault.kind == PLANTED[fault] for result in run.failures)
    assert [(result.problem, result.known_bug) for result in run if result.known_bug] == []
    assert len(run.failures) >= 5


def test_a_crash_one_step_from_a_known_crash_is_new(faulty):  # noqa: F811
    crashes = [c for c in CASES if c.isa == "avx2" and c.faults == (FaultKind.CRASH,) and c.impl]
    problems = [next(simpler(case.problem), case.problem) for case in crashes[::12]]
    before = run_with(faulty, "none", problems)
    sound = [problem for problem, r in zip(problems, before, strict=True) if r.status == "passed"]
    run = run_with(faulty, "reads_after", sound[:2])
    assert any(result.status == "crashed" for result in run)
    assert not any(result.known_bug for result in run)


def test_another_fault_on_a_known_bugs_own_problem_is_new(faulty):  # noqa: F811
    """That these are recognised without the fault shows that the wrapper alone changes nothing."""
    wrong = [c for c in CASES if c.isa == "avx2" and c.faults == (FaultKind.WRONG_RESULT,)]
    problems = [c.problem for c in wrong if c.threads == 1 and "dt=" not in c.line]
    assert run_with(faulty, "none", problems).verdict.passed
    run = run_with(faulty, "writes_before", problems)
    planted = [result for result in run if result.fault.kind == "write_before_start"]
    assert len(planted) > 10 and not any(result.known_bug for result in planted)
