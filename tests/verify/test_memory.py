"""Large tensors take little more than their own memory, and never more than the estimate."""

import json
import re
from pathlib import Path

import psutil
import pytest
import yaml

from benchpy import Session
from benchpy.drivers import get_driver, parse_problem
from benchpy.runner import engine
from benchpy.verify.memory import least_bytes
from tests.support import ROOT
from tests.verify.test_sensitivity import run_program


def peak_of(problem):
    """The result, and the bytes by which a worker's peak memory grew."""

    def peak():
        statuses = (Path(f"/proc/{w.pid}/status").read_text() for w in psutil.Process().children())
        return max(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in statuses) * 1024

    with Session("3.13", jobs=1) as session:
        session.run("eltwise", "--alg=gelu_erf 4x4", mode="C")
        before = peak()
        (result,) = session.run([problem], mode="C")
        return result, peak() - before


def estimate_of(problem, monkeypatch):
    """What a worker says that it needs, when it is given just enough for the bare tensors."""
    least = least_bytes(get_driver(problem.driver).plan(problem))
    monkeypatch.setattr(engine, "free_memory", lambda: least + 4096)
    with Session("3.13", jobs=1) as session:
        (result,) = session.run([problem], mode="C")
    assert result.skip_cause == "memory"
    return result.needed_bytes


@pytest.mark.parametrize(
    "line",
    [
        "pool --dir=FWD_I --dt=s8 --tag=axb mb1ic64ih1536kh2sh2",
        "reorder --sdt=s8 --ddt=s8 --dtag=aBx16b 1x20x2048x2048",
        "softmax --axis=2 2x4096x4096",
    ],
)
def test_a_large_problem_takes_under_twice_its_tensors(line):
    problem = parse_problem(f"--{line}")
    result, grown = peak_of(problem)
    assert result.status == "passed"
    assert grown < 2 * (result.input_bytes + result.output_bytes)


@pytest.mark.parametrize(
    "line",
    [
        "matmul --attr-post-ops=gelu_erf --attr-dropout=0.5:1 2000x4:4x2000",
        "bnorm --dir=BWD_DW --flags=CHR mb4ic1ih1000",
        "conv mb1ic64ih4oc1oh3kh3dh700ph701",
        "resampling --alg=linear mb1ic2ih2000iw1oh1ow2000",
        "rnn --alg=VANILLA_LSTM --with-projection=true l1t200mb8sic4slc4dhc1024dic4",
        "rnn --alg=LBR_GRU --prop=BWD_DW l2t64mb32sic128",
        "sdpa --dir=BWD_D --mask=causal_top_left 1x1x1500x8:1x1x8x1500:1x1x1500x8",
        "mlp --fusion=off 256x1024:1024x4096",
    ],
)
def test_the_estimate_is_from_above(line, monkeypatch):
    problem = parse_problem(f"--{line}")
    result, grown = peak_of(problem)
    assert result.status == "passed"
    assert grown < estimate_of(problem, monkeypatch)


def test_a_problem_beyond_a_workers_share_runs_alone(monkeypatch):
    monkeypatch.setattr(engine, "free_memory", lambda: 2**30)
    with Session("3.13", jobs=8) as session:
        run = session.run("eltwise", "4x4 8192x4096 65536x65536", mode="C")
    assert [result.status for result in run] == ["passed", "passed", "skipped"]


def test_tiny_slices_give_the_same_verdicts():
    found = json.loads(run_program("tests/verify/in_small_slices.py"))
    assert found == {"failures": {}, "uncut": ["zeropad"]}


def test_the_huge_suite_is_beyond_32_bits_and_within_16_gigabytes():
    for run in yaml.safe_load((ROOT / "inputs/suites/huge.yaml").read_text())["runs"]:
        problem = parse_problem(f"--{run['driver']} {run['options']} {run['problems']}")
        plan = get_driver(problem.driver).plan(problem)
        tensors = plan.operation.tensors
        assert any(t.nbytes > 2**32 or (t.nbytes > 2**31 and "8" in t.dtype) for t in tensors)
        assert 2 * least_bytes(plan) < 12e9
