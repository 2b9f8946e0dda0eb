"""Each kind of op is verified on the real library: alone, and within a chain."""

import re

import pytest

from benchpy.model.graph.kinds import KINDS
from tests.graph.every_op import OPS, after_an_inexact_op
from tests.graphs import convolution, op, write
from tests.support import recorded


def test_there_is_a_graph_for_every_kind():
    assert {kind for kind, *_ in OPS} == KINDS.keys() - {"End", "Wildcard"}


@pytest.mark.parametrize("words", ["", "--fill=normal", "--isa=sse41 --seed=3"])
def test_every_op_passes(tmp_path, words):
    for number, alone in enumerate(OPS):
        write(tmp_path / f"{number:03}-{alone[0]}.json", alone)
        if chain := after_an_inexact_op(alone):
            write(tmp_path / f"{number:03}-{alone[0]}-chain.json", *chain)
    run = recorded("graph --lib=3.13 --mode=C --fusion=on,off", words, "--batch", tmp_path)
    others = {r["reason"] for r in run.results if r["status"] != "passed"}
    lacking = {re.search(r"no partition for op \d \((\w+)\)|$", reason)[1] for reason in others}
    assert lacking == {"Reciprocal", "Pow", "BiasAddBackprop", "Dropout"}, others
    assert max(result.get("tightness", 0) for result in run.results) < 2e-3


def test_ops_that_run_only_when_they_are_fused(tmp_path):
    write(
        tmp_path / "a.json", op("Reciprocal", "0:f32:9x9", "1"), op("Multiply", "2:f32:9x9 1", "3")
    )
    dropout = op("Dropout", "1 2:s64:- 3:s64:- 4:f32:-", "5")
    write(tmp_path / "b.json", op("Tanh", "0:f32:700x900", "1"), dropout)
    assert recorded("graph --lib=3.13 --mode=C --batch", tmp_path).statuses == ["passed"] * 2


def test_an_end_op_keeps_an_intermediate(tmp_path):
    ops = op("Exp", "0:f32:3x9", "1"), op("End", "1", ""), op("Sqrt", "1", "2")
    path = write(tmp_path / "graph.json", *ops)
    (result,) = recorded("graph --lib=3.13 --mode=C --fill=normal --batch", path.parent).results
    assert result["status"] == "passed"
    assert result["error"].keys() == {"t1", "t2"}


def test_what_no_library_runs_is_unsupported_and_named(tmp_path):
    write(tmp_path / "a.json", op("ReLU", "0:f32:3x9", "1"), op("Wildcard", "1", "2"))
    write(tmp_path / "b.json", op("ReLU", "0:s8:3x9", "1:s8"))
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert (run.statuses, run.code) == (["unsupported", "unsupported"], 1)
    assert "op 1 (Wildcard)" in run.results[0]["reason"]
    assert "op 0 (ReLU) with s8 -> s8" in run.results[1]["reason"]
    assert "libs install" not in run.out


def test_weights_that_the_graph_quantizes_suit_kernels_without_vnni(tmp_path):
    scales = {"scales": [0.01, 0.02, 0.03] * 8, "qtype": "per_channel", "axis": 0}
    write(
        tmp_path / "a.json",
        op("Dequantize", "0:s8:2x16x7x7", "1", scales=[0.1]),
        op("Quantize", "2:f32:24x16x3x3:constant", "3:s8", **scales),
        op("Dequantize", "3", "4", **scales),
        op("Convolution", "1 4", "5", **convolution()),
    )
    run = recorded("graph --lib=3.13 --mode=C --isa=all --batch", tmp_path)
    assert set(run.statuses) == {"passed"}


def test_an_output_that_tells_nothing_is_not_covered_by_another(tmp_path):
    product = op("MatMul", "0:f32:9x16 1:f32:16x32", "2")
    ops = op("End", "2", ""), op("Sqrt", "2", "3"), op("MatMul", "3 4:f32:32x5", "5")
    write(tmp_path / "a.json", product, *ops)
    (result,) = recorded("graph --lib=3.13 --mode=C --batch", tmp_path).results
    assert result["status"] == "mistrusted" and "nearly all of t5" in result["reason"]


def test_only_the_scores_of_an_attention_are_masked(tmp_path):
    linear = op("MatMul", "0:f32:9x16 1:f32:16x9", "2"), op("Add", "2 3:f32:9", "4")
    later = op("MatMul", "5 6:f32:9x4", "7")
    write(tmp_path / "a.json", *linear, op("LogSoftmax", "4", "5"), later)
    write(tmp_path / "b.json", *linear, op("SoftMax", "4", "5", axis=0), later)
    write(tmp_path / "c.json", *linear, op("SoftMax", "4", "5"), later, op("MatMul", "4 6", "8"))
    assert recorded("graph --lib=3.13 --mode=C --batch", tmp_path).statuses == ["passed"] * 3


def test_slices_may_lie_within_one_group_of_scales():
    run = recorded("mlp --lib=3.13 --mode=C --dt=f32:u4:f32 --group=0,512 1x512:512x1024")
    assert run.statuses == ["passed"] * 2


def test_a_kernel_that_starts_its_sum_from_the_residual_passes():
    words = "--isa=sse41 --threads=1 --seed=5 --expected-n-partitions=0"
    run = recorded("graph --lib=3.13 --mode=C", words, "--case=graphs/residual_block.json")
    assert run.statuses == ["passed"] and run.results[0]["tightness"] < 1e-5
