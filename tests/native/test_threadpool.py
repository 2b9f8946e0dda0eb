"""conda-forge's threadpool build, on benchpy's own pool."""

import re

import pytest

from benchpy import Session
from benchpy.analysis.changes import compare_stored
from benchpy.libraries.discovery import find_library, known_libraries
from benchpy.model.outcome import Timing
from benchpy.model.result import Result
from benchpy.model.status import Status
from tests.support import benchpy, recorded, unexpected_failures

LIB = "3.13-threadpool"
CONV = "mb2ic16ih10oc32kh3ph1"


def test_only_its_own_name_selects_it():
    path = find_library(LIB)
    assert path == find_library("latest-threadpool") != find_library("3.13")
    assert path not in [found.path for found in known_libraries()]


@pytest.mark.parametrize("driver", ["conv", "gemm", "mlp"])
def test_it_passes_what_the_openmp_build_passes(driver):
    run = recorded(driver, f"--mode=C --isa=avx2 --threads=3 --batch smoke --lib={LIB},3.13")
    assert not unexpected_failures(run) and "passed" in run.statuses
    assert run.statuses[::2] == run.statuses[1::2]
    assert [library.get("pool") for library in run.records[0]["libraries"]] == [
        "benchpy's Python threads",
        "",
    ]


def test_the_library_sees_the_number_of_threads():
    run = benchpy(f"conv --mode=C --lib={LIB} --threads=5", CONV, ONEDNN_VERBOSE="1")
    assert set(re.findall(r"runtime:threadpool,nthr:(\d+)", run.out)) == {"5"}
    assert "threadpool, on benchpy's Python threads" in run.out


@pytest.mark.parametrize("problem", [f"conv {CONV}", "gemm 256x256:256x256"])
def test_the_cost_of_the_pool_is_recorded_also_where_a_call_takes_no_stream(problem):
    run = recorded(problem, f"--mode=P --lib={LIB} --threads=2 --fix-times-per-prb=5")
    assert run.results[0]["pool_ms"] > 0


@pytest.mark.parametrize("threads", [1, 4])
def test_equal_builds_pass_the_gate_however_much_the_pool_costs(threads):
    run = recorded(
        f"gate --base={LIB} --new={LIB} --threads={threads} --threshold=9000 eltwise 64x64"
    )
    (comparison,) = run.of_type("comparison")
    assert (run.code, comparison["verdict"]) == (0, "unchanged")


def timed(ms, pool_ms):
    place = {"index": 0, "driver": "conv", "problem": "", "lib": "", "isa": "", "threads": 2}
    return Result(status=Status.PASSED, time_ms=Timing(ms), pool_ms=pool_ms, **place)


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        ((10, 0.1), (10, 0.1), "unchanged"),
        ((10, 0.4), (10.6, 0.4), "regressed"),
        ((10, None), (10.6, 0.4), "inconclusive"),  # without the pool it is 2% slower
        ((10, 3), (10, 3), "unchanged"),
        ((10, 6), (15, 7), "regressed"),  # equal costs only dilute a slowdown
        ((10, None), (10.3, 3), "unchanged"),
        ((10, 3), (11, None), "regressed"),
        ((10, 3), (9, 0.1), "inconclusive"),  # without the pool it is 27% slower
        ((10, 3), (2, 0.1), "improved"),
        ((10, 1), (13, 4), "inconclusive"),
        ((10, 3), (100, 3), "regressed"),
    ],
)
def test_only_a_regression_that_the_pool_cannot_explain_outlasts_its_cost(base, new, verdict):
    comparison = compare_stored(timed(*base), timed(*new), 5, times_block=True)
    assert (comparison.verdict, comparison.blocks) == (verdict, verdict == "regressed")


def test_a_program_that_cannot_set_its_threads_clears_nothing():
    with Session(LIB) as session:
        one, two = (session.repro("--matmul 4x4:4x4", threads=n, force=True) for n in (1, 2))
    assert one.libraries[0].trial.status == "passed" and "-threadpool" in one.program.source
    assert "CANNOT TELL" in two.libraries[0].trial.output
