"""Graphs take part in everything that primitives do."""

import json
import shutil

import pytest

from benchpy import Session
from benchpy.writers import cells
from tests.graphs import document, op, write
from tests.support import ROOT, benchpy, recorded

ATTENTION = "2x4x16x32:2x2x32x16:2x2x16x32"
BLOCK = "--case=graphs/residual_block.json"


def test_a_result_lists_each_partition():
    (result,) = recorded("graph --lib=3.13 --expected-n-partitions=3", BLOCK).results
    ops = [partition["ops"] for partition in result["partitions"]]
    assert ops == [["0:Convolution", "1:ReLU"], ["2:Convolution", "3:Add"], ["4:MaxPool"]]
    assert all(p["kernel"].endswith("_t") and p["ms"] > 0 for p in result["partitions"])
    assert result["ops"] == 2 * (2 * 2 * 24 * 24 * 25 * 25)


def test_another_number_of_partitions_fails():
    run = recorded("graph --lib=3.13 --mode=C", BLOCK)
    assert (run.code, run.results[0]["fault"]["kind"]) == (1, "partition_count")
    assert "3 partitions, and not 1" in run.out


def test_fusion_is_timed_side_by_side():
    run = recorded("sdpa --lib=3.13 --fusion=on,off --mask=none,buffer", ATTENTION)
    assert run.statuses == ["passed"] * 4
    for fused, single in (run.results[:2], run.results[2:]):
        assert len(fused["partitions"]) == 1 and "speedup" not in fused
        assert all(len(partition["ops"]) == 1 for partition in single["partitions"])
        low, high = single["speedup_interval"]
        assert low <= single["speedup"] <= high
        assert (fused["variant"], single["variant"]) == ("fusion=on", "fusion=off")
        assert cells.speedup(single["speedup"], single["speedup_interval"]) in run.out
        assert fused["ops"] == 2 * 2 * (2 * 4 * 16 * 16 * 32) and fused["gflops"] > 0


def test_the_bundled_library_says_which_version_a_graph_needs():
    run = benchpy("sdpa --mask=causal_top_left", ATTENTION)
    assert run.code == 1 and "(GenIndex) needs oneDNN 3.7" in run.out


def test_a_refusal_that_the_library_throws_is_no_crash(tmp_path):
    """No prelu kernel takes a gradient in another layout than the source's."""
    tensors = "0:f32:2x3x4 1:f32:1x1x1 2:f32:2x3x4", "3:f32:2x3x4 4"
    written = document(op("PReLUBackward", *tensors, data_format="NCX"))
    written["graph"][0]["outputs"][0]["stride"] = [12, 1, 3]
    (tmp_path / "a.json").write_text(json.dumps(written))
    write(tmp_path / "b.json", op("ReLU", "0:f32:3", "1"))
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert (run.statuses, run.code) == (["unsupported", "passed"], 0)
    assert "could not create a primitive descriptor for the prelu" in run.out


def test_the_librarys_dumps_run_as_a_batch(tmp_path):
    words = "--lib=3.13 --mode=R --jobs=1 --expected-n-partitions=0"
    benchpy("graph", words, BLOCK, cwd=tmp_path, ONEDNN_GRAPH_DUMP="graph,subgraph")
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert set(run.statuses) == {"passed"}
    assert sorted(len(result["partitions"]) for result in run.results) == [1, 1, 1, 3]


def test_resume_notices_an_edited_graph(tmp_path):
    case, output = write(tmp_path / "a.json", op("ReLU", "0:f32:3", "1")), tmp_path / "out.jsonl"
    words = "graph --mode=C --mb=1,2,3 --case", case, "-o", output
    benchpy(*words)
    output.write_text("".join(output.read_text().splitlines(keepends=True)[:2]))
    kept = output.read_text()
    write(case, op("Tanh", "0:f32:3", "1"))
    refused = benchpy(*words, "--resume")
    assert (refused.code, output.read_text()) == (2, kept) and "problems" in refused.err
    write(case, op("ReLU", "0:f32:3", "1"))
    assert benchpy(*words, "--resume").code == 0
    assert [json.loads(line)["type"] for line in output.read_text().splitlines()].count(
        "result"
    ) == 3


def test_results_are_reported_and_compared_without_the_graphs_file(tmp_path):
    case, output = write(tmp_path / "a.json", op("ReLU", "0:f32:3", "1")), tmp_path / "out.jsonl"
    assert benchpy("graph --case", case, "-o", output).code == 0
    case.unlink()
    for suffix in ("csv", "md", "html", "xml"):
        assert benchpy("report", output, "-o", tmp_path / f"report.{suffix}").code == 0
    assert benchpy("compare", output, output).code == 0


def test_a_suite_finds_a_graph_beside_it(tmp_path):
    shutil.copy(ROOT / "inputs/graph/graphs/conv_relu.json", tmp_path / "mine.json")
    (suite := tmp_path / "suite.yaml").write_text(
        "runs:\n  - driver: graph\n    options: {mb: [1, 3]}\n    problems: --case=mine.json\n"
        f"  - driver: sdpa\n    problems: {ATTENTION}\n"
    )
    assert recorded("run --mode=C --lib=3.13", suite).statuses == ["passed"] * 3


def test_gate_explain_and_the_dropin():
    gated = recorded("gate --base=bundled --new=3.13 --mode=C mlp 3x32:32x48")
    assert gated.code == 0 and gated.statuses == ["passed", "passed"]
    explained = benchpy("explain graph --lib=3.13 --expected-n-partitions=0", BLOCK).out
    assert "0:Convolution 1:ReLU" in explained and "conv_fwd_t" in explained
    text = benchpy("--lib=3.13 --graph --dt=f32 --case=graphs/conv_relu.json --sdpa", ATTENTION).out
    assert "__REPRO: --graph --dt=f32 --case=graphs/conv_relu.json" in text and "passed:2" in text


def test_the_api_takes_a_programs_own_arrays():
    import numpy as np

    query = np.random.default_rng(0).standard_normal((1, 2, 5, 8))
    with Session("3.13") as session:
        run = session.run("sdpa", "1x2x5x8:1x2x8x5:1x2x5x8", mode="C", data={"query": query})
    assert run.verdict.passed and run[0].error["dst"].relative_l2 < 1e-6
    assert run[0].partitions[0].ops[0] == "0:MatMul"


@pytest.mark.parametrize("case", ["attention", "residual_block", "int8_linear"])
def test_fuzz_draws_the_sizes_of_a_given_graph(tmp_path, case):
    shutil.copy(ROOT / f"inputs/graph/graphs/{case}.json", tmp_path / "mine.json")
    lines = benchpy(
        "fuzz graph --case=mine.json --count=20 --mode=L", cwd=tmp_path
    ).out.splitlines()
    assert len(set(lines)) > 15 and all(line.endswith("--case=mine.json") for line in lines)


def test_shrink_makes_a_graph_small(tmp_path):
    (result,) = recorded("shrink graph --lib=3.13 --mb=3", BLOCK, cwd=tmp_path).results
    assert "--in-shapes=0:1x1x1x1+1:1x1x3x3+4:1x1x3x3 --case" in result["problem"]


def test_replay_counts_a_partitions_time_once(tmp_path):
    run = benchpy("mlp --lib=3.13 --mode=R --threads=1 3x32:32x48", ONEDNN_VERBOSE="1")
    (log := tmp_path / "model.log").write_text(run.out)
    (line,) = [line for line in run.out.splitlines() if ",graph,exec," in line]
    replayed = benchpy("replay --mode=L", log)
    assert "left out" not in replayed.err and "ONEDNN_GRAPH_DUMP=subgraph" in replayed.out
    (total,) = [row.split() for row in replayed.out.splitlines() if row.endswith(" total")]
    assert float(total[2]) == pytest.approx(float(line.rpartition(",")[2]), rel=0.01)
