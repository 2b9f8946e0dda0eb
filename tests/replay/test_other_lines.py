"""Whole lines that are no execution of a primitive that benchpy can run."""

import pytest

from benchpy.model.problem import without_name
from benchpy.replay.workload import read_workload
from tests.replay.logs import START, header, matmul, reorder, workload
from tests.support import benchpy, recorded

RAN = matmul("2x3:3x4")
GRAPH = "onednn_verbose,v1,graph,exec,cpu"
GROUPED = "src:f32::sparse:grouped:0:2::f0 wei:f32::blocked:abc::f0 dst:f32::sparse:grouped:0:2::f0"
LEFT_OUT = {
    "1 line for a GPU was left out of": RAN.replace("cpu", "gpu"),
    "1 line of the primitive 'sdpa' (it has no driver)": RAN.replace(",matmul,", ",sdpa,"),
    "1 line with run-time sizes": matmul("*x3:3x4"),
    "1 line with the unknown attribute future": matmul("2x3:3x4", attributes="attr-future:1"),
    "1 line of grouped matmuls": f"{START},exec,cpu,matmul,ref,undef,{GROUPED},,,6x3:2x3x4,1\n",
    "1 line of the ukernel API": "onednn_verbose,v1,ukernel,exec,cpu,brgemm,,undef,,,,2x3:3x4,1\n",
    "1 line of ops that a graph runs without a primitive": (
        f"{GRAPH},_gen_index(index),7,attrs:{{axis:1}},inputs:{{f32:1}},outputs:{{s32:2}},0.5\n"
    ),
    "only the primitives of 1 graph call": f"{GRAPH},1,sdp,a,,in0_f32,fpm:strict,dnnl_backend,9\n",
}


def declined(shape, impl="ref:any"):
    line = matmul(shape, "unsupported datatype,file.cpp:1", operation="create:dispatch,matmul")
    return line.replace("brg:avx2", impl)


def test_what_cannot_be_a_problem_is_stated_and_does_not_fail(tmp_path):
    (log := tmp_path / "model.log").write_text("".join([*LEFT_OUT.values(), RAN]))
    replayed = benchpy("replay --mode=C", log, "-o", tmp_path / "out.jsonl")
    gated = benchpy("gate --base bundled --new 3.13 --mode=C", log)
    reported = benchpy("report --check", tmp_path / "out.jsonl")
    for run in (replayed, gated, reported, benchpy("compare", log, log)):
        verdict = run.out.partition("PASSED, but ")[2]
        assert (run.code, [clause for clause in LEFT_OUT if clause not in verdict]) == (0, [])


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ([declined("5x3:3x4", "gemm:jit"), declined("5x3:3x4")], ["line1*0"]),
        ([declined("5x3:3x4", "gemm:jit")], ["line1*0"]),
        ([declined("5x3:3x4"), RAN], ["line2*1", "line1*0"]),  # the application fell back
        ([declined("5x3:3x4", "gemm:jit"), RAN], ["line2*1"]),  # a later implementation took it
        ([declined("2x3:3x4"), RAN], ["line2*1"]),
        ([declined("5x3:3x4"), matmul("5x3:3x4", operation="create:cache_miss"), RAN], ["line3*1"]),
    ],
)
def test_a_request_that_was_never_granted_is_a_problem(lines, names):
    assert [entry.problem.name for entry in workload(lines).entries] == names


def test_a_refused_problem_comes_back_from_the_librarys_own_messages(tmp_path):
    problem = "--matmul --dt=f64:f64:f64 --stag=ab --wtag=ba --dtag=ab 5x3:3x4"
    recording = benchpy(f"{problem[2:]} --lib 3.13 --mode=I", ONEDNN_VERBOSE="dispatch")
    (log := tmp_path / "refused model.log").write_text(recording.out)
    (result,) = recorded("replay --lib 3.13 --mode=C", log).results
    assert (without_name(result["problem"]), result["status"]) == (problem, "unsupported")
    explained = benchpy("explain --lib 3.13", log)
    told = " ".join(explained.out.split())
    assert explained.code == 1
    assert f"Problem:\n  {problem}" in explained.out and "unsupported datatype" in told


def test_repro_takes_a_log(tmp_path):
    (tmp_path / "model.log").write_text(RAN)
    assert "1 passed; nothing failed" in benchpy("repro model.log", cwd=tmp_path).err


@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_line_ends_change_nothing(newline, tmp_path):
    text = "".join(["start\n\n", *header(), *[RAN, "loss 1\n", reorder("3x4", "ba")] * 4])
    outputs = []
    for end in ("\n", newline):
        (tmp_path / "model.log").write_text(text, newline=end)
        outputs.append(benchpy("replay --mode=L --window steady model.log", cwd=tmp_path).out)
    assert outputs[0] == outputs[1]
    assert 'n"line9*3"' in outputs[0]


def test_a_progress_bar_does_not_count_as_lines(tmp_path):
    (log := tmp_path / "model.log").write_bytes(f"\r1%\r2%\n{RAN}\r3%\r4%{RAN}".encode())
    assert read_workload(log).entries[0].tally.lines.numbers == [2, 3]
