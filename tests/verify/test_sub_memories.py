"""--offset, and reorder's --reshape and --permute."""

import numpy as np
import pytest

from benchpy import Session
from benchpy.drivers import parse_problem
from tests.support import benchpy, recorded


def test_rows_of_a_larger_matrix(tmp_path):
    """Rows 2 and 3 of 1 to 64 add up to 648 and 904, but oneDNN 3.13 ignores the offset."""
    np.savez(tmp_path / "rows.npz", src=np.arange(33, 65).reshape(2, 16))
    words = "--offset=src:32 --dtag=ab 2x16:2x1 --mode=C --lib=3.13 --data"
    (result,) = recorded("reduction", words, tmp_path / "rows.npz").results
    assert result["status"] == "failed" and "[0, 0]: expected 648," in result["reason"]
    assert "--offset=src:32" in result["repro"]


@pytest.mark.parametrize(
    "problem",
    [
        "reorder --dtag=axb --offset=src:1,dst:33,src:240+dst:5 2x16x3x5",
        "reorder --stag=aBx8b --offset=src:480 2x16x3x5",
        "reorder --strides=40x1: --offset=src:3,src:83 4x16",
        "eltwise --inplace=true --offset=src:5 4x16",
        "gemm --offset=src:3+wei:5+dst:7 4x8:8x4",
    ],
)
def test_a_library_that_honours_the_offset_passes(lib, problem):
    run = recorded(problem, f"--mode=C --lib={lib}")
    assert set(run.statuses) == {"passed"}, run.out


@pytest.mark.parametrize("cache", ["none", "all"])
def test_a_sub_memory_can_be_timed(cache):
    words = f"--offset=src:4096+dst:4096 64x64 --cold-cache={cache} --fix-times-per-prb=3"
    (result,) = recorded("reorder --lib=3.13", words).results
    assert result["status"] == "passed" and result["time_ms"]


@pytest.mark.parametrize(
    ("problem", "status", "cause"),
    [
        ("reorder --stag=aBx8b --offset=src:3 2x16x3", "skipped", "a multiple of 48"),
        ("reorder --sdt=s4 --offset=src:3 2x16", "skipped", "must be even"),
        ("eltwise --offset=wei:3 2x16", "skipped", "this problem has src, dst"),
        ("eltwise --inplace=true --offset=src:1+dst:2 2x16", "skipped", "one offset"),
        ("bnorm --offset=variance:4 ic4iw4", "unsupported", "no descriptor with an offset"),
    ],
)
def test_an_offset_that_cannot_be_says_why(problem, status, cause):
    (result,) = recorded(problem, "--mode=C --lib=3.13").results
    assert result["status"] == status and cause in result["reason"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--offset=scr:4", "no tensor 'scr'"),
        ("--offset=src", "expected src:N"),
        ("--offset=src:-1", "below the least value"),
        ("--offset=src:1+src:2", "given twice"),
        ("--reshape=src:5x5", "must keep the 24 elements"),
        ("--reshape=wei:24", "no tensor 'wei'"),
        ("--permute=src:0x0x1", "each axis from 0 to 2 once"),
        ("--permute=src:0x2x1 --reshape=src:24", "give one"),
        ("--reshape=src:6x4 --stag=abc", "tag abc has 3"),
    ],
)
def test_bad_input_is_refused(words, cause):
    run = benchpy("reorder", words, "2x3x4")
    assert run.code == 2 and cause in run.err, run.err


def test_the_line_has_one_spelling():
    line = "--eltwise --alg=relu --offset=dst:2+src:1 4x4"
    assert str(parse_problem(line.replace("dst:2+src:1", "src:1+dst:2"))) == line


def test_views_with_scales_and_a_sum(lib):
    views = "--permute=src:1x2x0x3+dst:3x0x1x2 2x16x3x5 --permute= --reshape=dst:32x15 2x16x3x5"
    with Session(lib) as session:
        run = session.run(
            "reorder", f"--attr-scales=src:per_dim_1 --attr-post-ops=sum {views}", mode="C"
        )
    assert [result.status for result in run] == ["passed", "passed"]


def test_a_reshape_that_the_layout_forbids_is_unsupported():
    (result,) = recorded("reorder --mode=C --lib=3.13 --stag=ba --reshape=src:4x6 24").results
    assert result["status"] == "unsupported" and "reshape" in result["reason"]
