"""The bundled catalogue is well formed and true, and the batch files follow from it."""

from collections import defaultdict

import pytest

from benchmarks.catalogue_checks import read_catalogue
from benchmarks.known_bugs_batches import batch_texts
from benchpy import FaultKind, Session
from benchpy.drivers import driver_summaries, get_driver
from benchpy.known_bugs.catalogue import CATALOGUE, known_bugs
from benchpy.parsers.batch import Batch
from benchpy.parsers.settings import settings_from
from tests.support import ROOT, usable_isas

RELEASED = driver_summaries().keys() - {"mlp", "shuffle", "sum", "zeropad"}
# Every CPU of the tests has these, so their cases were observed as the tests run them.
COMMON_ISAS = ("sse41", "avx", "avx2")
DEADLY = {FaultKind.CRASH, FaultKind.EXCEPTION, FaultKind.REFUSED}
UNSTEADY = {FaultKind.NOT_REPEATABLE, FaultKind.DAMAGED_HEAP, FaultKind.TIMEOUT}
DEADLY_CASES = 3  # each takes two new processes


@pytest.fixture(scope="module")
def on_avx2():
    with Session("3.13", "avx2", 2, jobs=1) as session:
        yield session


def test_every_entry_is_well_formed():
    bugs = read_catalogue(sorted(CATALOGUE.glob("*.toml")))
    assert len({bug.id for bug in bugs}) == len(bugs) > 50
    assert [bug.id for bug in bugs if bug.ordinary and not bug.source] == []


def test_the_batch_files_are_those_that_the_catalogue_gives():
    files = {path: path.read_text() for path in ROOT.glob("inputs/*/known_bugs")}
    assert files == batch_texts(), "run benchmarks/known_bugs_batches.py"
    assert {path.parent.name for path in files} >= RELEASED


@pytest.mark.parametrize("driver", sorted(RELEASED))
def test_a_batch_file_has_each_case_with_its_settings(driver):
    def described(problems):
        return {(str(each), settings_from(each.controls)) for each in problems}

    cases = [case.problem for bug in known_bugs() for case in bug.cases if case.driver == driver]
    assert described(Batch(get_driver(driver), ["--batch=known_bugs"])) == described(cases)


def is_repeatable(case):
    """A race, or a fault that varies, may go another way on another machine."""
    kinds = set(case.faults) - {FaultKind.NAN}
    return case.threads == 1 and len(kinds) <= 1 and not kinds & UNSTEADY


@pytest.mark.parametrize(("lib", "version"), [("3.13", "3.13.4"), ("bundled", "3.2.0")])
def test_cases_fail_and_are_recognised(lib, version):
    """benchmarks/known_bugs.py runs the rest: newer ISAs, races and most crashes."""
    cases = [
        (bug, case)
        for bug in known_bugs()
        for case in bug.cases
        if version in case.fails and case.isa in COMMON_ISAS and is_repeatable(case)
    ]
    deadly = [pair for pair in cases if DEADLY & set(pair[1].faults)]
    left_out = [pair for pair in deadly if pair not in deadly[:: len(deadly) // DEADLY_CASES + 1]]
    by_isa = defaultdict(list)
    for bug, case in cases:
        if (bug, case) not in left_out and case.isa in usable_isas(lib):
            by_isa[case.isa].append((bug.id, case.problem))
    assert sum(map(len, by_isa.values())) > 20
    with Session(lib, threads=1, jobs=1) as session:
        for isa, expected in by_isa.items():
            run = session.run([problem for _, problem in expected], isa=isa, mode="C")
            found = [(result.known_bug, result.problem) for result in run]
            assert found == [(bug_id, str(problem)) for bug_id, problem in expected]


@pytest.mark.parametrize(
    ("bug", "line"),
    [
        ("lnorm-rms-backward", "--lnorm --dir=BWD_DW --flags=M --inplace=true 3x2x5x70"),
        ("lnorm-rms-backward", "--lnorm --dir=BWD_DW --tag=axb --stat_tag=abx --flags=CM 3x2x5x70"),
        ("lnorm-rms-backward", "--lnorm --dir=BWD_D --tag=axb --stat_tag=undef --flags=M 9x70"),
        (
            "lnorm-operand-unit-axis",
            "--lnorm --dt=u8:f32 --tag=axb --flags=CH --attr-post-ops=mul:f32:per_oc 5x1x70",
        ),
        (
            "post-op-select-negative-condition",
            "--matmul --stag=ab --wtag=ab --dtag=ab --attr-post-ops=select:s8.per_tensor 9x7:7x11",
        ),
        ("matmul-sparse-f16-sum", "--matmul --dt=f16 --dtag=ab --encoding=:coo+0.8: 9x400:400x40"),
        (
            "rnn-augru-backward",
            "--rnn --prop=BWD_DW --alg=LBR_AUGRU --tag=abc:any:bac --flags=O t3mb5sic9",
        ),
        (
            "rnn-s8-lstm-without-amx",
            "--rnn --cfg=f32s8f32s8 --alg=VANILLA_LSTM --direction=sum l2t2mb3sic24",
        ),
        (
            "binary-blocked-per-width-post-op",
            "--binary --stag=aBx8b:any --attr-post-ops=mul:f32:8 1x8x3x3:1x8x3x3",
        ),
    ],
)
def test_a_bug_is_recognised_beyond_its_own_problem(on_avx2, bug, line):
    assert on_avx2.run(line, mode="C")[0].known_bug == bug
