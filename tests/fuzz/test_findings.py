"""The shrinker and the grouping, on failures whose conditions are known."""

from benchpy.drivers import parse_problem
from benchpy.fuzz.findings import Symptom, distinct, shrink
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.settings import Settings
from benchpy.model.status import Status
from benchpy.model.target import LibraryInfo, Target
from benchpy.runner.jobs import Job

TARGET = Target(LibraryInfo("3", "lib.so", "3", "OpenMP", "", "", "lib.so"), "avx2", 7)
WRONG = Fault(FaultKind.WRONG_RESULT, "dst")
LARGE_CONV = (
    "--conv --dt=u8:s8:u8 --stag=axb --attr-scales=wei:per_oc "
    "--attr-post-ops=sum:2+tanh+add:s8:per_oc g3mb5ic51ih13iw20oc99kh3kw5sh2sw1ph1pw2"
)


def library(fault_of):
    def run(job):
        outcome, fault = Outcome(Status.PASSED, impl="jit:avx2"), fault_of(job)
        return job.result(outcome.failed_with(fault) if fault else outcome)

    return run


def shrunk(line, fault_of, seconds=600):
    job, run = Job(0, parse_problem(line), TARGET, Settings()), library(fault_of)
    return shrink(job, run(job), run, run, seconds)


def test_only_what_the_failure_needs_is_left():
    def fault_of(job):
        shape = job.problem.shape
        tail = shape.oc > 16 and shape.oc % 16
        return tail and "tanh" in str(job.problem) and job.target.threads > 1 and WRONG

    finding = shrunk(LARGE_CONV, fault_of)
    assert finding.result.problem == "--conv --attr-post-ops=tanh mb1ic1iw1oc17ow1kw1pw0"
    assert finding.job.target.threads == 2
    assert finding.minimal


def test_shrinking_does_not_slip_into_another_fault():
    def fault_of(job):
        depth = job.problem.shape[0][-1]
        if depth >= 37:
            return Fault(FaultKind.WRONG_RESULT, "dst", wrong=depth)
        return Fault(FaultKind.WRITE_BEFORE_START, "dst")

    assert shrunk("--matmul 3x9x100:1x100x8", fault_of).job.problem.descriptor == "1x37:37x1"


def test_a_failure_that_does_not_repeat_is_kept_and_marked():
    answers = iter([WRONG])
    finding = shrunk(LARGE_CONV, lambda _: next(answers, None))
    assert not finding.repeats
    assert finding.result.status == "failed"


def test_out_of_time_is_not_called_minimal():
    assert not shrunk(LARGE_CONV, lambda _: WRONG, seconds=0).minimal


def groups(chains, fault_of):
    run = library(fault_of)
    problems = [parse_problem(f"--matmul --attr-post-ops={chain} 4x5:5x6") for chain in chains]
    jobs = [Job(i, problem, TARGET, Settings()) for i, problem in enumerate(problems)]
    found = distinct([(job, run(job)) for job in jobs], lambda *f: shrink(*f, run, run, 600))
    return [(finding.result.problem, finding.count) for finding in found]


def test_one_symptom_with_two_causes_makes_two_groups():
    def fault_of(job):
        return any(op in str(job.problem) for op in ("tanh", "sum")) and WRONG

    assert groups(("tanh+relu", "abs+sum", "exp+tanh+abs"), fault_of) == [
        ("--matmul --attr-post-ops=tanh 1x1:1x1", 2),
        ("--matmul --attr-post-ops=sum 1x1:1x1", 1),
    ]


def test_arithmetic_post_ops_make_one_group():
    chains = ("add:f32:per_oc", "mul:s8:per_oc", "relu+max:f32:per_oc")
    found = groups(chains, lambda job: "per_oc" in str(job.problem) and WRONG)
    assert [count for _, count in found] == [3]


def test_a_symptom_is_the_same_on_each_isa():
    job = Job(0, parse_problem(LARGE_CONV), TARGET, Settings())
    kernels = ("jit:sse41", "jit:avx512_core", "jit:asimd", "jit:sve", "jit:sve_256")
    outcomes = (Outcome(Status.PASSED, impl=kernel).failed_with(WRONG) for kernel in kernels)
    assert len({Symptom.of(job.result(outcome)) for outcome in outcomes}) == 1
