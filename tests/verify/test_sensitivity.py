"""How small a fault the default data shows, and what a result says about that."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from benchpy import Session
from benchpy.drivers import driver_summaries
from tests.support import ROOT, environment, recorded, usable_isas
from tests.ukernel import ukernel_library
from tests.verify.test_planted_faults import assert_caught, run_with


def run_program(path, *arguments):
    variables = environment(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")
    command = [sys.executable, ROOT / path, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert not done.stderr, done.stderr
    return done.stdout


def test_the_quick_benchmark_misses_only_what_the_manual_states():
    out = run_program("benchmarks/sensitivity.py", "--quick", "--lib", ukernel_library())
    assert set(re.findall(r"^\| (\w+) --", out, re.M)) == set(driver_summaries())
    stated = r"matmul .*common:0.3 .* in one|rnn --cfg=bf16f32 .*BWD_DW .* in all"
    misses = re.findall(r"^missed: (.*)", out, re.M)
    assert [miss for miss in misses if not re.match(stated, miss)] == []


@pytest.mark.parametrize(("lib", "count"), [("3.13", 24), ("2.6", 2)])
def test_faults_that_ordinary_data_hides_are_caught(lib, count):
    caught = json.loads(run_program("tests/verify/blind_spots.py", lib))
    assert [fault for fault, was_caught in caught.items() if not was_caught] == []
    assert len(caught) == count or "avx512_core" not in usable_isas()


def test_the_norm_shows_what_no_element_does(faulty):
    """A scale that is no power of two may round each term, which leaves each bound wide."""
    problem = "matmul --attr-scales=src:common:0.3 64x4096:4096x64"
    assert run_with(faulty, "none", problem).statuses == ["passed"]
    run = run_with(faulty, "all_a_little_off", problem)
    assert_caught(run, "failed", "the norm of its error is 2e-05 of the result's")


def test_a_result_says_how_tight_its_check_was():
    run = recorded("eltwise --mode=C --lib=3.13 --alg=abs,exp 64x64")
    exact, approximated = (result["tightness"] for result in run.results)
    assert exact == 0 and 1e-6 < approximated < 1e-5


def test_an_output_whose_check_cannot_see_a_tenth_is_mistrusted():
    """The gradients cancel in diff_shift, while diff_src is as telling as ever."""
    rng = np.random.default_rng(0)
    half = rng.uniform(1, 2, (2000, 4))
    gradients = np.concatenate([half, -half]) + 1e-5
    with Session("3.13") as session:
        problem = "--dir=BWD_DW --flags=CH mb4000ic4"
        (result,) = session.run("bnorm", problem, mode="C", data={"diff_dst": gradients})
    assert result.status == "mistrusted" and result.tightness >= 0.1
    assert "bounds of diff_shift are too wide" in result.reason


def test_the_one_telling_element_of_each_long_row_is_not_overlooked():
    """With this scale all of a row but its peak saturates."""
    options = "--ddt=s8 --alg=LOGSOFTMAX --axis=0 --attr-scales=src:common:64+dst:common:0.5"
    run = recorded("softmax --mode=C --lib=3.13", options, "255x10 256x10 4000x10 50000x3")
    assert run.statuses == ["passed"] * 4, run.out


@pytest.mark.parametrize("fill", ["default", "normal"])
def test_long_sums_that_round_one_way_are_no_fault(fill):
    problems = "--sdt=bf16 1x128256x2 --reset --axis=0 262144x2"
    run = recorded(f"softmax --mode=C --lib=3.13 --fill={fill}", problems)
    assert run.code == 0 and run.statuses[1] == "passed", run.out


@pytest.mark.parametrize(
    ("driver", "problem", "shapes"),
    [
        ("reduction", "--impl=ref 1x300000:1x1", {"src": (1, 300000)}),
        ("matmul", "--impl=ref 1x300000:300000x1", {"src": (1, 300000), "wei": (300000, 1)}),
        ("pool", "--impl=ref --alg=avg_p mb1ic1ih500kh500", {"src": (1, 1, 500, 500)}),
        ("lnorm", "--impl=ref 1x300000", {"src": (1, 300000)}),
        ("ip", "--impl=ref --dir=BWD_WB mb300000ic1oc1", {"src": 300000, "diff_dst": 300000}),
    ],
)
def test_constant_data_is_no_fault(driver, problem, shapes):
    data = {name: np.full(shape, 0.1) for name, shape in shapes.items()}
    with Session("3.13") as session:
        (result,) = session.run(driver, problem, mode="C", data=data)
    assert result.status in ("passed", "mistrusted"), result.reason
