"""The scratchpad's guard, --check and --fill=special, each proved with a planted fault."""

import mmap
import re
from itertools import count

import numpy as np
import pytest

from benchpy.drivers import driver_summaries, get_driver, parse_problem
from benchpy.drivers.common.neighbours import MOST_NEIGHBOURS, neighbours
from benchpy.model.errors import FaultFound
from benchpy.worker.leaks import check_for_leak
from tests.support import GRAPH_DRIVERS, benchpy, recorded, usable_isas
from tests.ukernel import newest_library_for
from tests.verify.test_planted_faults import assert_caught, run_with

WITH_SCRATCHPAD = "conv --impl=gemm ic4ih5oc4kh3ph1"
MATMUL = "matmul --stag=ab --wtag=ab --dtag=ab 6x37:37x20"


def test_the_scratchpad_is_guarded_by_default(faulty):
    run = run_with(faulty, "overruns_scratchpad", WITH_SCRATCHPAD)
    assert_caught(run, "crashed", "write past the end of scratchpad")


def test_a_real_overrun_of_the_scratchpad():
    if "avx512_core" not in usable_isas():
        pytest.skip("the bug is in a kernel for AVX-512")
    problem = "--dir=BWD_W --stag=axb --dtag=axb mb3ic3ih20oc16oh10kh1sh2ph0"
    run = recorded("conv --lib=3.13 --mode=C --threads=2", problem)
    assert_caught(run, "crashed", "write past the end of scratchpad")


@pytest.mark.parametrize("mode", ["C", "CP"])
def test_the_librarys_own_scratchpad_is_tried_by_default(faulty, mode):
    users = WITH_SCRATCHPAD.replace(" ", " --attr-scratchpad=user ", 1)
    for problem, status in ((WITH_SCRATCHPAD, "failed"), (users, "passed")):
        run = recorded(problem, f"--mode={mode} --lib", faulty, FAULT="wrong_with_own_scratchpad")
        assert run.statuses == [status]
        assert ("the library's own scratchpad" in run.out) == (status == "failed")


def test_all_that_is_timed_was_verified_with_the_librarys_own_scratchpad(faulty):
    """The first problem is sound, and so in mode C stands for its implementation."""
    words = "matmul --jobs=1 --fix-times-per-prb=1 8x32:32x8 16x32:32x16 --lib"
    variables = {"FAULT": "wrong_with_own_scratchpad", "SPARED_SIZE": "256"}
    assert recorded(words, faulty, **variables).statuses == ["passed", "failed"]


def test_the_librarys_own_scratchpad_can_be_checked_fully(faulty):
    run = run_with(faulty, "wrong_with_own_scratchpad", WITH_SCRATCHPAD, "--check=own-scratchpad")
    assert_caught(run, "failed", "wrong result in dst")


def test_an_abort_after_the_call_is_the_librarys_crash(faulty):
    run = run_with(faulty, "damages_heap", "eltwise --alg=gelu_erf 4096x2048")
    assert_caught(run, "crashed", "SIGABRT after the library had run")
    assert run.results[0]["fault"]["kind"] == "damaged_heap"


@pytest.mark.parametrize(
    ("fault", "phase"),
    [
        ("leaks_in_execution", "execution"),
        ("leaks_in_creation", "creation"),
        ("leaks_code", "creation"),
        ("leaks_code_and_frees_an_arena", "creation"),
    ],
)
def test_a_leak_is_found_and_placed(faulty, fault, phase):
    assert run_with(faulty, fault, MATMUL).statuses == ["passed"]
    run = run_with(faulty, fault, MATMUL, "--check=leaks")
    assert_caught(run, "failed", f"memory leak in {phase}: about [\\d,]+ bytes each time")
    assert "--check=leaks" in run.results[0]["repro"]


def test_a_cache_that_overlooks_a_parameter(faulty):
    problem = "eltwise --alg=linear --alpha=2 --beta=3 4x16"
    assert run_with(faulty, "stale_cache", problem).statuses == ["passed"]
    run = run_with(faulty, "stale_cache", problem, "--check=cache")
    assert_caught(run, "failed", "the primitive cache confuses it with --eltwise")
    assert run.results[0]["fault"]["kind"] == "stale_cache"


def test_the_real_cache_confuses_two_layouts():
    if "avx512_core" not in usable_isas():
        pytest.skip("the bug was seen with AVX-512")
    problems = "lnorm --attr-post-ops=add:f32:per_oc --tag=abx,axb 2x1x32"
    run = recorded(problems, "--lib=3.13 --mode=C --check=cache")
    assert_caught(run, "failed", "the primitive cache confuses it with --lnorm")


def test_a_real_leak_of_generated_code():
    if "avx512_core_vnni" not in usable_isas():
        pytest.skip("the leak is in a kernel for VNNI")
    problem = "conv --dt=u8:s8:u8 --stag=axb --attr-post-ops=sum+relu ic8ih5oc8kh3ph1"
    targets = "--lib=bundled,3.13 --isa=avx512_core_vnni --threads=2"
    run = recorded(problem, "--mode=C --check=leaks", targets)
    assert run.statuses == ["failed", "passed"] and "leak in creation" in run.results[0]["reason"]


@pytest.mark.parametrize("lib", ["2.6", "3.13"])
def test_a_sound_library_passes_all_checks(lib):
    problems = "--stag=abx,axb --dt=f32,u8:s8:u8 --attr-post-ops=,sum+relu ic8ih5oc8kh3ph1"
    run = recorded(f"conv --mode=C --lib={lib} --check=cache,leaks,own-scratchpad", problems)
    assert set(run.statuses) == {"passed"}, run.out


def test_a_slow_warm_up_and_two_new_arenas_are_no_leak():
    kept, calls = [], count()

    def step():
        if (call := next(calls)) < 64 or call in (100, 300):
            kept.append(mmap.mmap(-1, 1 << 20))

    check_for_leak("creation", step)
    with pytest.raises(FaultFound, match="memory leak"):
        check_for_leak("creation", lambda: kept.append(mmap.mmap(-1, 4096)))


def test_an_unknown_check_is_refused():
    run = benchpy("matmul --check=leak 2x3:3x4")
    assert run.code == 2 and "did you mean leaks?" in run.err


@pytest.mark.parametrize("driver", driver_summaries())
def test_every_driver_has_neighbours(driver):
    example = get_driver(driver).example.split()[-1]
    problem = parse_problem(f"--{driver} {example}")
    others = neighbours(problem)
    assert 3 <= len(set(others)) == len(others) <= MOST_NEIGHBOURS
    assert problem not in others
    assert any(other.shape == problem.shape for other in others)
    assert any(other.options == problem.options for other in others) or driver == "graph"


def test_only_special_values_show_a_product_with_zero(faulty):
    for fill in ("default", "normal", "full-range"):
        assert run_with(faulty, "reads_next_row", MATMUL, f"--fill={fill}").statuses == ["passed"]
    assert run_with(faulty, "none", MATMUL, "--fill=special").statuses == ["passed"]
    run = run_with(faulty, "reads_next_row", MATMUL, "--fill=special")
    assert_caught(run, "failed", "NaN in dst.*guide does not promise what NaN inputs give")


@pytest.mark.parametrize("driver", sorted(driver_summaries().keys() - {"zeropad"}))
def test_special_values_leave_the_rest_of_the_output_judged(driver):
    """The portable kernels read no more than they need, so nothing spreads in them."""
    words = "--global-impl=ref,simple"
    # These have no such choice.
    if driver in ("deconv", "gemm", "brgemm", "reorder", "concat", "sum", *GRAPH_DRIVERS):
        words = "--isa=sse41" if driver == "deconv" else ""
    library = newest_library_for(driver)
    run = recorded(driver, "--mode=C --fill=special --lib", library, words, "--batch=smoke")
    failures = [r for r in run.results if r["status"] in ("failed", "crashed", "error")]
    # oneDNN converts bf16 to int8 by way of s32, which an infinity overflows.
    assert all(re.search("--sdt=bf16 --ddt=[su]8", r["problem"]) for r in failures), run.out
    assert run.statuses.count("passed") > 4 * run.statuses.count("mistrusted")


def test_special_values_are_all_there(faulty, tmp_path):
    run = run_with(
        faulty,
        "changes_source",
        "lnorm 64x64",
        "--fill=special --dump",
        tmp_path,
    )
    src = np.load(run.results[0]["dump"])["src"]
    assert np.isnan(src).any() and np.isposinf(src).any() and np.isneginf(src).any()
    assert ((src != 0) & (abs(src) < 2.0**-126)).any() and ((src == 0) & np.signbit(src)).any()
    assert np.isfinite(src).mean() > 0.99
