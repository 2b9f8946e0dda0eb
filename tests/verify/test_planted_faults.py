"""Each planted fault is caught and named, on small and on large problems."""

import re
import shlex

import numpy as np
import pytest

from benchpy.drivers import driver_summaries, get_driver
from tests.support import GRAPH_DRIVERS, benchpy, recorded, usable_isas

NO_PRIMITIVES = {"gemm", "brgemm", "zeropad", *GRAPH_DRIVERS}
PROBLEMS = {
    "conv": "--stag=axb --dtag=axb mb1ic4ih3oc4kh3ph1 mb4ic64ih56oc64kh3ph1",
    "matmul": "--stag=ab --dtag=ab 2x4:4x3 700x600:600x800",
}
FAULTS = {
    "wrong": ("failed", r"wrong result in dst: 1 of \d+ elements differ; first at .*; worst at"),
    "nan": ("failed", "NaN in dst: 1 of"),
    "unwritten": ("failed", r"unwritten elements in dst: 1 of \d+, first at \[0, 0"),
    "old_destination": ("failed", "elements of dst depend on its old contents"),
    "changes_source": ("failed", "changed input: the library wrote to src"),
    "writes_before": ("failed", "write before the start of dst"),
    "writes_after": ("crashed", "write past the end of dst"),
    "reads_after": ("crashed", "read past the end of src"),
    "reads_wildly": ("crashed", "wild or misaligned address|invalid address 0x4b"),
    "second_differs": ("failed", "a second execution gives another dst"),
    "bf16_source": ("failed", "precision of dst is below"),
    "tf32_source": ("failed", "precision of dst is below"),
    "tf32_weights": ("failed", "precision of dst is below"),
    "bf16_result": ("failed", "precision of dst is below"),
}


def run_with(faulty, fault, *args, **variables):
    return recorded(*args, "--mode=C --jobs=1 --lib", faulty, FAULT=fault, **variables)


def assert_caught(run, status, reason):
    assert run.code == 1
    assert set(run.statuses) == {status}, run.out
    assert all(re.search(reason, result["reason"]) for result in run.results), run.out


@pytest.mark.parametrize("driver", PROBLEMS)
def test_clean_library_passes(faulty, driver):
    run = run_with(faulty, "none", driver, PROBLEMS[driver])
    assert (run.code, run.statuses) == (0, ["passed", "passed"])
    assert "libdnnl" in run.records[0]["libraries"][0]["core_path"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("driver", PROBLEMS)
def test_fault_is_named(faulty, driver, fault):
    assert_caught(run_with(faulty, fault, driver, PROBLEMS[driver]), *FAULTS[fault])


def test_dependence_on_the_scratchpad(faulty):
    problems = "conv --attr-scratchpad=user --impl=gemm ic4ih3oc4kh3ph1 mb4ic64ih56oc64kh3ph1"
    run = run_with(faulty, "old_scratchpad", problems)
    assert_caught(run, "failed", "dst depends on the old contents of the scratchpad")


def test_dependence_on_a_register(faulty):
    if "avx512_core" not in usable_isas():
        pytest.skip("registers get garbage only with AVX-512")
    run = run_with(faulty, "stale_register", "matmul", PROBLEMS["matmul"])
    assert_caught(run, "failed", "dst depends on what the registers held")


def test_write_into_a_gap(faulty):
    problems = "matmul --strides=::900x1 2x4:4x3 700x600:600x800"
    assert set(run_with(faulty, "none", problems).statuses) == {"passed"}
    assert_caught(run_with(faulty, "writes_gap", problems), "failed", "gaps of strided dst")


def test_dirty_padding(faulty):
    problems = "conv --stag=aBx8b --dtag=aBx8b ic8ih3oc9kh3ph1 mb4ic64ih56oc63kh3ph1"
    assert_caught(
        run_with(faulty, "dirty_padding", problems), "failed", "padding of dst is not zero"
    )


@pytest.mark.parametrize("driver", sorted(driver_summaries().keys() - NO_PRIMITIVES))
def test_every_primitive_is_watched(faulty, driver):
    run = run_with(faulty, "writes_before", driver, get_driver(driver).example)
    assert any("write before the start of dst" in result["reason"] for result in run.results)


GRAPH_FAULTS = ("wrong", "unwritten", "changes_source", "writes_before", "writes_after")


@pytest.mark.parametrize("fault", [*GRAPH_FAULTS, "second_differs"])
def test_a_graph_is_watched_like_any_kernel(faulty, fault):
    status, reason = FAULTS[fault]
    assert_caught(
        run_with(faulty, f"graph_{fault}", "mlp 3x32:32x48"), status, reason.replace("src", "")
    )


def test_what_lies_between_partitions_is_guarded(faulty):
    run = run_with(faulty, "graph_writes_after", "mlp --fusion=off 3x32:32x48")
    assert_caught(run, "crashed", r"write past the end of workspace\.t\d")
    run = run_with(faulty, "graph_overruns_scratchpad", "mlp 3x32:32x48")
    assert_caught(run, "crashed", "write past the end of scratchpad")


def test_what_fpmath_allows_is_no_fault(faulty):
    for fill in ("default", "normal"):
        run = run_with(faulty, "bf16_source", f"matmul --fill={fill} --attr-fpmath=bf16 40x64:64x9")
        assert run.statuses == ["passed"]


def test_real_data_shows_lost_precision(faulty):
    run = run_with(faulty, "tf32_source", "matmul --fill=normal 64x256:256x64")
    assert_caught(run, "failed", "precision")
    assert run.results[0]["error"]["dst"]["relative_l2"] > 1e-4


def test_a_crash_costs_one_problem(faulty):
    """The fault spares destinations of 24 bytes."""
    run = run_with(faulty, "aborts", "matmul 2x4:4x3 5x4:4x5 3x9:9x2", SPARED_SIZE="24")
    assert run.statuses == ["passed", "crashed", "passed"]
    assert run.results[1]["reason"] == "SIGABRT in execution"


def test_a_crash_that_does_not_repeat_still_fails(faulty, tmp_path):
    run = run_with(faulty, "aborts_once", "matmul 2x4:4x3", ONCE=str(tmp_path / "once"))
    assert_caught(run, "crashed", "did not repeat")


@pytest.mark.parametrize("mode", ["C", "P"])
def test_a_hang_costs_one_problem(faulty, mode):
    command = f"matmul --mode={mode} --timeout=2 5x4:4x5 2x4:4x3 --lib"
    run = recorded(command, faulty, FAULT="hangs", SPARED_SIZE="24")
    assert run.statuses == ["timeout", "passed" if mode == "C" else "unchecked"]


def test_a_killed_worker_is_not_the_librarys_fault(faulty):
    assert_caught(run_with(faulty, "killed", "matmul 2x4:4x3"), "error", "lack of memory")


def test_a_refused_execution_names_the_call(faulty):
    run = run_with(faulty, "refuses", "matmul 2x4:4x3")
    assert_caught(run, "invalid", "dnnl_primitive_execute answered runtime_error")


def test_repro_line_fails_the_same_way(faulty):
    first = run_with(faulty, "wrong", "conv --seed=7 --isa=sse41", """'ic4ih3oc4kh3n"a*2"'""")
    again = recorded(shlex.join(shlex.split(first.results[0]["repro"])[1:]), FAULT="wrong")
    assert first.results[0]["repro"] in first.out
    assert [again.results[0][key] for key in ("problem", "isa", "reason")] == [
        first.results[0][key] for key in ("problem", "isa", "reason")
    ]


@pytest.mark.parametrize("fill", ["default", "normal"])
def test_dump_loads_again(faulty, tmp_path, fill):
    problem = "conv --attr-post-ops=sum --stag=axb --dtag=axb ic4ih3oc4kh3ph1"
    first = run_with(faulty, "wrong", problem, f"--fill={fill} --dump", tmp_path / "dumps")
    (path,) = (tmp_path / "dumps").iterdir()
    saved = np.load(path)
    assert {"src", "wei", "bia", "dst"} < set(saved)
    assert np.count_nonzero(abs(saved["actual.dst"] - saved["expected.dst"]) > 0.5) == 1
    again = run_with(faulty, "wrong", problem, "--seed=5 --data", path)
    assert first.results[0]["reason"].startswith(again.results[0]["reason"])
    assert benchpy(problem, "--mode=C --data", path).code == 0
