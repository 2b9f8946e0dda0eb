"""Graphs as applications dump them: each one gets a result, and none stops its batch."""

import json
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy.parsers.graph_json import parse_graph
from tests.graphs import convolution, document, op, window, write
from tests.support import benchpy, recorded

PRODUCT = op("MatMul", "0:f32:2x3 1:f32:3x4", "2:f32:2x4"), op("ReLU", "2", "3:f32:2x4")


def write_changed(path, side, **changes):
    """Writes PRODUCT with changes to its first input, its inner tensor or its output."""
    written = document(*PRODUCT)
    product, relu = written["graph"]
    tensors = {"input": product["inputs"], "inner": relu["inputs"], "output": relu["outputs"]}
    tensors[side][0].update(changes)
    path.write_text(json.dumps(written))
    return path


def test_a_graph_that_cannot_run_is_a_result_with_a_reason(tmp_path):
    write(tmp_path / "0.json", *PRODUCT)
    write_changed(tmp_path / "1.json", "input", shape=[-1, 3], layout_type="undef")
    write_changed(tmp_path / "2.json", "inner", dtype="undef")
    write_changed(tmp_path / "3.json", "output", stride=[2, 1])
    write_changed(tmp_path / "4.json", "input", stride=[1, 1])
    dropout = op("Dropout", "1 2:s64:1 3:s64:1 4:f32:1", "5 6:u8")
    write(tmp_path / "5.json", op("Tanh", "0:f32:4x8", "1"), dropout)
    write(tmp_path / "6.json", op("ReduceSum", "0:f32:4x8 1:s32:1", "2"))
    write(tmp_path / "7.json", op("Wildcard", "0:undef", "1"), op("ReLU", "1", "2"))
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert (run.code, run.statuses) == (0, ["passed", *["skipped"] * 4, *["unsupported"] * 3])
    reasons = (
        "no shape for input 0",
        "no type for tensor 2",
        "strides of tensor 3 make its elements overlap",
        "strides of tensor 0 make its elements overlap",
        "op 1 (Dropout) has a mask",
        "op 0 (ReduceSum) takes its sizes or axes from tensor 1",
        "op 0 (Wildcard)",
    )
    for result, reason in zip(run.results[1:], reasons, strict=True):
        assert reason in result["reason"]


def test_options_give_what_a_dump_left_open(tmp_path):
    case = write(tmp_path / "a.json", op("ReLU", "0:undef", "1:undef"))
    assert benchpy("graph --mode=C --mb=2 --case", case).code == 1
    assert recorded("graph --mode=C --in-shapes=0:3x5 --dt=f32 --case", case).statuses == ["passed"]
    assert "no shape for input 0" in benchpy("fuzz graph --count=1 --case", case).err


def test_the_shapes_of_results_are_inferred(tmp_path):
    write_changed(tmp_path / "a.json", "inner", shape=[2, 9], stride=[9, 1])
    write_changed(tmp_path / "b.json", "output", shape=[2, 9], stride=[9, 1])
    run = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert [(r["status"], r["output_bytes"]) for r in run.results] == [("passed", 32)] * 2


@pytest.mark.parametrize(
    ("layout_type", "strides"),
    [("strided", (1, 2)), ("Strided", (1, 2)), ("undef", (1, 2)), ("opaque", ()), ("any", ())],
)
def test_strides_count_unless_the_layout_is_the_librarys(tmp_path, layout_type, strides):
    path = write_changed(tmp_path / "a.json", "input", stride=[1, 2], layout_type=layout_type)
    assert parse_graph(path.read_text()).tensors[0].strides == strides


def test_a_negative_padding_runs_where_the_library_takes_it(tmp_path):
    steps = {"stride": 2, "padding": 0, "pads_end": [-1, -1]}
    tensors = "0:f32:1x8x10x10 1:f32:8x8x1x1", "2"
    write(tmp_path / "a.json", op("Convolution", *tensors, **convolution(**steps)))
    pool = window(**steps, kernel=[3, 3], exclude_pad=False)
    write(tmp_path / "b.json", op("AvgPool", "0:f32:1x8x10x10", "1", **pool))
    assert recorded("graph --mode=C --batch", tmp_path).statuses == ["passed"] * 2
    later = recorded("graph --lib=3.13 --mode=C --batch", tmp_path)
    assert later.statuses == ["unsupported"] * 2
    assert all("negative padding" in result["reason"] for result in later.results)


def test_the_librarys_dump_of_an_infinity_runs(tmp_path):
    case = write(tmp_path / "clamp.json", op("Clamp", "0:f32:4x32", "1", min=0, max=inf))
    (dumps := tmp_path / "dumps").mkdir()
    benchpy("graph --lib=3.13 --mode=R --case", case, cwd=dumps, ONEDNN_GRAPH_DUMP="subgraph")
    (dump,) = dumps.iterdir()
    assert '"value": inf' in dump.read_text()
    assert recorded("graph --lib=3.13 --mode=C --batch", dumps).statuses == ["passed"]


@given(st.text('inf-a,]}": '), st.sampled_from([None, 0, 2]))
def test_bare_infinities_are_read_whatever_the_names_hold(name, indent):
    written = document(op("Clamp", "0:f32:3", "1", min=-inf, max=inf))
    written["graph"][0]["name"] = name
    (clamp,) = parse_graph(json.dumps(written, indent=indent).replace("Infinity", "inf")).ops
    assert clamp.attributes == {"min": -inf, "max": inf}
